"""What a Ray Train worker group costs: one tiny fit, and then twenty-five."""

from __future__ import annotations

import tempfile
import time
from pathlib import Path

import numpy as np

from alzray.cohort.visits import ArrayFile, Arrays, Visits
from alzray.engine.work import Engine
from alzray.models.catalogue import family
from alzray.models.contract import Recipe, Training
from alzray.search.records import Records
from alzray.store.place import Place
from alzray.study.spec import Resources
from alzray.targets.classes.target import Classes


def main() -> None:
    with tempfile.TemporaryDirectory() as name, Engine(Place.of(name)) as engine:
        folder = Path(name)
        visits = np.arange(24)
        for visit in visits:
            np.save(folder / f"{visit}.npy", np.random.default_rng(visit).random((1, 12, 12, 12), dtype=np.float32))
        data = Training(Visits({"t1": Arrays([ArrayFile(folder / f"{v}.npy") for v in visits])}), visits % 2, visits)
        params = family("cnn3d").resolve({"widths": [4, 8], "dense": 8, "epochs": 3})
        records = Records(Place(folder), data)
        engine.capacity()
        for seeds in (range(1), range(1, 26)):
            recipes = [Recipe("cnn3d", params, ("t1",), Classes.named([0, 1]), seed) for seed in seeds]
            fits = [records.fit("", recipe, visits[:16], visits[16:]) for recipe in recipes]
            started = time.perf_counter()
            engine.run_fits(fits, data, Resources(workers=2))
            print(f"{len(fits)} fits on 2 workers: {time.perf_counter() - started:.1f} s")


if __name__ == "__main__":
    main()
