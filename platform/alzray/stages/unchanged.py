"""A finished study that nothing has touched since. Running it again gives its result at once."""

from __future__ import annotations

import os
import site
from pathlib import Path

from alzray.basics.digests import digest
from alzray.basics.installed import PACKAGE
from alzray.inputs.contract import ComputedInput
from alzray.models.catalogue import AUTO, built_in_families, family
from alzray.stages.claiming import identity_of
from alzray.stages.plan import Plan
from alzray.stages.results import Result
from alzray.store.outputs import Outputs
from alzray.store.place import Place
from alzray.study.folder import StudyFolder, read_state


def note_finished(plan: Plan, folder: StudyFolder, verdict: list[str], registry: Path | None) -> None:
    """`registry` is the file that holds the registry, or None if it is a server, whose changes cannot be seen."""
    if registry:
        folder.update(verdict=verdict, stamp=_stamp(plan, folder.place, registry))


def unchanged_result(plan: Plan, place: Place, registry: Path | None) -> Result | None:
    """None if there is any doubt. The study then goes through its stages, which reuse what still holds."""
    state = read_state(place)
    if not (registry and registry.is_file() and state.get("finished") and "stamp" in state) or _runs_other_code(plan):
        return None
    if state["stamp"] != _stamp(plan, place, registry) or not Outputs(place, "run").are_as_written():
        return None
    return Result(place, (place / "metrics.json").read_json(), state["models"], state["verdict"])


def _runs_other_code(plan: Plan) -> bool:
    """The user's own code can change, unseen."""
    families = {spec.family for spec in plan.study.models.values() if not spec.combines}
    families |= {name for space in plan.spaces.values() for name in space.ranges}
    has_own_family = not families <= {AUTO, *built_in_families()}
    return has_own_family or any(not type(spec).__module__.startswith("alzray.") for spec in plan.inputs.values())


def _stamp(plan: Plan, place: Place, registry: Path) -> str:
    inputs = [spec.fingerprint() for spec in plan.inputs.values() if isinstance(spec, ComputedInput)]
    specs = [spec for spec in plan.study.models.values() if spec.family in built_in_families()]
    weights = [family(spec.family).outside_fingerprint(spec.params) for spec in specs]
    # Not `sys.path`, to which Ray adds its own.
    folders = [*site.getsitepackages(), site.getusersitepackages(), *os.getenv("PYTHONPATH", "").split(os.pathsep)]
    releases = sorted(found.name for folder in folders if folder for found in Path(folder).glob("*.dist-info"))
    files = [(str(file), file.stat().st_mtime_ns) for file in (registry, *sorted(PACKAGE.rglob("*.py")))]
    return digest(identity_of(plan), plan.study.as_dict(), str(place), inputs, weights, releases, files)
