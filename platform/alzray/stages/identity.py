"""What makes a study the same study, so that its folder can be resumed and extended."""

from __future__ import annotations

from typing import Any

from alzray.basics.digests import digest
from alzray.inputs.base import Input
from alzray.models.own_code import without_folder
from alzray.stages.plan import Plan

# Changing these extends or redistributes a study. Changing anything else makes it another.
_EFFORT = {"trials", "time_budget_s", "resources"}
# These decide only what is refused, or show in the data's own fingerprint.
_CHECKS = ("max_excluded_share", "missing", "real", "distinct_people")
# Folders of format 1 know nothing of these, so they count only where they are set.
_ADDED_TO_INPUTS = ("overrule_header", "head_size")


def identity_of(plan: Plan) -> dict[str, str]:
    """Files count by their content, so a study and its data can be moved."""
    study = plan.study.as_dict()
    for name, spec in study["models"].items():
        space = plan.spaces[name].described() if name in plan.spaces else "None"
        kept = {key: value for key, value in spec.items() if key not in _EFFORT}
        study["models"][name] = kept | {"family": without_folder(spec["family"]), "space": space}
    study["inputs"] = {name: _settings(spec) for name, spec in plan.inputs.items()}
    for key in ("cohort", "evaluation", "resources", *_CHECKS):
        del study[key]
    return {
        "study": digest(study, plan.study.evaluation.seed),
        "data": plan.data_fingerprint(),
        "folds": digest(plan.fold_table.to_dict()),
    }


def _settings(spec: Input) -> dict[str, Any]:
    unset = set(_ADDED_TO_INPUTS) - set(spec.model_dump(exclude_defaults=True))
    return spec.model_dump(mode="json", exclude={"weights", "verdicts", "grid", "intended", *unset})
