"""The gate's checks on a labelled cohort that neither version trained on."""

from __future__ import annotations

import numpy as np
import pandas as pd

from alzray.basics.errors import InputError, Problems, some
from alzray.cohort.cohort import Cohort, codes_outside_inputs, load_cohort
from alzray.cohort.spec import CohortSpec
from alzray.display.words import interval
from alzray.engine.work import Engine
from alzray.evaluation.intervals import estimates, is_above
from alzray.gate.checks import LEAST_SHARE, Assessment, Check, check_over_champion, check_requirements
from alzray.inputs.cache import Cache
from alzray.predictor.predictor import Predictor
from alzray.registry.promotion import count_use, name_of_test_set
from alzray.registry.versions import MlflowClient, ModelVersion, downloaded
from alzray.store.place import Place
from alzray.targets.predictions import Predictions, is_predicted


def on_new_cohort(
    client: MlflowClient, candidate: ModelVersion, champion: ModelVersion | None, margin: float, file: Place
) -> Assessment:
    versions = [candidate, champion] if champion else [candidate]
    predictors = [Predictor(downloaded(client, version)) for version in versions]
    cohort = _cohort_for(predictors, file)
    where = f"the cohort {file.name}"
    found = Assessment()
    if cohort.excluded:
        found.cautions.append(
            f"{len(cohort.excluded)} rows of {where} have no {cohort.target.stratum_word}, "
            "or are outside the study's filter."
        )
    for version, predictor in zip(versions, predictors, strict=True):
        _require_unseen(predictor, version, cohort, file)
    answers = []
    for version, predicted in zip(versions, _predicted(predictors, cohort), strict=True):
        answers.append(_as_predictions(predicted, cohort))
        found.checks.append(_answers_enough(answers[-1], version, cohort, where))
        found.cautions += _far_from_training(predicted, version, where)
    if not all(map(len, answers)):
        return found
    uses = count_use(client, candidate.name, name_of_test_set(cohort.subjects))
    found.checks += _against_chance(answers[0], where)
    if champion:
        found.checks.append(check_over_champion(answers[0], answers[1], champion, margin, where, uses))
    return found


def _cohort_for(predictors: list[Predictor], file: Place) -> Cohort:
    """The rows of `file` that the candidate's own study would have taken."""
    bundle = predictors[0].bundle
    given = {"cohort": file, "subject": bundle.subject, "each_row_is_a_person": not bundle.subject}
    spec = CohortSpec.parse(given | bundle.selection)
    cohort = load_cohort(spec, [column for predictor in predictors for column in predictor.columns])
    Problems(codes_outside_inputs(cohort, spec)).raise_any()
    return cohort


def _require_unseen(predictor: Predictor, version: ModelVersion, cohort: Cohort, file: Place) -> None:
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


def _predicted(predictors: list[Predictor], cohort: Cohort) -> list[pd.DataFrame]:
    cache = Cache.default()
    with Engine(cache.place) as engine:
        return [predictor.predict_table(cohort.table, cache, engine.run_jobs_if_long) for predictor in predictors]


def _as_predictions(predicted: pd.DataFrame, cohort: Cohort) -> Predictions:
    """Of the visits that were answered, as one fold."""
    values, decisions = cohort.target.read_results(predicted)
    visits = np.arange(len(cohort))
    one_fold = np.zeros(len(cohort), dtype=int)
    everything = Predictions(cohort.target, visits, cohort.subjects, one_fold, cohort.labels, values, decisions)
    return everything.where(is_predicted(values))


def _answers_enough(answered: Predictions, version: ModelVersion, cohort: Cohort, where: str) -> Check:
    """A model that answers only the easy visits must not be judged by those alone."""
    finding = f"version {version.version} answered {len(answered)} of the {len(cohort)} visits of {where}"
    has_failed = ~np.isin(np.arange(len(cohort)), answered.visits)
    if has_failed.any():
        counts = [f"{has_failed[is_member].sum()} {name}" for name, is_member in cohort.by_stratum().items()]
        finding += (
            f". {has_failed.sum()} failed ({', '.join(counts)}), and `alzray predict` gives the reasons. "
            f"At most {1 - LEAST_SHARE:.0%} may fail"
        )
    return Check(len(answered) / len(cohort) >= LEAST_SHARE, finding)


def _far_from_training(predicted: pd.DataFrame, version: ModelVersion, where: str) -> list[str]:
    marks = [mark for mark in predicted["far_from_training"] if mark]
    if not marks:
        return []
    columns = some(dict.fromkeys(column for mark in marks for column in mark.split(", ")))
    return [f"{len(marks)} visits of {where} are far from version {version.version}'s training data: {columns}."]


def _against_chance(predictions: Predictions, where: str) -> list[Check]:
    score = predictions.target.score
    own = estimates(predictions)
    finding = f"{score.title} on {where}: {interval(own[score.key])}; the lower end must be above {score.chance:g}"
    return [*check_requirements(predictions.target, own, where), Check(is_above(own[score.key], score.chance), finding)]
