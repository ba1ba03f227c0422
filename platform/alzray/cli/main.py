"""The command's entry point, and its exit statuses."""

from __future__ import annotations

import atexit
import gc
import io
import signal
import sys
import traceback
from contextlib import suppress
from typing import NoReturn

import typer

from alzray import __version__
from alzray.basics.errors import AlzrayError, InputError
from alzray.basics.progress import is_verbose
from alzray.cli import files, models, studies
from alzray.cli.options import Verbose
from alzray.store.place import with_addresses

_OBJECTS_BETWEEN_COLLECTIONS = 100_000

app = typer.Typer(add_completion=False, no_args_is_help=True, pretty_exceptions_enable=False, rich_markup_mode=None)
for group in (studies, models, files):
    app.add_typer(group.commands)


@app.callback(invoke_without_command=True)
def _root(version: bool = typer.Option(False, "--version", help="Show the version."), verbose: Verbose = False) -> None:
    """Detect Alzheimer's disease from MRI, speech and clinical data. Research software; not a medical device."""
    if version:
        print(__version__)


def _stop(*_: object) -> None:
    """A time limit, or a terminal that is closed, cleans up as Ctrl-C does."""
    for number in (signal.SIGTERM, signal.SIGHUP):  # several may come, and a second would cut the cleaning short
        signal.signal(number, signal.SIG_IGN)
    with suppress(OSError):  # the terminal may be gone
        print("alzray: stopped. Finished work is kept, and the same command goes on from it.", file=sys.stderr)
    raise KeyboardInterrupt


def main() -> None:
    signal.signal(signal.SIGTERM, _stop)
    if signal.getsignal(signal.SIGHUP) != signal.SIG_IGN:  # as it is under `nohup`
        signal.signal(signal.SIGHUP, _stop)
    # The libraries make millions of objects that live to the end. Looking through them for garbage takes seconds.
    gc.set_threshold(_OBJECTS_BETWEEN_COLLECTIONS)
    atexit.register(gc.freeze)
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")  # for a name that the terminal cannot show
    try:
        app(prog_name="alzray")
    except AlzrayError as error:
        _fail(str(error), is_users_fault=isinstance(error, InputError))
    except OSError as error:
        if not error.errno:
            raise
        remedy = "Finished work is kept: mend this, and run the same command."
        _fail(f"{error}. {remedy}", is_users_fault=isinstance(error, PermissionError))


def _fail(message: str, is_users_fault: bool) -> NoReturn:
    if is_verbose():
        traceback.print_exc()
    print(f"alzray: {with_addresses(message)}", file=sys.stderr)
    sys.exit(2 if is_users_fault else 1)
