"""The settable steps of preprocessing, with the papers' presets."""

from __future__ import annotations

from typing import Annotated, Any, Literal

from pydantic import Field, model_validator

from alzray.mri.orientation import Orientation
from alzray.mri.scaling import Scaling

_PRESETS: dict[str, dict[str, Any]] = {
    "dsc_cnn": {"scaling": "zscore", "shape": (128, 128, 128)},
    "shallow_cnn": {"spacing_mm": 1.5, "registration": "warp", "smooth_sigma_voxels": 0.8, "scaling": "max"},
    "fuzzy_hybrid": {"scaling": "minmax", "interpolation": "nearest", "shape": (128, 128, 64)},
    "sonification": {"spacing_mm": 1.0, "scaling": "minmax"},
}
_DONE_BY: dict[str, dict[str, Any]] = {
    "freesurfer": {"strip": False, "n4": False},
    "cat12": {"strip": False, "n4": False, "registration": "none"},
    "clinica": {"n4": False, "registration": "none"},
}


class Steps(Orientation):
    preset: Literal["dsc_cnn", "shallow_cnn", "fuzzy_hybrid", "sonification"] | None = None
    done_by: Literal["freesurfer", "cat12", "clinica"] | None = None
    strip: bool = True
    n4: bool = True
    registration: Literal["affine", "warp", "none"] = "affine"
    spacing_mm: float = Field(1.0, ge=0.5, le=12)
    shape: tuple[Annotated[int, Field(ge=8, le=400)], ...] | None = Field(None, min_length=3, max_length=3)
    interpolation: Literal["linear", "nearest"] = "linear"
    smooth_sigma_voxels: float = Field(0.0, ge=0, le=10)
    scaling: Scaling = "zscore"

    @model_validator(mode="before")
    @classmethod
    def _apply_presets(cls, given: Any) -> Any:
        if not isinstance(given, dict):
            return given
        preset = dict(_PRESETS.get(str(given.get("preset")), {}))
        if "spacing_mm" in given:
            preset.pop("shape", None)
        return preset | _DONE_BY.get(str(given.get("done_by")), {}) | given
