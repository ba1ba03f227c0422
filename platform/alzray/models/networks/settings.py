"""The training settings that every network has. A family adds its own and changes the defaults."""

from __future__ import annotations

from typing import Literal

from pydantic import Field

from alzray.basics.settings import Settings
from alzray.models.contract import Recipe

Schedule = Literal["constant", "cosine", "exponential", "plateau"]

_OFF_AT_ZERO = (
    *("weight_decay", "patience", "label_smoothing", "focal_weight"),
    *("rotate_degrees", "elastic", "shift", "intensity", "noise"),
)


class TrainingSettings(Settings):
    epochs: int = Field(20, ge=1)
    batch_size: int = Field(32, ge=1)  # over all workers
    micro_batch_size: int | None = Field(None, ge=1)  # per worker and pass; it saves memory, and changes nothing
    optimizer: Literal["adam", "adamw", "rmsprop"] = "adam"
    learning_rate: float = Field(1e-4, gt=0)
    weight_decay: float = Field(0.0, ge=0)
    schedule: Schedule = "constant"
    decay: float = Field(0.96, gt=0, le=1)  # the exponential schedule's factor for each epoch
    patience: int = Field(0, ge=0)  # epochs without gain before stopping; 0 never stops early
    validation_fraction: float = Field(0.15, gt=0, le=0.5)
    class_weights: bool = True
    label_smoothing: float = Field(0.0, ge=0, lt=1)
    focal_weight: float = Field(0.0, ge=0)
    focal_gamma: float = Field(2.0, ge=1)
    precision: Literal["auto", "float32", "bfloat16"] = "auto"

    rotate_degrees: float | tuple[float, ...] = 0.0  # a range either way, or the angles to choose from
    elastic: float = Field(0.0, ge=0, le=0.25)  # the largest displacement, as a share of the side
    shift: float = Field(0.0, ge=0, le=1)  # as a share of the side
    intensity: float = Field(0.0, ge=0, le=1)
    noise: float = Field(0.0, ge=0)

    @property
    def needs_validation(self) -> bool:
        return self.patience > 0 or self.schedule == "plateau"

    def unused(self, recipe: Recipe) -> set[str]:
        """The settings that are switched off, or that another makes idle."""
        unused = {key for key in _OFF_AT_ZERO if not getattr(self, key)} | {"micro_batch_size"}
        if self.precision == "auto":
            unused.add("precision")
        if not self.needs_validation:
            unused.add("validation_fraction")
        if self.schedule != "exponential":
            unused.add("decay")
        if not self.focal_weight:
            unused.add("focal_gamma")
        if not recipe.target.is_diagnosis:
            unused |= {"class_weights", "label_smoothing", "focal_weight", "focal_gamma"}
        return unused
