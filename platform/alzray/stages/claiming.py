"""Taking a folder for a study. What makes it the same study decides whether the folder can be resumed."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from contextlib import contextmanager

from alzray.basics.digests import digest
from alzray.basics.errors import InputError
from alzray.basics.files import write_text
from alzray.basics.text import format_yaml
from alzray.models.own_code import without_folder
from alzray.stages.plan import Plan
from alzray.stages.result_files import write_fold_table
from alzray.store.place import Place
from alzray.study.folder import FOLD_TABLE, RESOLVED_STUDY, StudyFolder, locked

# Changing these extends or redistributes a study. Changing anything else makes it another.
_EFFORT = {"trials", "time_budget_s", "resources"}
# These show in the fingerprints of the data and the folds, or decide only what is refused or compared.
_NOT_IN_STUDY_FINGERPRINT = (
    "cohort",
    "join",
    "reference",
    "evaluation",
    "resources",
    "max_excluded_share",
    "missing",
    "real",
    "distinct_people",
)


@contextmanager
def claimed_folder(plan: Plan, place: Place, overwrite: bool, study_files: list[Place]) -> Iterator[StudyFolder]:
    """Holds the folder for this run, with the resolved study and its folds written."""
    with locked(place, [*study_files, *plan.files_read()]) as folder:
        identity = identity_of(plan)
        _require_test_set_still_locked(plan, folder, identity)
        folder.claim(identity, overwrite)
        if not folder.is_given(RESOLVED_STUDY):
            write_text(folder.outputs.path(RESOLVED_STUDY), format_yaml(plan.study.as_dict()))
            folder.outputs.finish(RESOLVED_STUDY)
        if not folder.is_given(FOLD_TABLE):
            write_fold_table(plan, folder.outputs.path(FOLD_TABLE))
            folder.outputs.finish(FOLD_TABLE)
        yield folder


def identity_of(plan: Plan) -> dict[str, str]:
    """Files count by their content, so a study and its data can be moved."""
    study = plan.study.as_dict()
    for name, spec in study["models"].items():
        space = plan.spaces[name].described() if name in plan.spaces else "None"
        kept = {key: value for key, value in spec.items() if key not in _EFFORT}
        study["models"][name] = kept | {"family": without_folder(spec["family"]), "space": space}
    study["inputs"] = {name: spec.identity() for name, spec in plan.inputs.items() if name in plan.study.inputs}
    del study["controls"]["baselines"]  # they change no model
    for key in _NOT_IN_STUDY_FINGERPRINT:
        study.pop(key, None)
    return {
        "study": digest(study, plan.study.evaluation.seed),
        "data": plan.data_fingerprint(),
        "folds": digest(plan.fold_table.to_dict()),
    }


def _require_test_set_still_locked(plan: Plan, folder: StudyFolder, identity: Mapping[str, str]) -> None:
    """In format 1, `seed` also chose the locked subjects."""
    if folder.state.get("format") != 1 or folder.identity["folds"] == identity["folds"]:
        return
    evaluation = plan.study.evaluation
    if evaluation.test.fraction and evaluation.seed and "test_seed" not in evaluation.model_fields_set:
        raise InputError(
            f"{folder.place} locked its test subjects by `seed`, and `test_seed` now does that. "
            "Set `evaluation.test_seed` to the seed that the folder was run with, so that they stay out of training."
        )
