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
    """The settings of `preprocess`. A field that is given by name wins over `done_by`, which wins over `preset`.

    Attributes:
        orientation: The directions in which the array axes point, such as "ASL", for files whose header does not say.
            It applies when a study or command reads the file. In your own code, pass it to `read_scan`.
        overrule_header: Whether `orientation` also applies to files whose header does say.
        preset: The name of a paper's pipeline, which sets the fields below as that paper did.
        done_by: The tool that has already processed the scans. The steps that it did are turned off.
        strip: Whether to remove the skull. A scan that is already stripped keeps its own mask.
        n4: Whether to correct the bias field with N4.
        registration: "affine" fits the brain to the MNI template, and "warp" adds a smooth displacement to that fit.
            "none" takes the scan to be in MNI space already.
        spacing_mm: The side of an output voxel.
        shape: The number of output voxels along each axis. If it is set, `spacing_mm` is not used.
        interpolation: How voxels are resampled: "linear" or "nearest".
        smooth_sigma_voxels: The sigma of a Gaussian that smooths the output, or 0 for no smoothing.
        scaling: How the brain's intensities are scaled: "zscore", "minmax", "max" or "none". The background stays 0.

    Raises:
        pydantic.ValidationError: A field is unknown, or its value is not allowed.

    Example:
        >>> import alzray
        >>> steps = alzray.Steps(preset="shallow_cnn", scaling="zscore")
        >>> steps.spacing_mm, steps.registration, steps.scaling
        (1.5, 'warp', 'zscore')
    """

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
            preset.pop("shape", None)  # the preset's shape would override the spacing that was asked for
        already_done = _DONE_BY.get(str(given.get("done_by")), {})
        return preset | already_done | given
