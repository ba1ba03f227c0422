"""What a package needs to add a family or an input kind. docs/architecture.md shows how.

Those for networks are in `alzray.plugins.networks`, since they import torch.
"""

from alzray.basics.errors import BadFile, InputError
from alzray.basics.settings import Settings
from alzray.cohort.visits import Arrays, Columns, Form, Texts, Visits
from alzray.display.blocks import Block
from alzray.inputs.contract import MAIN, ComputedInput, Control, DerivedInput, FileInput, Output, Raw
from alzray.models.contract import Model, Recipe, Training
from alzray.models.estimator import Estimator, NumberEstimator

__all__ = [
    "MAIN",
    "Arrays",
    "BadFile",
    "Block",
    "Columns",
    "ComputedInput",
    "Control",
    "DerivedInput",
    "Estimator",
    "FileInput",
    "Form",
    "InputError",
    "Model",
    "NumberEstimator",
    "Output",
    "Raw",
    "Recipe",
    "Settings",
    "Texts",
    "Training",
    "Visits",
]
