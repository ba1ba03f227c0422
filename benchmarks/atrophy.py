"""Every image network on real IXI heads, with and without atrophy planted in the medial temporal lobes.

python benchmarks/atrophy.py FOLDER [MODEL...]. The folder keeps the planted scans and finished fits.
"""

from __future__ import annotations

import sys
from pathlib import Path
from typing import Any

import nibabel
import numpy as np
import pandas as pd
from real_data import data
from scipy import ndimage

import alzray
from alzray.cohort.splits import FINAL
from alzray.engine.work import Engine
from alzray.inputs.cache import Cache
from alzray.inputs.prepare import prepare
from alzray.models.catalogue import family
from alzray.models.contract import Recipe, Training
from alzray.models.fits import Fit
from alzray.search.records import Records
from alzray.store.place import Place
from alzray.study.spec import Resources

IXI = data() / "ixi-2mm"
HIPPOCAMPI, REACH_MM, DRAWS, FOLDS = (47, 48), 4, 4, 3
INPUTS = {
    "t1": {"kind": "mri", "column": "t1", "spacing_mm": 4},
    "hippocampus": {"kind": "hippocampus", "source": "t1"},
    "frames": {"kind": "slices", "source": "t1", "select": "pixel_count", "count": 16},
    "coronal": {"kind": "slices", "source": "t1", "planes": "coronal", "segments": [8]},
}
_VIEWS = ["frames.axial", "frames.coronal", "frames.sagittal"]
_SMALL = {"widths": [8, 16, 32], "dense": 32, "learning_rate": 1e-3, "epochs": 12}
_SHALLOW = _SMALL | {"side": 40, "resizer_width": 2, "batch_size": 8, "patience": 0, "schedule": "cosine"}
_PICTURE = {"side": 48, "batch_size": 8, "learning_rate": 1e-3, "epochs": 20, "schedule": "cosine"}
_PHASES = {"side": 96, "epochs": 6, "fine_tune_epochs": 3, "fine_tune_rate": 1e-4}
_RESNET = {"widths": [8, 16, 32], "blocks": [1, 1, 1], "epochs": 30}
# Narrower and shorter than the papers' networks, so that two cores can fit each of them fifteen times.
MODELS: dict[str, dict[str, Any]] = {
    "cnn3d": {"family": "cnn3d", "inputs": ["t1"], "params": _SMALL | {"pooling": "none"}},
    "cnn3d_crops": {"family": "cnn3d", "inputs": ["hippocampus.crops"], "params": _SMALL | {"epochs": 3}},
    "dsc_cnn": {"family": "dsc_cnn", "inputs": ["t1"], "params": _RESNET},
    "shallow2d": {"family": "shallow2d", "inputs": ["frames.coronal"], "params": _SHALLOW},
    "shallow2d_merged": {"family": "shallow2d", "inputs": _VIEWS, "params": _SHALLOW},
    "shallow3d": {"family": "shallow3d", "inputs": _VIEWS, "params": _SHALLOW},
    "light_cnn": {"family": "light_cnn", "inputs": ["coronal"], "params": _PICTURE},
    "plain_cnn": {"family": "plain_cnn", "inputs": ["coronal"], "params": _PICTURE},
    "transfer": {"family": "transfer", "inputs": ["coronal"], "params": _PICTURE | _PHASES},
}


def planted(scan: Path, labels: Path, target: Path) -> Path:
    """The hippocampi and the tissue just around them lose half their signal, as fluid takes its place."""
    if not target.is_file():
        head, regions = nibabel.load(scan), np.asarray(nibabel.load(labels).dataobj)
        distance_mm = ndimage.distance_transform_edt(~np.isin(regions, HIPPOCAMPI), head.header.get_zooms())
        loss = 0.5 * ndimage.gaussian_filter(((distance_mm <= REACH_MM) & (regions > 0)).astype(float), 0.5)
        nibabel.save(nibabel.Nifti1Image((head.get_fdata() * (1 - loss)).astype(np.float32), head.affine), target)
    return target


def aucs(cohort: pd.DataFrame, names: list[str], folder: Path, engine: Engine) -> dict[str, float]:
    cohort.to_csv(folder / "cohort.csv", index=False)
    study = {"name": "atrophy", "cohort": str(folder / "cohort.csv"), "subject": "MRID", "inputs": INPUTS}
    study |= {"label": {"column": "label", "classes": [0, 1]}, "evaluation": {"test": {"folds": FOLDS}}}
    plan = alzray.check(study | {"models": {name: MODELS[name] for name in names}})[0]
    visits = prepare(plan.inputs, plan.cohort.table, Cache.default(), engine.run_jobs).visits
    data = Training(visits, plan.cohort.labels, plan.cohort.subjects)
    records, fits = Records(Place(folder), data), {}
    for name, spec in plan.study.models.items():
        usable = family(spec.family).usable(visits, spec.inputs)
        splits = [split.among(usable) for split in plan.splits if split.name != FINAL]
        print(f"{name}: {np.bincount(data.labels[usable])} scans by class")
        recipe = Recipe(spec.family, family(spec.family).resolve(spec.params), spec.inputs, plan.target)
        fits[name] = [records.fit(name, recipe, split.train, split.test) for split in splits]
    engine.run_fits([fit for own in fits.values() for fit in own], data, Resources(workers=1, cpus_per_worker=1))
    print("seconds a fit:", {name: round(own[0].facts()["seconds"]) for name, own in fits.items()})

    def auc(fit: Fit) -> float:
        return plan.target.score_of(data.labels[fit.predict], fit.values(), data.subjects[fit.predict])

    return {name: np.mean([auc(fit) for fit in own]) for name, own in fits.items()}


def main(folder: Path, names: list[str]) -> None:
    folder.mkdir(parents=True, exist_ok=True)
    people = pd.read_csv(IXI / "participants.csv")
    healthy = [IXI / file for file in people["t1"]]
    labels = [np.random.default_rng(draw).permutation(len(people)) % 2 for draw in range(DRAWS)]
    scans = [
        planted(scan, IXI / regions, folder / scan.name) if ill else scan
        for scan, regions, ill in zip(healthy, people["labels"], labels[0], strict=True)
    ]
    with Engine(Place(folder), Cache.default().place) as engine:
        print("planted:", pd.Series(aucs(people.assign(t1=scans, label=labels[0]), names, folder, engine)).round(2))
        nulls = [aucs(people.assign(t1=healthy, label=drawn), names, folder, engine) for drawn in labels]
    print(f"not planted, {DRAWS} draws of the labels:", pd.DataFrame(nulls).agg(["mean", "min", "max"]).T.round(2))


if __name__ == "__main__":
    main(Path(sys.argv[1]).absolute(), sys.argv[2:] or list(MODELS))
