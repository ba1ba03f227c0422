"""The methods paragraph, from what really ran."""

from __future__ import annotations

import importlib.metadata

from alzray import __version__
from alzray.cohort.splits import FINAL
from alzray.evaluation.intervals import DRAWS
from alzray.inputs.base import ArrayInput, Input
from alzray.inputs.mri import MriInput
from alzray.inputs.table import TableInput
from alzray.models.catalogue import family
from alzray.models.own_code import without_folder
from alzray.report.wording import joined
from alzray.stages.plan import Plan
from alzray.stages.results import Findings
from alzray.study.spec import BEST

_STACKS = {
    "logistic": "a logistic regression on the out-of-fold log-odds of",
    "soft_vote": "the mean of the calibrated probabilities of",
    "hard_vote": "a majority vote of",
}


def test_scheme(plan: Plan) -> str:
    scheme, tested = plan.study.evaluation.test, int((plan.fold_table["fold"] >= 0).sum())
    if scheme.is_locked:
        return f"on {tested} subjects {'of a separate cohort' if scheme.cohort else 'locked away at the start'}"
    if scheme.leave_out:
        return f"by leaving out each of the {len(plan.splits) - 1} values of {plan.study.leave_out_column} in turn"
    return f"in {len(plan.splits) - 1} outer folds, stratified by class"


def methods(findings: Findings) -> str:
    plan = findings.plan
    cohort, study = plan.cohort, plan.study
    counts = [f"{(cohort.labels == at).sum()} {name}" for at, name in enumerate(cohort.classes)]
    failed = sum(bool(exclusion.input) for exclusion in findings.excluded)
    inner = len(set(plan.splits[0].inner))
    sentences = [
        f"We analysed {len(cohort)} visits of {len(plan.fold_table)} subjects ({joined(counts)}), labelled by "
        f"{study.label.column}; {len(cohort.excluded)} other rows were left out, and {failed} files were unusable.",
        *(f"Input {name} was {_input(spec)}." for name, spec in _one_per_grid(plan.inputs).items()),
        *(f"Model {name} was {_model(findings, name)}." for name in _one_per_grid(study.models)),
        f"Models were tested {test_scheme(plan)}; all splits were by subject. Within each training set, {inner} inner "
        "folds chose hyperparameters and the best model, and gave the predictions on which calibration and stacks "
        "were fitted. A class was called when its probability most exceeded its share of the training subjects.",
        "Each subject had the same weight in training and in the metrics, shared among their visits"
        f"{'' if study.evaluation.test.is_locked else '; metrics were averaged over outer folds'}. Their 95% "
        f"intervals come from {DRAWS} resamples of subjects"
        f"{'' if study.evaluation.test.is_locked else ', widened by the correction of Nadeau and Bengio'}.",
        f"Chance was estimated from {study.controls.full_permutations or study.controls.permutations} permutations of "
        f"subjects' labels, refitting {'every model' if study.controls.full_permutations else 'a ridge classifier'}.",
        f"The seed was {study.evaluation.seed}, the data's fingerprint {findings.data_fingerprint[:16]}, and the "
        f"software alzray {__version__} with {joined(_versions(findings))}.",
    ]
    if lone := sum(len(set(cohort.labels[split.test])) == 1 for split in plan.splits):
        sentences.append(f"{lone} test folds had one class, and count only towards accuracy and that class's rate.")
    if any(spec.time_budget_s for spec in study.models.values()):
        sentences.append("A time budget ended the search, so the number of trials depends on the machine.")
    return " ".join(sentences)


def _one_per_grid(named: dict) -> dict:
    firsts = {name.partition("@")[0]: name for name in reversed(named)}
    return {name: value for name, value in named.items() if name in firsts.values() or "@" not in name}


def _input(spec: Input) -> str:
    if isinstance(spec, TableInput):
        return (
            f"the columns {joined(list(spec.columns))}"
            if len(spec.columns) <= 20
            else f"{len(spec.columns)} table columns"
        )
    if isinstance(spec, MriInput):
        size = " x ".join(map(str, spec.shape)) if spec.shape else f"{spec.spacing_mm:g} mm"
        steps = {
            "brain extraction with deepbet unless already stripped": spec.strip,
            "N4 bias correction": spec.n4,
            "affine registration to the ICBM 2009a template": spec.registration != "none",
            "a smooth non-linear warp": spec.registration == "warp",
            f"{spec.interpolation} resampling to {size} voxels": True,
            f"smoothing (sigma {spec.smooth_sigma_voxels:g} voxels)": spec.smooth_sigma_voxels,
            f"{spec.scaling} scaling": spec.scaling != "none",
        }
        return f"a T1 scan after {joined([step for step, done in steps.items() if done])}"
    settings = spec.model_dump(
        mode="json",
        exclude={"kind", "weights", "grid", *ArrayInput.PLACES - {"source", "transcript"}},
        exclude_none=True,
    )
    return f"of kind {spec.kind}" + (f" ({_listed(settings)})" if settings else "")


def _model(findings: Findings, name: str) -> str:
    spec = findings.plan.study.models[name]
    if spec.family == BEST:
        return f"the best of {len(spec.members)} grid cells by inner AUC"
    if spec.combines:
        return f"{_STACKS[spec.method]} {joined(list(spec.members))}"
    works = [work for work in findings.fitting.work if work.model == name and work.split.name != FINAL]
    described = f"{without_folder(spec.family)} on {joined(list(spec.inputs))}" + (
        ", with site effects removed" if spec.harmonise else ""
    )
    if sweeps := [work.sweep for work in works if work.sweep]:
        trials = sorted({len(sweep.finished) for sweep in sweeps})
        return (
            f"{described}, tuned by Optuna's TPE in {' to '.join(map(str, dict.fromkeys([trials[0], trials[-1]])))} "
            "trials per fold"
        )
    params = {
        key: value for key, value in works[0].recipe.params.items() if key != "weights" and value not in (None, {})
    }
    return f"{described} ({_listed(params)})"


def _listed(settings: dict) -> str:
    return ", ".join(f"{key} {value}" for key, value in settings.items())


def _versions(findings: Findings) -> list[str]:
    used = [library for spec in findings.plan.inputs.values() for library in spec.libraries()]
    used += [
        library
        for work in findings.fitting.work
        for fit in work.refits
        for library in family(fit.recipe.family).libraries_for(fit.recipe.params)
    ]
    return [
        f"{name} {importlib.metadata.version(name)}" for name in dict.fromkeys(["ray", "optuna", "scikit-learn", *used])
    ]
