"""The typed study file. docs/study-file.md describes every key."""

from __future__ import annotations

import re
from typing import Annotated, Any, Self

from pydantic import AfterValidator, Field, SerializeAsAny, field_validator, model_validator

from alzray.basics.errors import InputError
from alzray.basics.settings import Names, Settings
from alzray.cohort.spec import CohortSpec
from alzray.inputs.contract import Input
from alzray.models.catalogue import AUTO, BEST, STACK
from alzray.store.place import Place

DEFAULT_TRIALS = 24  # for `auto`: each family's defaults, and about as many again
_FEWEST_PERMUTATIONS = 19
_UNLIMITED_TRIALS = 100_000


def _plain(marks: str) -> AfterValidator:
    def checked(name: str) -> str:
        if not re.fullmatch(rf"\w[\w{marks}-]{{0,119}}", name):
            raise ValueError(f"a name has up to 120 letters, digits, _ and -, but this is {name!r:.80}.")
        return name

    return AfterValidator(checked)


Name = Annotated[str, _plain("@,")]  # a grid adds these marks


class Resources(Settings):
    """What one network fit gets. Whatever is left out is chosen to suit the cluster."""

    workers: int | None = Field(None, ge=1)
    gpus_per_worker: float | None = Field(None, ge=0, le=1)
    cpus_per_worker: int | None = Field(None, ge=1)
    cudnn_search: bool | None = None  # whether cuDNN times its algorithms once for each shape
    cuda_graphs: bool | None = None  # whether a training step is recorded once, and then replayed


class Augmentation(Settings):
    copies: int = Field(2, ge=1, le=20)
    noise: float = Field(0.1, ge=0)
    shift: float = Field(0.2, ge=0, le=1)


class ModelSpec(Settings):
    family: str
    inputs: Names = ()
    params: dict[str, Any] = Field(default_factory=dict)
    trials: int | None = Field(None, ge=1, le=100_000)
    time_budget_s: float | None = Field(None, gt=0)
    trials_at_once: int | None = Field(None, ge=1, le=1024)  # in each outer fold, from the start
    space: Place | None = None
    harmonise: bool = False
    deviations: bool = False
    augment: Augmentation | None = None
    resources: Resources | None = None
    members: Names = ()
    method: str | None = None  # by default, the first of the target's `stack_methods`
    cell: dict[str, str] = Field(default_factory=dict)  # its place in the study's grid

    @model_validator(mode="after")
    def _has_the_keys_of_its_family(self) -> Self:
        keys_of_stacks = {"members", "method"}
        given = set(self.model_dump(exclude_defaults=True)) - {"family", "cell"}
        strays = sorted(given - keys_of_stacks if self.combines else given & keys_of_stacks)
        if strays:
            raise ValueError(f"`{strays[0]}` does not apply to family {self.family}.")
        if self.family == STACK and len(set(self.members)) < 2:
            raise ValueError("a stack needs at least two different `members`.")
        needed = "members" if self.combines else "inputs"
        if not getattr(self, needed):
            raise ValueError(f"family {self.family} needs `{needed}`.")
        for key in ("space", "trials_at_once"):
            if getattr(self, key) and not self.searches:
                raise ValueError(f"`{key}` needs `trials` or `time_budget_s`.")
        return self

    @property
    def combines(self) -> bool:
        return self.family in (STACK, BEST)

    @property
    def searches(self) -> bool:
        return self.family == AUTO or self.trials is not None or self.time_budget_s is not None

    @property
    def trial_limit(self) -> int:
        if self.trials:
            return self.trials
        if self.time_budget_s:
            return _UNLIMITED_TRIALS
        return DEFAULT_TRIALS if self.family == AUTO else 1


class Controls(Settings):
    permutations: int = Field(200, ge=20, le=10_000)
    full_permutations: int = Field(0, ge=0, le=1000)  # refits of the whole study, networks too, on shuffled labels
    baselines: bool = True  # whether a study with a network on scans is also compared with morphometry

    @field_validator("full_permutations")
    @classmethod
    def _can_reach_significance(cls, count: int) -> int:
        if 0 < count < _FEWEST_PERMUTATIONS:
            raise ValueError(f"with under {_FEWEST_PERMUTATIONS}, no model can reach a p of 0.05. Give more, or 0.")
        return count


class Study(CohortSpec):
    name: Annotated[str, _plain(".")]
    inputs: dict[Name, SerializeAsAny[Input]] = Field(min_length=1)
    models: dict[Name, ModelSpec] = Field(min_length=1)
    reference: str | None = None  # the model that the others are compared with
    resources: Resources = Resources()
    controls: Controls = Controls()
    max_excluded_share: float = Field(0.2, ge=0, le=1)

    @property
    def default_stack_method(self) -> str:
        return next(iter(self.label.stack_methods))

    @property
    def all_models(self) -> dict[str, ModelSpec]:
        """The models, each after its members, and then `best`."""
        ordered: dict[str, ModelSpec] = {}
        while len(ordered) < len(self.models):
            waiting = {name: spec for name, spec in self.models.items() if name not in ordered}
            ready = {name: spec for name, spec in waiting.items() if set(spec.members) <= set(ordered)}
            if not ready:
                raise InputError(f"models.{', '.join(sorted(waiting))}: a stack contains itself.")
            ordered |= ready
        contestants = tuple(name for name, spec in ordered.items() if spec.family != BEST)
        return ordered | {BEST: ModelSpec(family=BEST, members=contestants)}

    def as_dict(self) -> dict[str, Any]:
        """The study as a file would give it, with paths absolute and a grid written out."""
        given = self.model_dump(mode="json", exclude_none=True)
        for name, spec in self.models.items():
            given["models"][name] = spec.model_dump(mode="json", exclude_defaults=True)
            if spec.method == self.default_stack_method:
                del given["models"][name]["method"]
        return {"name": self.name} | given
