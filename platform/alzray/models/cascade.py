"""The two-stage hybrid models: normal or symptomatic by volumes, then how severe by volumes and fuzzified CSF."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any, ClassVar, Literal

import numpy as np
from pydantic import Field
from safetensors.numpy import load_file, save_file

from alzray.errors import InputError, did_you_mean
from alzray.models.catalogue import THIRTEEN, family
from alzray.models.classic import Classic
from alzray.models.contract import Model, Recipe, Training, Watch, balanced_weights
from alzray.models.encoder import Encoder
from alzray.models.fuzzy import fit_centres, memberships
from alzray.settings import Settings
from alzray.visits import Columns, Form, Visits

FUZZY = "fuzzy_c_means"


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

    libraries = ("scikit-fuzzy", "packaging")
    Settings: ClassVar[type[CascadeSettings]]

    def __init__(self, recipe: Recipe) -> None:
        super().__init__(recipe)
        self.settings = settings = self.Settings.parse(recipe.params)
        alone = settings.two_class_stage if recipe.n_classes == 2 else None
        names = ("csf",) if alone == 2 and len(recipe.inputs) == 1 else ("volume", "csf")
        self.encoders = {
            name: Encoder([used], recipe.site_input) for name, used in zip(names, recipe.inputs, strict=False)
        }
        if settings.biomarkers not in ("both", *self.encoders):
            raise InputError(
                f"{recipe.family} has no {settings.biomarkers} input: give the volumes first, and CSF second."
            )
        self.stages = (alone,) if alone else (1, 2)
        self.classifiers = {
            stage: self._classifier(stage) for stage in self.stages if settings.stage1 != FUZZY or stage == 2
        }
        self.centres: dict[str, np.ndarray] = {}

    @classmethod
    def resolve(cls, params: Mapping[str, Any], where: str = "params") -> dict[str, Any]:
        resolved = cls.Settings.parse(dict(params), where).model_dump(mode="json")
        for stage in ("stage1", "stage2"):
            if resolved[stage] in THIRTEEN:
                family(resolved[stage]).resolve(resolved[f"{stage}_params"], f"{where}.{stage}_params")
            elif resolved[stage] != cls.Settings.model_fields[stage].default:
                raise InputError(
                    f"{where}.{stage}: '{resolved[stage]}' is not a classifier. "
                    f"{did_you_mean(resolved[stage], THIRTEEN)}"
                )
        return resolved

    @classmethod
    def libraries_for(cls, params: Mapping[str, Any]) -> tuple[str, ...]:
        used = [params[stage] for stage in ("stage1", "stage2") if params[stage] != FUZZY]
        return (*cls.libraries, *(library for name in used for library in family(name).libraries))

    @classmethod
    def input_problem(cls, forms: Sequence[Form]) -> str:
        fits = forms[0] in (Form.TABLE, Form.VECTOR) and list(forms[1:]) in ([], [Form.TABLE])
        return "" if fits else "volumes (a table or a hippocampus input), and then perhaps a table of CSF markers"

    @classmethod
    def usable(cls, visits: Visits, inputs: Sequence[str]) -> np.ndarray:
        return visits.has(inputs[0])  # stage 1 needs no CSF

    @property
    def holds_training_rows(self) -> bool:
        return any(classifier.holds_training_rows for classifier in self.classifiers.values())

    def fit(self, training: Training, watch: Watch | None = None) -> None:
        visits, labels = self._with_ratio(training.visits), training.labels
        blocks = {name: self._one_row_each(encoder.fit_transform(visits)) for name, encoder in self.encoders.items()}
        if 1 in self.classifiers:
            self._fit_stage(1, blocks["volume"], np.minimum(labels, 1))
        elif 1 in self.stages:
            self.centres["volume"] = fit_centres(blocks["volume"], np.minimum(labels, 1), self.settings.fuzziness)
        if 2 in self.stages:
            later = labels >= len(self.stages) - 1
            if "csf" in blocks and self.settings.fuzzify:
                measured = later & visits.has(self.recipe.inputs[-1])
                if measured.sum() < 2:
                    raise InputError(f"{self.recipe.family}: fewer than two symptomatic training visits have CSF.")
                markers = blocks["csf"][measured].T[..., None]
                self.centres["csf"] = np.array(
                    [fit_centres(m, labels[measured], self.settings.fuzziness) for m in markers]
                )
            self._fit_stage(2, self._second_features(blocks)[later], labels[later] - labels[later].min())

    def predict(self, visits: Visits) -> np.ndarray:
        visits = self._with_ratio(visits)
        blocks = {name: self._one_row_each(encoder.transform(visits)) for name, encoder in self.encoders.items()}
        found = []
        if 1 in self.classifiers:
            found.append(self.classifiers[1].probabilities(blocks["volume"]))
        elif 1 in self.stages:
            found.append(memberships(blocks["volume"], self.centres["volume"], self.settings.fuzziness))
        if 2 in self.stages:
            found.append(self.classifiers[2].probabilities(self._second_features(blocks)))
        return found[0] if len(found) == 1 else np.c_[found[0][:, 0], found[0][:, 1:] * found[1]]

    def save(self, folder: Path) -> None:
        save_file(self.centres, folder / "centres.safetensors")
        for name, encoder in self.encoders.items():
            encoder.save(folder / name)
        for stage, classifier in self.classifiers.items():
            (folder / f"stage{stage}").mkdir()
            classifier.save_estimator(folder / f"stage{stage}")

    def load(self, folder: Path) -> None:
        self.centres = load_file(folder / "centres.safetensors")
        for name, encoder in self.encoders.items():
            encoder.load(folder / name)
        for stage, classifier in self.classifiers.items():
            classifier.load_estimator(folder / f"stage{stage}")

    def _classifier(self, stage: int) -> Classic:
        name, params = (getattr(self.settings, key) for key in (f"stage{stage}", f"stage{stage}_params"))
        classifier = family(name)(replace(self.recipe, family=name, params=params))
        assert isinstance(classifier, Classic)
        return classifier

    def _fit_stage(self, stage: int, matrix: np.ndarray, labels: np.ndarray) -> None:
        self.classifiers[stage].fit_matrix(matrix, labels, balanced_weights(labels, labels.max() + 1)[labels])

    def _second_features(self, blocks: dict[str, np.ndarray]) -> np.ndarray:
        if "csf" in self.centres:
            markers = zip(blocks["csf"].T[..., None], self.centres["csf"], strict=True)
            blocks = blocks | {
                "csf": np.array([memberships(m, c, self.settings.fuzziness)[:, 1] for m, c in markers]).T
            }
        return np.hstack([block for name, block in blocks.items() if self.settings.biomarkers in ("both", name)])

    def _with_ratio(self, visits: Visits) -> Visits:
        if not self.settings.ratio:
            return visits
        name = self.recipe.inputs[-1]
        csf = visits.inputs[name]
        if not isinstance(csf, Columns) or not set(self.settings.ratio) <= set(csf.names):
            raise InputError(f"{self.recipe.family}: `ratio` should name two numeric columns of the input '{name}'.")
        top, bottom = (csf[column] for column in self.settings.ratio)
        numbers = np.c_[csf.numbers, top / np.where(bottom != 0, bottom, np.nan)]
        return Visits(
            visits.inputs | {name: Columns([*csf.names, "/".join(self.settings.ratio)], numbers, csf.categories)}
        )

    def _one_row_each(self, encoded: tuple[np.ndarray, np.ndarray]) -> np.ndarray:
        matrix, visit_of = encoded
        if len(matrix) != visit_of[-1] + 1:
            raise InputError(f"{self.recipe.family} takes one vector per visit, not one per slice.")
        return matrix.astype(np.float64)
