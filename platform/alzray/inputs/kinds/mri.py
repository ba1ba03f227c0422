"""The `mri` input: a raw T1 scan, preprocessed into MNI space and checked."""

from __future__ import annotations

from collections.abc import Mapping
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal, Self

import numpy as np

from alzray.basics.errors import naming
from alzray.cohort.visits import Form
from alzray.display.words import joined
from alzray.inputs.contract import MAIN, Baseline, Control, FileInput, Input, Output, Raw, Review
from alzray.mri.scan import Grid, Scan
from alzray.mri.steps import Steps
from alzray.mri.verdict import judge
from alzray.store.place import Place

if TYPE_CHECKING:
    from alzray.store.outputs import Outputs

_OUTLINE_SPACING_MM = 6.0
_BASELINE_SPACING_MM = 4.0
_FINEST_BRAIN_MM = 0.9  # finer voxels would cost segmentation time and memory, and add little


class MriInput(FileInput, Steps):
    version = 6
    LEAST_SECONDS = 3.0
    FINDS_A_MASK = True
    PLACES = {"column", "spare", "verdicts"}
    NOT_IN_IDENTITY = {"verdicts"}
    ADDED_LATER = {"overrule_header", "strip_version", "spare"}
    NOT_IN_MODELS = {"verdicts", "spare"}

    spare: str | None = None  # a column with another scan of the visit
    verdicts: Place | None = None  # a qc.csv in which the user has passed or failed scans
    strip_version: Literal[1, 2] = 2  # 1 is for stored models; see `as_of`

    def libraries(self) -> tuple[str, ...]:
        return ("torch", "nibabel", "dcm2niix", "nilearn", "scipy", "deepbet", "fill-voids")

    def parts(self) -> dict[str, Form]:
        return {MAIN: Form.VOLUME, "mask": Form.VOLUME}

    def cohort_columns(self) -> list[str]:
        return [self.column, self.spare] if self.spare else [self.column]

    def for_spares(self) -> Self | None:
        return self.model_copy(update={"column": self.spare, "spare": None}) if self.spare else None

    def output_grid(self) -> Grid:
        from alzray.mri.template import mni_grid

        return mni_grid(self.spacing_mm, self.shape)

    def compute(self, raw: Raw) -> Output:
        from alzray.mri.preprocess import preprocess
        from alzray.mri.quality import preview
        from alzray.mri.read import orientation_of, read_scan
        from alzray.mri.resample import no_finer_than, shrink
        from alzray.mri.temporal import temporal_crops

        scan = read_scan(raw.files[0], self.orientation, self.overrule_header)
        with naming(raw.files[0]):
            result = preprocess(scan, self, strip_version=self.strip_version)
        brain = no_finer_than(result.brain, _FINEST_BRAIN_MM)
        arrays = {
            "brain": (brain.data / np.abs(brain.data).max()).astype(np.float16),
            MAIN: result.volume.data[None],
            "mask": shrink(result.mask, _OUTLINE_SPACING_MM).data[None],
            "temporal": temporal_crops(result.brain, result.to_scan),
            "preview": preview(result.brain, result.to_scan),
            "native_mask": np.packbits(result.native_mask.data),
        }
        facts = {
            "quality": result.quality,
            "affine": result.volume.affine.tolist(),
            "brain_affine": brain.affine.tolist(),
            "to_scan": result.to_scan.tolist(),
            "native_affine": scan.affine.tolist(),
            "orientation": orientation_of(scan.grid),
            "native_shape": list(scan.data.shape),
        }
        return Output(arrays, facts)

    def judged(self, facts: Mapping[str, Any]) -> tuple[float, str]:
        score, reason = judge(facts["quality"], registered=self.registration != "none")
        if reason and self.kept_header(facts):
            reason += f". Its header says {facts['orientation']}; `overrule_header: true` puts `orientation` first"
        return score, reason

    def kept_header(self, facts: Mapping[str, Any]) -> bool:
        """Whether the scan's header was believed against `orientation`."""
        return self.orientation not in (None, facts["orientation"])

    def rejection(self, facts: Mapping[str, Any]) -> str:
        reason = self.judged(facts)[1]
        return f"failed quality control: {reason}" if reason else ""

    def example_files(self, folder: Path) -> list[Path]:
        return [write_example_head(folder)]

    def for_example(self) -> Self:
        return self.model_copy(update={"orientation": None, "overrule_header": False})

    def as_of(self, version: str) -> Self | None:
        if version == "1":  # it stripped the skull otherwise, and put `orientation` before any header
            return self.model_copy(update={"strip_version": 1, "overrule_header": self.orientation is not None})
        # 2 lacked the part `brain`. Up to 3, a tilted head was turned later, and up to 4 only zeros were background.
        # Up to 5, negative voxels and padding were taken as they came.
        if version in ("2", "3", "4", "5"):
            return self
        return None

    def controls(self) -> list[Control]:
        return [Control("mask", "the brain's outline alone")]

    def baselines(self, name: str) -> list[Baseline]:
        from alzray.inputs.kinds.grey_matter import GreyMatterInput
        from alzray.inputs.kinds.regions import RegionsInput

        if size_problem(self):
            return []
        grey_matter = GreyMatterInput(kind="grey_matter", source=name, spacing_mm=_BASELINE_SPACING_MM)
        return [
            Baseline("regions", "the volumes of the brain's regions", RegionsInput(kind="regions", source=name)),
            Baseline("grey_matter", "the map of grey matter", grey_matter),
        ]

    def given_verdicts(self) -> dict[str, bool]:
        from alzray.inputs.kinds.mri_review import read_verdicts

        return read_verdicts(self.verdicts) if self.verdicts else {}

    @classmethod
    def review(cls, inputs: Mapping[str, Self], outputs: Outputs) -> Review:
        from alzray.inputs.kinds.mri_review import ScanReview

        return ScanReview(inputs, outputs)

    @property
    def is_in_mni_space(self) -> bool:
        return True

    def described(self) -> str:
        size = " x ".join(map(str, self.shape)) if self.shape else f"{self.spacing_mm:g} mm"
        was_done = {
            "brain extraction with deepbet unless already stripped": self.strip,
            "N4 bias correction": self.n4,
            "affine registration to the ICBM 2009a template": self.registration != "none",
            "a smooth non-linear warp": self.registration == "warp",
            f"{self.interpolation} resampling to {size} voxels": True,
            f"smoothing (sigma {self.smooth_sigma_voxels:g} voxels)": self.smooth_sigma_voxels > 0,
            f"{self.scaling} scaling": self.scaling != "none",
        }
        return f"a T1 scan after {joined([step for step, done in was_done.items() if done])}"


def size_problem(source: Input) -> str:
    """Why volumes cannot be measured in the scans of `source`, if there is a reason."""
    if isinstance(source, MriInput) and source.registration == "none":
        return "volumes cannot be measured on scans that are already in MNI space. Use the raw scans."
    return ""


def brain_of(scan: Output) -> tuple[Scan, np.ndarray]:
    """An `mri` result's stripped brain in the scan's own space, and the affine from MNI millimetres to that space."""
    brain = Scan(scan.arrays["brain"].astype(np.float32), np.array(scan.facts["brain_affine"]))
    return brain, np.array(scan.facts["to_scan"])


def native_grid(facts: Mapping[str, Any]) -> Grid:
    """The grid on which the scan of an `mri` result was stored."""
    return Grid(tuple(facts["native_shape"]), np.array(facts["native_affine"]))


def write_example_head(folder: Path) -> Path:
    from alzray.mri.read import write_scan
    from alzray.synthetic.scans import synthetic_head

    file = folder / "head.nii"
    write_scan(synthetic_head(atrophy=0.5, generator=np.random.default_rng(0)), file)
    return file
