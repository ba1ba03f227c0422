"""A finished study of tables that nothing has touched since. Running it again gives its result at once."""

from __future__ import annotations

from pathlib import Path

from alzray.basics.digests import content_digest, digest
from alzray.basics.installed import PACKAGE, library_versions
from alzray.inputs.kinds.table import TableInput
from alzray.models.catalogue import AUTO, built_in_families, provenance
from alzray.models.fits import finished_fits
from alzray.stages.claiming import identity_of
from alzray.stages.fitting import Fitting
from alzray.stages.plan import Plan
from alzray.stages.results import Result
from alzray.store.outputs import Outputs
from alzray.store.place import Place
from alzray.study.folder import StudyFolder, locked, read_state


def note_finished(fitting: Fitting, folder: StudyFolder, verdict: list[str], registry: Path | None) -> None:
    """`registry` is the file that holds the registry, or None if it is a server, whose changes cannot be seen."""
    if registry and _can_be_stamped(fitting.plan):
        stamp = _stamp(fitting.plan, folder.place, registry)
        folder.update(verdict=verdict, stamp=stamp, libraries=_libraries_behind(fitting))


def renew_stamp(plan: Plan, place: Place, registry: Path | None) -> None:
    """For a task of a grid, whose later tasks have written to the registry."""
    with locked(place) as folder:
        if registry and "stamp" in folder.state:
            folder.update(stamp=_stamp(plan, place, registry))


def unchanged_result(plan: Plan, place: Place, registry: Path | None) -> Result | None:
    """None if there is any doubt. The study then goes through its stages, which reuse what still holds."""
    state = read_state(place)
    if not (registry and registry.is_file() and state.get("finished") and "stamp" in state and _can_be_stamped(plan)):
        return None
    if state["stamp"] != _stamp(plan, place, registry) or not Outputs(place, "run").are_as_written():
        return None
    if library_versions(state["libraries"]) != state["libraries"]:
        return None
    return Result(place, (place / "metrics.json").read_json(), state["models"], state["verdict"])


def _can_be_stamped(plan: Plan) -> bool:
    """The user's own code can change unseen, and so can the verdicts and the spare files of a computed input."""
    families = {spec.family for spec in plan.study.models.values() if not spec.combines}
    families |= {name for space in plan.spaces.values() for name in space.ranges}
    return families <= {AUTO, *built_in_families()} and all(type(spec) is TableInput for spec in plan.inputs.values())


def _libraries_behind(fitting: Fitting) -> dict[str, str]:
    """The releases by which the study's trials and fits are named. Finding them again would import every family."""
    recipes = [fit.recipe for work in fitting.work for fit in work.refits]
    recipes += [trial.recipe for work in fitting.work if work.sweep for trial in work.sweep.trials()]
    return {library: release for recipe in recipes for library, release in provenance(recipe).libraries.items()}


def _stamp(plan: Plan, place: Place, registry: Path) -> str:
    tables = [content_digest(file.fetch()) for file in plan.study.cohort_files()]  # also the rows that are left out
    records = sorted([*(place / "work").names(), *finished_fits(place / "work")])
    files = [(str(file), file.stat().st_mtime_ns) for file in (registry, *sorted(PACKAGE.rglob("*.py")))]
    return digest(identity_of(plan), plan.study.as_dict(), str(place), tables, records, files)
