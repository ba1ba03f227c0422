"""The two-stage hybrid models: normal or symptomatic by volumes, then how severe by volumes and fuzzified CSF."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any, ClassVar, Literal

import numpy as np
from pydantic import Field
from safetensors.numpy import load_file, save_file

from alzray.basics.errors import InputError, did_you_mean
from alzray.basics.settings import Settings
from alzray.cohort.visits import Columns, Form, Visits
from alzray.models.catalogue import CLASSIC_FAMILIES, family
from alzray.models.classic import Classic
from alzray.models.contract import Model, Recipe, Training, Watch
from alzray.models.encoder import Encoder
from alzray.models.fuzzy import fit_centres, memberships
from alzray.targets.weights import balanced_weights

FUZZY = "fuzzy_c_means"
_WITHOUT_CSF = "stage2-volumes"
_LEAST_PASSED_ON = 1e-12  # a tree can give exactly 0, which would erase stage 2's answer


class CascadeSettings(Settings):
    stage1: str = "extra_trees"
    stage2: str = "extra_trees"
    stage1_params: dict[str, Any] = Field(default_factory=dict)
    stage2_params: dict[str, Any] = Field(default_factory=dict)
    biomarkers: Literal["both", "volume", "csf"] = "both"  # what stage 2 sees
    fuzzify: bool = True
    fuzziness: float = Field(2.0, gt=1, le=10)
    ratio: tuple[str, str] | None = None  # two CSF columns, whose quotient is a further marker
    two_class_stage: Literal[1, 2] = 1  # two classes need one stage only


class Cascade(Model):
    """The first input holds the volumes, and the second the CSF markers. A lone input to stage 2 is CSF."""

    version = 2
    predicts_as_since = 1
    has_stages = True
    libraries = ("scikit-fuzzy",)
    Settings: ClassVar[type[CascadeSettings]]

    def __init__(self, recipe: Recipe) -> None:
        super().__init__(recipe)
        self.settings = self.Settings.parse(recipe.params)
        self.stages = (self.settings.two_class_stage,) if recipe.target.outputs == 2 else (1, 2)
        is_csf_alone = self.stages == (2,) and len(recipe.inputs) == 1
        roles = ("csf",) if is_csf_alone else ("volume", "csf")
        self.encoders = {
            role: Encoder([name], recipe.site_input) for role, name in zip(roles, recipe.inputs, strict=False)
        }
        biomarkers = self.settings.biomarkers
        if biomarkers not in ("both", *self.encoders):
            raise InputError(f"{recipe.family} has no {biomarkers} input: give the volumes first, and CSF second.")
        self.uses_csf = 2 in self.stages and "csf" in self.encoders and biomarkers != "volume"
        self.centres: dict[str, np.ndarray] = {}
        self.classifiers: dict[str, Classic] = {}
        if 1 in self.stages and self.settings.stage1 != FUZZY:
            self.classifiers["stage1"] = self._classifier(self.settings.stage1, self.settings.stage1_params)
        if 2 in self.stages:
            self.classifiers["stage2"] = self._classifier(self.settings.stage2, self.settings.stage2_params)
        if self.uses_csf and "volume" in self.encoders:
            self.classifiers[_WITHOUT_CSF] = self._classifier(self.settings.stage2, self.settings.stage2_params)

    @classmethod
    def resolve(cls, params: Mapping[str, Any], where: str = "params") -> dict[str, Any]:
        resolved = cls.Settings.parse(dict(params), where).model_dump(mode="json")
        for stage in ("stage1", "stage2"):
            if resolved[f"{stage}_params"].get("keep_features") is not None:
                raise InputError(f"{where}.{stage}_params: a stage takes all its markers. Remove `keep_features`.")
            if resolved[stage] in CLASSIC_FAMILIES:
                family(resolved[stage]).resolve(resolved[f"{stage}_params"], f"{where}.{stage}_params")
            elif resolved[stage] != cls.Settings.model_fields[stage].default:
                raise InputError(
                    f"{where}.{stage}: '{resolved[stage]}' is not a classifier. "
                    f"{did_you_mean(resolved[stage], CLASSIC_FAMILIES)}"
                )
        return resolved

    @classmethod
    def settings_in_effect(cls, recipe: Recipe) -> dict[str, Any]:
        settings = super().settings_in_effect(recipe)
        stages = (settings["two_class_stage"],) if recipe.target.outputs == 2 else (1, 2)
        has_csf = len(recipe.inputs) > 1 or stages == (2,)
        unused = {"two_class_stage"}
        if 1 not in stages:
            unused |= {"stage1", "stage1_params"}
        if 2 not in stages:
            unused |= {"stage2", "stage2_params", "biomarkers"}
        if 2 not in stages or not has_csf or settings["biomarkers"] == "volume":
            unused |= {"fuzzify", "ratio"}
        if ("fuzzify" in unused or not settings["fuzzify"]) and ("stage1" in unused or settings["stage1"] != FUZZY):
            unused.add("fuzziness")
        return {key: value for key, value in settings.items() if key not in unused}

    @classmethod
    def inner_families(cls, params: Mapping[str, Any]) -> list[str]:
        return [params[stage] for stage in ("stage1", "stage2") if params[stage] != FUZZY]

    @classmethod
    def input_problem(cls, forms: Sequence[Form]) -> str:
        if forms[0] in (Form.TABLE, Form.VECTOR) and list(forms[1:]) in ([], [Form.TABLE]):
            return ""
        return "volumes (a table or a hippocampus input), and then perhaps a table of CSF markers"

    @classmethod
    def usable(cls, visits: Visits, inputs: Sequence[str]) -> np.ndarray:
        return visits.has(inputs[0])  # stage 1 needs no CSF

    @property
    def holds_training_rows(self) -> bool:
        return any(classifier.holds_training_rows for classifier in self.classifiers.values())

    def fit(self, training: Training, watch: Watch | None = None) -> None:
        training = replace(training, visits=self._with_ratio(training.visits))
        if "volume" in self.encoders:
            volumes = self._fit_encoder("volume", training)
        is_ill = np.minimum(training.labels, 1)
        if "stage1" in self.classifiers:
            self._fit_classifier("stage1", volumes, is_ill, training.subjects)
        elif 1 in self.stages:
            self.centres["volume"] = fit_centres(volumes, is_ill, self.settings.fuzziness)
        if 2 in self.stages:
            first_class = 1 if 1 in self.stages else 0  # stage 1 has dealt with the mildest
            later = training.take(np.flatnonzero(training.labels >= first_class))
            self._fit_second_stage(replace(later, labels=later.labels - first_class))

    def predict(self, visits: Visits) -> np.ndarray:
        visits = self._with_ratio(visits)
        if 1 not in self.stages:
            return self._second_stage(visits, np.ones(len(visits), dtype=bool))
        volumes = self._encoded("volume", visits)
        if "stage1" in self.classifiers:
            first = self.classifiers["stage1"].predict_matrix(volumes)
        else:
            first = memberships(volumes, self.centres["volume"], self.settings.fuzziness)
        if 2 not in self.stages:
            return first
        passed_on = np.maximum(first[:, 1:], _LEAST_PASSED_ON)
        return np.c_[first[:, 0], passed_on * self._second_stage(visits, first[:, 1] > 0.5)]

    def filled(self, visits: Visits) -> dict[str, np.ndarray]:
        visits = self._with_ratio(visits)
        found = self.encoders["volume"].filled(visits) if "volume" in self.encoders else {}
        if self.uses_csf:
            has_csf = visits.has(self.recipe.inputs[-1])
            found |= {column: gaps & has_csf for column, gaps in self.encoders["csf"].filled(visits).items()}
        return found

    def save(self, folder: Path) -> None:
        save_file(self.centres, folder / "centres.safetensors")
        for name, encoder in self.encoders.items():
            if name == "volume" or self.uses_csf:
                encoder.save(folder / name)
        for name, classifier in self.classifiers.items():
            (folder / name).mkdir()
            classifier.save_estimator(folder / name)

    def load(self, folder: Path) -> None:
        self.centres = load_file(folder / "centres.safetensors")
        for name, encoder in self.encoders.items():
            if name == "volume" or self.uses_csf:
                encoder.load(folder / name)
        if not (folder / _WITHOUT_CSF).is_dir():  # format 1 has none
            self.classifiers.pop(_WITHOUT_CSF, None)
        for name, classifier in self.classifiers.items():
            classifier.load_estimator(folder / name)

    def _fit_second_stage(self, later: Training) -> None:
        """CSF is never invented: a visit without any is learnt from, and answered, by its volumes alone."""
        if _WITHOUT_CSF in self.classifiers:
            self._fit_classifier(_WITHOUT_CSF, self._encoded("volume", later.visits), later.labels, later.subjects)
        if self.uses_csf:
            measured = later.take(np.flatnonzero(later.visits.has(self.recipe.inputs[-1])))
            if set(measured.labels) != set(later.labels):
                raise InputError(
                    f"{self.recipe.family}: a class of stage 2 has no training visit with CSF. "
                    "Use fewer folds, or set `biomarkers: volume`."
                )
            later = measured
            markers = self._fit_encoder("csf", later)
            if self.settings.fuzzify:
                self.centres["csf"] = np.array(
                    [fit_centres(marker[:, None], later.labels, self.settings.fuzziness) for marker in markers.T]
                )
        self._fit_classifier("stage2", self._second_features(later.visits), later.labels, later.subjects)

    def _second_stage(self, visits: Visits, is_decisive: np.ndarray) -> np.ndarray:
        """`is_decisive` marks the visits that stage 1 has passed on."""
        probabilities = self.classifiers["stage2"].predict_matrix(self._second_features(visits))
        lacks_csf = ~visits.has(self.recipe.inputs[-1]) & self.uses_csf
        if _WITHOUT_CSF in self.classifiers and lacks_csf.any():
            volumes = self._encoded("volume", visits)[lacks_csf]
            probabilities[lacks_csf] = self.classifiers[_WITHOUT_CSF].predict_matrix(volumes)
        elif (lacks_csf & is_decisive).any():
            raise InputError("this version needs CSF for stage 2. Train it again, and it will do with volumes alone")
        return probabilities

    def _classifier(self, name: str, params: dict[str, Any]) -> Classic:
        classifier = family(name)(replace(self.recipe, family=name, params=params))
        assert isinstance(classifier, Classic)
        return classifier

    def _fit_classifier(self, name: str, matrix: np.ndarray, labels: np.ndarray, subjects: np.ndarray) -> None:
        weights = balanced_weights(labels, subjects)
        self.classifiers[name].fit_matrix(matrix, labels, weights / weights.mean())

    def _second_features(self, visits: Visits) -> np.ndarray:
        blocks = []
        if "volume" in self.encoders and self.settings.biomarkers != "csf":
            blocks.append(self._encoded("volume", visits))
        if self.uses_csf and self.settings.fuzzify:
            for marker, centres in zip(self._encoded("csf", visits).T, self.centres["csf"], strict=True):
                blocks.append(memberships(marker[:, None], centres, self.settings.fuzziness)[:, 1:])
        elif self.uses_csf:
            blocks.append(self._encoded("csf", visits))
        return np.hstack(blocks)

    def _encoded(self, name: str, visits: Visits) -> np.ndarray:
        return self._one_row_each(self.encoders[name].transform(visits))

    def _with_ratio(self, visits: Visits) -> Visits:
        if not self.settings.ratio:
            return visits
        name = self.recipe.inputs[-1]
        csf = visits.inputs[name]
        if not isinstance(csf, Columns) or not set(self.settings.ratio) <= set(csf.names):
            raise InputError(f"{self.recipe.family}: `ratio` should name two numeric columns of the input '{name}'.")
        top, bottom = (csf[column] for column in self.settings.ratio)
        numbers = np.c_[csf.numbers, top / np.where(bottom != 0, bottom, np.nan)]
        with_ratio = Columns([*csf.names, "/".join(self.settings.ratio)], numbers, csf.categories)
        return Visits(visits.inputs | {name: with_ratio})

    def _fit_encoder(self, role: str, training: Training) -> np.ndarray:
        contrasts = self.recipe.target.contrasts(training.labels)
        return self._one_row_each(self.encoders[role].fit_transform(training.visits, training.subjects, contrasts))

    def _one_row_each(self, encoded: tuple[np.ndarray, np.ndarray]) -> np.ndarray:
        matrix, visit_of = encoded
        if len(matrix) != visit_of[-1] + 1:
            raise InputError(f"{self.recipe.family} takes one vector per visit, not one per slice.")
        return matrix.astype(np.float64)
