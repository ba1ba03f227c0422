"""The gate's checks on a labelled cohort that neither version trained on."""

from __future__ import annotations

from collections import Counter

import numpy as np

from alzray.basics.errors import InputError, some
from alzray.cohort.cohort import Cohort
from alzray.display.words import interval
from alzray.engine.work import Engine
from alzray.evaluation.intervals import estimates, is_above
from alzray.gate.checks import LEAST_SHARE, Assessment, Check, check_over_champion, check_requirements
from alzray.inputs.cache import Cache
from alzray.predictor.outside import Answers, is_checked_by_rows, outside_cohort, require_unseen, why_unknown
from alzray.predictor.predictor import Predictor
from alzray.registry.promotion import count_use, name_of_test_set
from alzray.registry.versions import MlflowClient, ModelVersion, downloaded
from alzray.store.place import Place
from alzray.targets.predictions import Predictions


def on_new_cohort(
    client: MlflowClient, candidate: ModelVersion, champion: ModelVersion | None, margin: float, file: Place
) -> Assessment:
    versions = [candidate, champion] if champion else [candidate]
    predictors = [Predictor(downloaded(client, version)) for version in versions]
    cohort = outside_cohort(predictors, file)
    where = f"the cohort {file.name}"
    for name, is_member in cohort.by_stratum().items():
        if not is_member.any():
            raise InputError(
                f"{file} has no visit of {cohort.target.stratum_word} '{name}', and a promotion needs each."
            )
    found = Assessment()
    if cohort.excluded:
        reasons = [reason for reason, _ in Counter(own.reason for own in cohort.excluded).most_common()]
        found.cautions.append(f"{len(cohort.excluded)} rows of {where} were left out: {some(reasons, 3)}.")
    for version, predictor in zip(versions, predictors, strict=True):
        found.cautions += _doubts_on_overlap(predictor, version, cohort, file)
    answers = []
    for version, own in zip(versions, _answers(predictors, cohort), strict=True):
        answers.append(own.predictions)
        found.checks.append(_answers_enough(answers[-1], version, cohort, where))
        found.cautions += _far_from_training(own, version, where)
        found.cautions += [f"Version {version.version}: {sentence}" for sentence in own.shortfalls()]
    if not all(map(len, answers)):
        return found
    uses = count_use(client, candidate.name, name_of_test_set(cohort.subjects))
    found.checks += _against_chance(answers[0], where)
    if champion:
        found.checks.append(check_over_champion(answers[0], answers[1], champion, margin, where, uses))
    return found


def _doubts_on_overlap(predictor: Predictor, version: ModelVersion, cohort: Cohort, file: Place) -> list[str]:
    """Refuses a cohort that the version trained on, or may have without any way to tell."""
    unknown = require_unseen(predictor, cohort, file, f"version {version.version}")
    if not unknown:
        return []
    if is_checked_by_rows(predictor):
        return [f"Version {version.version} may have trained on some of these people. {why_unknown(predictor)}"]
    raise InputError(
        f"it cannot be told whether version {version.version} trained on the subjects of {file}, such as "
        f"{unknown[0]}. {why_unknown(predictor)}"
    )


def _answers(predictors: list[Predictor], cohort: Cohort) -> list[Answers]:
    cache = Cache.default()
    with Engine(cache.place) as engine:
        return [
            Answers.of(cohort, own.predict_table(cohort.table, cache, engine.run_jobs_if_long)) for own in predictors
        ]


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


def _far_from_training(answers: Answers, version: ModelVersion, where: str) -> list[str]:
    count, columns = answers.far_from_training()
    if not count:
        return []
    return [f"{count} visits of {where} are far from version {version.version}'s training data: {columns}."]


def _against_chance(predictions: Predictions, where: str) -> list[Check]:
    score = predictions.target.score
    own = estimates(predictions)
    finding = f"{score.title} on {where}: {interval(own[score.key])}; the lower end must be above {score.chance:g}"
    return [*check_requirements(predictions.target, own, where), Check(is_above(own[score.key], score.chance), finding)]
