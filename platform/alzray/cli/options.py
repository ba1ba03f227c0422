"""The options that several commands have."""

from __future__ import annotations

import os
from typing import Annotated

import typer

from alzray.basics.progress import VERBOSE


def _set_verbose(is_given: bool) -> None:
    if is_given:
        os.environ[VERBOSE] = "1"  # a variable, so that workers know too


Verbose = Annotated[
    bool,
    typer.Option(
        "--verbose",
        help="Show the logs of Ray, its workers and MLflow, and where an error arose.",
        callback=_set_verbose,
        expose_value=False,
    ),
]
