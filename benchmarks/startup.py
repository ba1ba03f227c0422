"""What a Ray Train worker group costs: one tiny fit, and then twenty-five."""

from __future__ import annotations

import tempfile
import time
from pathlib import Path

import numpy as np

from alzray.cohort.visits import Arrays, Visits
from alzray.engine.work import Engine
from alzray.models.catalogue import family
from alzray.models.contract import Recipe, Training
from alzray.search.fits import Records
from alzray.study.spec import Resources


def main() -> None:
    with tempfile.TemporaryDirectory() as name, Engine(folder := Path(name)) as engine:
        visits = np.arange(24)
        for visit in visits:
            np.save(folder / f"{visit}.npy", np.random.default_rng(visit).random((1, 12, 12, 12), dtype=np.float32))
        data = Training(Visits({"t1": Arrays([folder / f"{v}.npy" for v in visits])}), visits % 2, visits)
        params = family("cnn3d").resolve({"widths": [4, 8], "dense": 8, "epochs": 3})
        records = Records(folder, data)
        engine.capacity()
        for seeds in (range(1), range(1, 26)):
            fits = [records.fit("", Recipe("cnn3d", params, ("t1",), 2, s), visits[:16], visits[16:]) for s in seeds]
            started = time.perf_counter()
            engine.run_fits(fits, data, Resources(workers=2))
            print(f"{len(fits)} fits on 2 workers: {time.perf_counter() - started:.1f} s")


if __name__ == "__main__":
    main()
