"""What came of preparing a study's inputs."""

from __future__ import annotations

from dataclasses import dataclass, field

from alzray.cohort.visits import Visits
from alzray.inputs.cache import Entry
from alzray.store.place import Place


@dataclass(frozen=True)
class Item:
    """One visit's state for one computed input."""

    files: tuple[Place, ...] = ()  # its own, or else those behind its first source
    content: str = ""  # the fingerprint of its own first file
    entry: Entry | None = None
    problem: str = ""
    overruled: bool = False  # whether the user's verdict decided
    passed_over: Item | None = None  # the visit's other file, if its spare was tried

    @property
    def usable_entry(self) -> Entry | None:
        """A result that failed its checks stays in the cache, but no model gets it."""
        return None if self.problem else self.entry


@dataclass
class Prepared:
    visits: Visits = field(default_factory=lambda: Visits({}))
    items: dict[str, list[Item]] = field(default_factory=dict)
