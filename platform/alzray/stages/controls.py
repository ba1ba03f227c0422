"""The controls that are models: each sees one thing that should not be enough to tell the classes apart."""

from __future__ import annotations

from alzray.cohort.visits import Columns, Visits
from alzray.stages.plan import Plan
from alzray.study.spec import ModelSpec

# A colon cannot be in a user's name for an input or a model, so these never collide.
PREFIX = "control:"
SITE_INPUT = ":site"
GATING = ("demographics", "shuffled", "missingness")
_PARTS = {"speech": "silence", "mri": "mask"}


def add_controls(plan: Plan, visits: Visits) -> dict[str, ModelSpec]:
    """Adds the controls' inputs to `visits`, and returns their models."""
    table, covariates = plan.cohort.table, plan.study.covariates.columns()
    used = dict.fromkeys(reference for spec in plan.study.models.values() for reference in spec.inputs)
    has = {reference: visits.has(reference) for reference in used}
    for reference in used:
        if isinstance(values := visits.inputs[reference], Columns):
            has |= {f"{reference}.{column}": filled for column, filled in values.filled().items() if not filled.all()}
    visits.inputs[":missingness"] = Columns.of(has)
    inputs = {"missingness": ":missingness"}
    if covariates:
        columns = {role: table.numbers(c) if role == "age" else table.categories(c) for role, c in covariates.items()}
        visits.inputs[":demographics"] = Columns.of(columns)
        inputs = {"demographics": ":demographics"} | inputs
        if "site" in covariates:
            visits.inputs[SITE_INPUT] = Columns.of({"site": columns["site"]})
    for kind, part in _PARTS.items():
        names = [name for name, spec in plan.inputs.items() if spec.kind == kind]
        inputs |= {part if len(names) == 1 else f"{part}-{name}": f"{name}.{part}" for name in names}
    return {PREFIX + name: ModelSpec(family="logistic", inputs=(reference,)) for name, reference in inputs.items()}
