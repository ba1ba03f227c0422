"""Writes api.md from the docstrings of the public API: python docs/write_api.py"""

from __future__ import annotations

import inspect
import re
import textwrap
from pathlib import Path
from typing import Any

import alzray
from alzray.predictor.predictor import Predictor
from alzray.stages.results import Result

PAGE = Path(__file__).with_name("api.md")
_HEADING = re.compile(r"^(Args|Attributes|Returns|Raises|Example):\n", re.MULTILINE)
_INTRODUCTION = """# Python API

The main commands are also functions of `alzray`. Those on arrays, from `read_scan` on, need neither Ray nor MLflow.
`python docs/write_api.py` makes this page from the docstrings."""


def page() -> str:
    public = {f"alzray.{name}": getattr(alzray, name) for name in alzray.__all__}
    errors = {name: public.pop(name) for name in list(public)[:3]}
    entries = public | {"Result": Result, "Predictor.predict": Predictor.predict} | errors
    return "\n\n".join([_INTRODUCTION, *(_entry(name, found) for name, found in entries.items())]) + "\n"


def _entry(name: str, found: Any) -> str:
    summary, *rest = _HEADING.split(inspect.cleandoc(found.__doc__))
    parts = [f"## {name}", *([] if inspect.isclass(found) else [f"`{name}({_parameters(found)})`"]), summary.strip()]
    for heading, indented in zip(rest[::2], rest[1::2], strict=True):
        body = textwrap.dedent(indented).strip()
        if heading == "Example":
            parts.append(f"```pycon\n{body}\n```")
        elif heading == "Returns":
            parts.append(f"**Returns.** {body}")
        else:
            title = "**Raises**\n\n" if heading == "Raises" else ""
            parts.append(title + re.sub(r"^([\w.*]+):", r"- `\1`:", body, flags=re.MULTILINE))
    return "\n\n".join(parts)


def _parameters(function: Any) -> str:
    signature = inspect.signature(function)
    bare = [own.replace(annotation=own.empty) for own in signature.parameters.values() if own.name != "self"]
    return str(signature.replace(parameters=bare, return_annotation=signature.empty))[1:-1]


if __name__ == "__main__":
    PAGE.write_text(page(), encoding="utf-8")
