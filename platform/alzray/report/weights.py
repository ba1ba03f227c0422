"""The report's pictures of a linear model's weights on the brain."""

from __future__ import annotations

from collections.abc import Iterator
from functools import partial

import numpy as np
from matplotlib.figure import Figure

from alzray.cohort.visits import Arrays
from alzray.display.blocks import Block
from alzray.inputs.contract import split_reference
from alzray.mri.scan import Scan
from alzray.report.brain_pictures import signed_figure, with_template
from alzray.report.cautions import chance_caution
from alzray.stages.results import Findings

_VISITS_IN_BACKGROUND = 20


def weight_blocks(findings: Findings) -> Iterator[Block]:
    plan = findings.plan
    for name in findings.fitted_models:
        fit, *others = findings.outcomes[name][plan.registered_split].refits
        visits = findings.fitting.data.visits.take(fit.train, fit.recipe.reads)
        has_arrays = any(isinstance(visits.inputs[used], Arrays) for used in fit.recipe.inputs)
        if fit.is_network or others or not has_arrays:  # an average of several models has no one set of weights
            continue
        for used, weights in fit.model().linear_weights(visits).items():
            source, part = split_reference(used)
            placed = plan.inputs[source].as_map(part, weights)
            values = visits.inputs[used]
            if placed is None or not isinstance(values, Arrays):
                continue
            if plan.inputs[source].is_in_mni_space:
                background, shown, grid = with_template(placed)
            else:
                background, shown, grid = _mean_of(values), placed.data, None
            yield _block(findings, name, used, placed, signed_figure(background, shown, grid, "Weight"))


def _mean_of(values: Arrays) -> np.ndarray:
    return np.mean([values[position][0] for position in range(min(len(values), _VISITS_IN_BACKGROUND))], axis=0)


def _block(findings: Findings, model: str, used: str, placed: Scan, figure: Figure) -> Block:
    from alzray.mri.read import write_scan

    note = (
        f"The registered model's weight for one standard deviation more. Where it is blue, less speaks for "
        f"{findings.plan.target.higher_means}; where it is red, more does. A weight can also serve to cancel noise, "
        f"so this is no map of the disease. {chance_caution(findings, model)}"
    )
    attachments = {f"maps/{model}-{used}-weights.nii.gz": partial(write_scan, placed)}
    return Block(f"Weights of {model} on {used}", figure, note, attachments)
