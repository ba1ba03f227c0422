"""The first screen of a report."""

from __future__ import annotations

import enum
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field


class Trust(enum.StrEnum):
    SOUND = "The model passed its checks"
    WITH_CAUTIONS = "The model passed the required checks, with cautions"
    NOT_SHOWN = "The model did not pass its checks"


@dataclass(frozen=True)
class Summary:
    trust: Trust
    points: Mapping[str, str]  # a few sentences under each heading
    cautions: Sequence[str]
    wording: Mapping[Trust, str] = field(default_factory=dict)  # where the checks were not those of a study

    @property
    def verdict(self) -> str:
        return self.wording.get(self.trust, self.trust)

    def paragraphs(self) -> list[str]:
        """One with all the points, and then one for each caution."""
        return [" ".join([*self.points.values(), f"{self.verdict}."]), *self.cautions]
