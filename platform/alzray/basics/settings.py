"""The base of every typed group of settings, and its errors in plain words."""

from __future__ import annotations

from typing import Annotated, Any, Self

from pydantic import BaseModel, BeforeValidator, ConfigDict, ValidationError, model_validator

from alzray.basics.errors import InputError, did_you_mean


def listed(given: Any) -> Any:
    """Lets one value stand for a list of one."""
    return given if isinstance(given, list | tuple) else [given]


Names = Annotated[tuple[str, ...], BeforeValidator(listed)]


class Settings(BaseModel):
    model_config = ConfigDict(
        extra="forbid", frozen=True, coerce_numbers_to_str=True, str_strip_whitespace=True, allow_inf_nan=False
    )

    @model_validator(mode="before")
    @classmethod
    def _note_unknown_keys(cls, given: Any) -> Any:
        if not isinstance(given, dict):
            return given
        # The hint travels as the key's value: a validation error does not say which class raised it.
        hints = {key: did_you_mean(key, cls.model_fields) for key in given if key not in cls.model_fields}
        return given | hints

    @classmethod
    def parse(cls, given: Any, where: str = "") -> Self:
        """Validates `given`; every problem is reported under its dotted key, which starts with `where`."""
        try:
            return cls.model_validate(given)
        except ValidationError as error:
            raise InputError(*(_describe(detail, where) for detail in error.errors())) from None


def _describe(detail: Any, where: str) -> str:
    key = ".".join(str(part) for part in [where, *detail["loc"]] if part not in ("", "[key]"))
    if detail["type"] == "extra_forbidden":
        return f"{key}: unknown key. {detail['input']}"
    if detail["type"] == "missing":
        return f"{key}: this key is required."
    if detail["type"] == "value_error":
        return f"{key}: {detail['ctx']['error']}" if key else str(detail["ctx"]["error"])
    if detail["type"] == "model_type":
        expected = "should be keys with values"
    else:
        expected = detail["msg"].removeprefix("Input ")
    return f"{key}: {expected}, but is {detail['input']!r:.80}."
