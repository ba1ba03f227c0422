"""The versions of input kinds and families, by which cached and stored results are known.

A class that decides results declares `version = 1`, and raises it whenever the same data would give another result.
tests/golden fails if a result changes while its version does not.
"""

from __future__ import annotations

import re
from collections.abc import Iterable
from dataclasses import dataclass

from alzray.basics.installed import library_versions


@dataclass(frozen=True)
class Provenance:
    """The code that made a result."""

    version: str
    libraries: dict[str, str]  # each with its release

    @classmethod
    def of(cls, version: str, libraries: Iterable[str]) -> Provenance:
        return cls(version, library_versions(libraries))

    def pins(self) -> str:
        return " ".join(f"{library}=={release}" for library, release in self.libraries.items())

    def remedy(self) -> str:
        """What to do with a model that was trained with this code, which is no longer the installed one."""
        return (
            f"Train it again, or install its requirements.txt ({self.pins()}) in another environment. "
            "There, mlflow.pyfunc runs the model's own copy of alzray."
        )

    def is_newer_than(self, other: Provenance) -> bool:
        """Whether any part of the version is higher than the other's."""
        ours, theirs = (map(int, re.findall(r"\d+", side.version)) for side in (self, other))
        return any(our_part > their_part for our_part, their_part in zip(ours, theirs, strict=False))

    def library_changes(self, today: Provenance) -> list[str]:
        """Each library whose release is now another, in words."""
        return [
            f"{library} {release} is now {today.libraries[library]}"
            for library, release in self.libraries.items()
            if today.libraries.get(library, release) != release
        ]


def oldest_version_of(maker: type) -> str:
    """Like `version_of`, but a class that declares `predicts_as_since` counts with that."""
    declaring = [vars(base) for base in reversed(maker.__mro__) if "version" in vars(base)]
    return ".".join(str(own.get("predicts_as_since", own["version"])) for own in declaring)


def version_of(maker: type) -> str:
    """The versions that a class and its bases declare, as in "1.3". A change to shared code thus reaches every user."""
    declared = [vars(base)["version"] for base in reversed(maker.__mro__) if "version" in vars(base)]
    return ".".join(map(str, declared))
