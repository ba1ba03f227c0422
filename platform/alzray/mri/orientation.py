"""The settings for scans whose header does not say, or says wrongly, which way the axes point."""

from __future__ import annotations

from typing import Self

from pydantic import field_validator, model_validator

from alzray.basics.settings import Settings


class Orientation(Settings):
    orientation: str | None = None
    overrule_header: bool = False

    @field_validator("orientation")
    @classmethod
    def _names_three_axes(cls, code: str | None) -> str | None:
        if code is None:
            return None
        axes = code.upper().replace("L", "R").replace("P", "A").replace("I", "S")
        if sorted(axes) != sorted("RAS"):
            raise ValueError(f"should have one letter each of R/L, A/P and S/I, such as ASL, but is {code!r}.")
        return code.upper()

    @model_validator(mode="after")
    def _has_something_to_overrule_with(self) -> Self:
        if self.overrule_header and not self.orientation:
            raise ValueError("`overrule_header` needs an `orientation`.")
        return self
