"""Where a registered model's networks look in new scans."""

from __future__ import annotations

import re
from typing import Any

import numpy as np

from alzray.basics.errors import InputError
from alzray.cohort.visits import Visits
from alzray.inputs.cache import Cache
from alzray.models.networks.network import Network
from alzray.mri.read import write_scan
from alzray.mri.scan import Grid, Scan
from alzray.predictor.predictor import Predictor
from alzray.store.outputs import Outputs
from alzray.tables.table import Table
from alzray.tables.writing import write_rows

_MAPS = ("saliency", "attention")
_OWN_FILES = re.compile(r"\d+-.+\.nii\.gz|prototypes\.csv")

type NetworkWithMaps = tuple[str, Network, Grid]  # with its model's name and its input's grid


def write_maps(predictor: Predictor, networks: list[NetworkWithMaps], table: Table, outputs: Outputs) -> None:
    """Writes `<row>-<model>-<saliency or attention>.nii.gz` on the input's grid, and any prototypes.csv."""
    visits = predictor.visits_for([network for _, network, _ in networks], table, Cache.default())
    kinds = [_kinds_of_map(name, network, visits) for name, network, _ in networks]  # it refuses before any removal
    # An earlier cohort's map would otherwise stand under the number of a row that now has none.
    outputs.remove(filter(_OWN_FILES.fullmatch, outputs.listed_names()))
    prototypes = []
    for (name, network, grid), own_kinds in zip(networks, kinds, strict=True):
        prototypes += _write_maps_of(name, network, grid, own_kinds, visits, outputs)
    if prototypes:
        write_rows(prototypes, outputs.path("prototypes.csv"))


def networks_with_maps(predictor: Predictor) -> list[NetworkWithMaps]:
    networks = []
    for name, models in predictor.models.items():
        for model in models:
            grids = [predictor.inputs[used].output_grid() for used in model.recipe.inputs if used in predictor.inputs]
            if isinstance(model, Network):
                networks += [(name, model, grid) for grid in grids if grid]
    if not networks:
        raise InputError("--maps: this model has no network on whole scans or volumes.")
    return networks


def _kinds_of_map(name: str, network: Network, visits: Visits) -> list[str]:
    """As its first row shows them."""
    first = np.flatnonzero(network.usable(visits, network.recipe.inputs))[:1]
    if not len(first):
        return []
    explained = network.explain(visits.take(first))
    kinds = [kind for kind in _MAPS if kind in explained]
    if not kinds:
        raise InputError(f"--maps: {name} passes no gradient back to its input, so it has no map.")
    return kinds


def _write_maps_of(
    name: str, network: Network, grid: Grid, kinds: list[str], visits: Visits, outputs: Outputs
) -> list[dict[str, Any]]:
    """Returns the rows for prototypes.csv. A network with prototypes has one for each stratum."""
    strata = network.recipe.target.stratum_names
    rows = np.flatnonzero(network.usable(visits, network.recipe.inputs)).tolist()
    outputs.claim(_file_name(row, name, kind) for row in rows for kind in kinds)
    prototypes = []
    for row in rows:
        explained = network.explain(visits.take(np.array([row])))
        for kind in kinds:
            write_scan(Scan(explained[kind][0], grid.affine), outputs.path(_file_name(row, name, kind)))
        for distances in explained.get("prototype_distance", []):
            by_stratum = {f"distance_{stratum}": own for stratum, own in zip(strata, distances, strict=True)}
            prototypes.append({"row": row, "model": name, "nearest": strata[distances.argmin()], **by_stratum})
    return prototypes


def _file_name(row: int, model: str, kind: str) -> str:
    return f"{row}-{model}-{kind}.nii.gz"
