"""What a model is, in words."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterable

from alzray.cohort.splits import FINAL
from alzray.display.words import joined
from alzray.models.catalogue import BEST
from alzray.models.own_code import without_folder
from alzray.stages.results import Findings
from alzray.stages.stacking import chosen_model

_FAMILIES = {
    "adaboost": "AdaBoost",
    "cnn3d": "a 3D convolutional network",
    "cox": "Cox regression",
    "decision_tree": "a decision tree",
    "dsc_cnn": "a 3D residual network (DSC-CNN)",
    "extra_trees": "extremely randomised trees",
    "gradient_boosting": "gradient boosting",
    "hlm1": "a two-stage model with fuzzy memberships (HLM1)",
    "hlm2": "a two-stage model with fuzzy clustering (HLM2)",
    "knn": "nearest neighbours",
    "light_cnn": "a separable convolutional network",
    "lightgbm": "LightGBM",
    "logistic": "logistic regression",
    "mlp": "a multi-layer perceptron",
    "naive_bayes": "naive Bayes",
    "plain_cnn": "a plain convolutional network",
    "random_forest": "a random forest",
    "ridge": "ridge regression",
    "shallow2d": "a shallow 2D convolutional network",
    "shallow3d": "a shallow 3D convolutional network",
    "speech_cnn": "a 1D convolutional network",
    "svm": "a support vector machine",
    "transfer": "a network pretrained on ImageNet",
    "voting": "a vote of simple models",
    "xgboost": "XGBoost",
}


def family_title(name: str) -> str:
    """A user's own family goes by its name."""
    return _FAMILIES.get(name, without_folder(name))


def standing_for(findings: Findings, model: str, split: str | None = None) -> str:
    """The model that `best`, or the best cell of a grid, chose. By default that is for the registered version."""
    return chosen_model(findings.outcomes, model, split or findings.plan.registered_split)


def what_it_is(findings: Findings, model: str, split: str | None = None) -> str:
    """As in "logistic regression on the input clinical"."""
    model = standing_for(findings, model, split)
    spec = findings.plan.study.all_models[model]
    if spec.combines:
        return f"a combination of the models {joined(spec.members)}"
    refits = findings.outcomes[model][split or findings.plan.registered_split].refits
    families = joined([family_title(fit.recipe.family) for fit in refits])
    mean = "the mean of " if len(refits) > 1 else ""
    noun = "inputs" if len(spec.inputs) > 1 else "input"
    return f"{mean}{families} on the {noun} {joined(spec.inputs)}"


def chosen_in_test_folds(findings: Findings, model: str = BEST) -> list[str]:
    return [standing_for(findings, model, split) for split in findings.outcomes[model] if split != FINAL]


def tally(choices: Iterable[str]) -> str:
    """As in "brain in 2 and fused in 1"."""
    return joined([f"{choice} in {count}" for choice, count in Counter(choices).most_common()])


def models_behind(findings: Findings, model: str) -> list[str]:
    """The model that it stands for, after all that one's members."""
    model = standing_for(findings, model)
    members = findings.outcomes[model][findings.plan.registered_split].members
    return list(dict.fromkeys([*(name for member in members for name in models_behind(findings, member)), model]))
