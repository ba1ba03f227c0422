"""Where a registered model's networks look in new scans."""

from __future__ import annotations

import numpy as np

from alzray.basics.errors import InputError
from alzray.inputs.cache import default_cache
from alzray.inputs.mri import MriInput
from alzray.inputs.prepare import prepare
from alzray.inputs.volume import VolumeInput
from alzray.models.networks.network import Network
from alzray.mri.read import write_scan
from alzray.mri.scan import Scan
from alzray.predictor.predictor import Predictor
from alzray.store.outputs import Outputs
from alzray.tables.files import write_rows
from alzray.tables.table import Table


def write_maps(predictor: Predictor, table: Table, outputs: Outputs) -> None:
    """Writes `<row>-<model>-<saliency or attention>.nii.gz` on the input's grid, and any prototypes.csv."""
    inputs = predictor.bundle.inputs
    networks = [
        (name, model, spec)
        for name, models in predictor.models.items()
        for model in models
        for spec in map(inputs.get, model.recipe.inputs)
        if isinstance(model, Network) and isinstance(spec, MriInput | VolumeInput)
    ]
    if not networks:
        raise InputError("--maps: this model has no network on whole scans or volumes.")
    visits, prototypes = prepare(inputs, table, default_cache()).visits, []
    for name, network, spec in networks:
        for row in np.flatnonzero(network.usable(visits, network.recipe.inputs)):
            explained = network.explain(visits.take(np.array([row])))
            for kind in explained.keys() & {"saliency", "attention"}:
                scan = Scan(explained[kind][0], spec.output_grid().affine)
                write_scan(scan, outputs.claimed(f"{row}-{name}-{kind}.nii.gz"))
            for distances in explained.get("prototype_distance", []):
                by_class = {f"distance_{c}": d for c, d in zip(predictor.classes, distances, strict=True)}
                prototypes.append(
                    {"row": row, "model": name, "nearest": predictor.classes[distances.argmin()], **by_class}
                )
    if prototypes:
        write_rows(prototypes, outputs.claimed("prototypes.csv"))
