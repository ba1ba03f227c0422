"""What a model reads besides its inputs, to remove site effects or to take deviations from the controls."""

from __future__ import annotations

from alzray.inputs.contract import HEAD_SIZE, Input, reference, split_reference
from alzray.inputs.kinds.table import TableInput
from alzray.stages.plan import Plan
from alzray.study.spec import ModelSpec, Study

# A colon cannot be in a user's name for an input, so these never collide.
SITE_INPUT = ":site"
NORMS_INPUT = ":norms"


def covariate_inputs(study: Study) -> dict[str, Input]:
    """The inputs by which a registered model reads these columns."""
    inputs: dict[str, Input] = {}
    if study.covariates.site:
        site = (study.covariates.site,)
        inputs[SITE_INPUT] = TableInput(kind="table", columns=site, categorical=site)
    if study.covariates.age:
        inputs[NORMS_INPUT] = norms_table(study)
    return inputs


def norms_table(study: Study) -> TableInput:
    covariates = study.covariates
    numeric = tuple(covariates.amounts().values())
    categorical = (covariates.sex,) if covariates.sex else ()
    return TableInput(kind="table", columns=numeric + categorical, numeric=numeric, categorical=categorical)


def norm_inputs(plan: Plan, spec: ModelSpec) -> tuple[str, ...]:
    """Head size is the study's column if it names one, and else what one of the model's inputs measures."""
    if not spec.deviations:
        return ()
    if not plan.study.covariates.head_size:
        for name, _ in map(split_reference, spec.inputs):
            if HEAD_SIZE in plan.inputs[name].parts():
                return (NORMS_INPUT, reference(name, HEAD_SIZE))
    return (NORMS_INPUT,)
