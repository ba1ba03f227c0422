"""The gate's checks on a labelled cohort that neither version trained on."""

from __future__ import annotations

from pathlib import Path

import numpy as np
import pandas as pd

from alzray.basics.digests import digest
from alzray.basics.errors import InputError, Problems, some
from alzray.cohort.cohort import Cohort, load_cohort
from alzray.cohort.spec import CohortSpec
from alzray.commands.predict import predict_table
from alzray.evaluation.intervals import Predictions, estimates
from alzray.gate.checks import LEAST_SHARE, Check, check_calls, check_over_champion
from alzray.predictor.predictor import Predictor
from alzray.registry.promotion import count_use
from alzray.registry.versions import MlflowClient, ModelVersion, downloaded
from alzray.report.wording import interval
from alzray.stages.data_checks import codes_outside_inputs


def on_new_cohort(
    client: MlflowClient,
    candidate: ModelVersion,
    champion: ModelVersion | None,
    margin: float,
    file: Path,
    notes: list[str],
) -> list[Check]:
    """Adds its cautions to `notes`."""
    versions = [candidate, champion] if champion else [candidate]
    predictors = [Predictor(downloaded(client, version)) for version in versions]
    bundle, where = predictors[0].bundle, f"the cohort {file.name}"
    spec = CohortSpec.parse(
        {"cohort": file, "subject": bundle.subject, "each_row_is_a_person": not bundle.subject, **bundle.selection}
    )
    cohort = load_cohort(spec, [column for predictor in predictors for column in predictor.columns])
    Problems(codes_outside_inputs(cohort, spec)).raise_any()
    if cohort.excluded:
        notes.append(f"{len(cohort.excluded)} rows of {where} have no class, or are outside the study's filter.")
    checks, scored = [], []
    for version, predictor in zip(versions, predictors, strict=True):
        _require_unseen(predictor, version, cohort, file)
        predicted = predict_table(predictor, cohort.table)
        checks.append(_answers(predicted, version, cohort, where))
        scored.append(_as_predictions(predicted, cohort))
        if far := int((predicted["far_from_training"] != "").sum()):
            columns = some(dict.fromkeys(filter(None, predicted["far_from_training"].str.split(", ").explode())))
            notes.append(f"{far} visits of {where} are far from version {version.version}'s training data: {columns}.")
    if not all(map(len, scored)):
        return checks
    uses = count_use(client, candidate.name, digest(sorted(set(cohort.subjects)))[:12])
    own = estimates(scored[0])
    checks.append(check_calls(own["balanced_accuracy"], len(cohort.classes), where))
    finding = f"AUC on {where}: {interval(own['auc'])}; the lower end must be above 0.5"
    checks.append(((own["auc"]["low"] or 0) > 0.5, finding))
    if champion:
        checks.append(check_over_champion(scored[0], scored[1], champion, margin, where, uses))
    return checks


def _require_unseen(predictor: Predictor, version: ModelVersion, cohort: Cohort, file: Path) -> None:
    marks = np.array(predictor.trained_on(list(cohort.subjects)))
    if (marks == "yes").any():
        seen = some(np.unique(cohort.subjects[marks == "yes"]))
        raise InputError(f"{file}: version {version.version} trained on {seen}. Remove them.")
    if (marks == "unknown").any():
        raise InputError(
            f"it cannot be told whether version {version.version} trained on the subjects of {file}, such as "
            f"{cohort.subjects[marks == 'unknown'][0]}. That needs ids that are not a training id with a suffix, "
            "and the subject.key from the ALZRAY_HOME in which the version was trained. "
            "OASIS's releases share people under different ids, so one cannot test a model of another."
        )


def _answers(predicted: pd.DataFrame, version: ModelVersion, cohort: Cohort, where: str) -> Check:
    """A model that answers only the easy visits must not be judged by those alone."""
    failed = (predicted["predicted"] == "").to_numpy()
    finding = f"version {version.version} answered {(~failed).sum()} of the {len(failed)} visits of {where}"
    if failed.any():
        by_class = (f"{failed[cohort.labels == at].sum()} {title}" for at, title in enumerate(cohort.classes))
        finding += (
            f". {failed.sum()} failed ({', '.join(by_class)}), and `alzray predict` gives the reasons. "
            f"At most {1 - LEAST_SHARE:.0%} may fail"
        )
    return bool((~failed).mean() >= LEAST_SHARE), finding


def _as_predictions(predicted: pd.DataFrame, cohort: Cohort) -> Predictions:
    probabilities = predicted[[f"p_{name}" for name in cohort.classes]].to_numpy()
    called, folds = pd.Index(cohort.classes).get_indexer(predicted["predicted"]), np.zeros(len(cohort), dtype=int)
    return Predictions(cohort.rows, cohort.subjects, folds, cohort.labels, probabilities, called).where(called >= 0)
