"""A finished study of tables that nothing has touched since. Running it again gives its result at once."""

from __future__ import annotations

import os
import site
from pathlib import Path

from alzray.basics.digests import content_digest, digest
from alzray.basics.installed import PACKAGE
from alzray.inputs.kinds.table import TableInput
from alzray.models.catalogue import AUTO, built_in_families
from alzray.models.fits import finished_fits
from alzray.stages.claiming import identity_of
from alzray.stages.plan import Plan
from alzray.stages.results import Result
from alzray.store.outputs import Outputs
from alzray.store.place import Place
from alzray.study.folder import StudyFolder, read_state


def note_finished(plan: Plan, folder: StudyFolder, verdict: list[str], registry: Path | None) -> None:
    """`registry` is the file that holds the registry, or None if it is a server, whose changes cannot be seen."""
    if registry and _can_be_stamped(plan):
        folder.update(verdict=verdict, stamp=_stamp(plan, folder.place, registry))


def unchanged_result(plan: Plan, place: Place, registry: Path | None) -> Result | None:
    """None if there is any doubt. The study then goes through its stages, which reuse what still holds."""
    state = read_state(place)
    if not (registry and registry.is_file() and state.get("finished") and "stamp" in state and _can_be_stamped(plan)):
        return None
    if state["stamp"] != _stamp(plan, place, registry) or not Outputs(place, "run").are_as_written():
        return None
    return Result(place, (place / "metrics.json").read_json(), state["models"], state["verdict"])


def _can_be_stamped(plan: Plan) -> bool:
    """The user's own code can change unseen, and so can the verdicts and the spare files of a computed input."""
    families = {spec.family for spec in plan.study.models.values() if not spec.combines}
    families |= {name for space in plan.spaces.values() for name in space.ranges}
    return families <= {AUTO, *built_in_families()} and all(type(spec) is TableInput for spec in plan.inputs.values())


def _stamp(plan: Plan, place: Place, registry: Path) -> str:
    tables = [content_digest(file.fetch()) for file in plan.study.cohort_files()]  # also the rows that are left out
    records = sorted([*(place / "work").names(), *finished_fits(place / "work")])
    # Not `sys.path`, to which Ray adds its own.
    folders = [*site.getsitepackages(), site.getusersitepackages(), *os.getenv("PYTHONPATH", "").split(os.pathsep)]
    releases = sorted(found.name for folder in folders if folder for found in Path(folder).glob("*.dist-info"))
    files = [(str(file), file.stat().st_mtime_ns) for file in (registry, *sorted(PACKAGE.rglob("*.py")))]
    return digest(identity_of(plan), plan.study.as_dict(), str(place), tables, records, releases, files)
