"""A search beside stock Tune with OptunaSearch and `reuse_actors`: the same space, trials, folds and running Ray.

Stock Tune runs twice: as it comes, and stopping weak trials after each inner fold, as alzray does. The argument is
the number of seeds.
"""

from __future__ import annotations

import os
import sys
import tempfile
import time
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from tables import frame_of, pipeline, study_of

import alzray
from alzray.engine.work import Engine

# isort: split
from ray import tune
from ray.tune.schedulers import ASHAScheduler
from ray.tune.search.optuna import OptunaSearch
from sklearn.metrics import get_scorer
from sklearn.model_selection import cross_val_score

from alzray.evaluation.intervals import mean_score
from alzray.inputs.cache import Cache
from alzray.inputs.prepare import prepare
from alzray.models.catalogue import family
from alzray.models.contract import Training
from alzray.search.records import Records
from alzray.stages.fitting import Fitting
from alzray.stages.plan import Plan
from alzray.stages.stacking import held_out, stack
from alzray.store.place import Place

TRIALS = 40


def ours(plan: Plan, engine: Engine, folder: Path) -> float:
    visits = prepare(plan.inputs, plan.cohort.table, Cache(Place(folder))).visits
    data = Training(visits, plan.cohort.labels, plan.cohort.subjects)
    fitting = Fitting(plan, plan.study.models, Records(Place(folder / "work"), data))
    fitting.search(engine)
    fitting.fit(engine)
    return mean_score(held_out(stack(fitting)["auto"], plan.target, data))


def suggested(space: Any, trial: Any) -> dict[str, Any]:
    return {"candidate": space.suggest(trial)}


def stock(plan: Plan, frame: pd.DataFrame, folder: Path, prunes: bool) -> float:
    seed, space, aucs = plan.study.evaluation.seed, plan.spaces["auto"], []

    def candidate(config: dict[str, Any]) -> Any:
        from sklearn.feature_selection import SelectKBest

        name, params = config["candidate"]
        params = family(name).resolve(params)
        keep = params.pop("keep_features", None)
        model = pipeline(frame, family(name).new_estimator(seed).set_params(**params))
        if keep:
            model.steps.insert(1, ("select", SelectKBest(k=keep)))
        return model

    def objective(config: dict[str, Any], folds: Any) -> None:
        scores: list[float] = []
        for some in [[fold] for fold in folds] if prunes else [folds]:
            scores += cross_val_score(candidate(config), frame, frame["label"], cv=some, scoring="roc_auc").tolist()
            tune.report({"auc": np.mean(scores), "folds": len(scores)})

    for split in plan.splits:
        best = tune.Tuner(
            tune.with_parameters(objective, folds=split.inner_folds()),
            tune_config=tune.TuneConfig(
                "max",
                "auc",
                OptunaSearch(partial(suggested, space), "auc", "max", seed=seed),
                ASHAScheduler("folds", max_t=5, grace_period=1, reduction_factor=3) if prunes else None,
                num_samples=TRIALS,
                reuse_actors=True,
            ),
            run_config=tune.RunConfig(storage_path=str(folder), verbose=0),
        ).fit()
        train, test = frame.iloc[split.train], frame.iloc[split.test]
        winner = max(best, key=lambda result: (result.metrics["folds"], result.metrics["auc"]))
        model = candidate(winner.config).fit(train, train["label"])
        aucs += [get_scorer("roc_auc")(model, test, test["label"])] if len(test) else []
    return float(np.mean(aucs))


def main() -> None:
    frame, rows = frame_of("oasis2"), []
    with tempfile.TemporaryDirectory() as name:
        os.environ["PYTHONPATH"] = os.pathsep.join(filter(None, [str(Path(__file__).parent), os.getenv("PYTHONPATH")]))
        with Engine(Place.of(name)) as engine:
            engine.capacity()
            for seed in range(int(sys.argv[1])):
                folder = Path(tempfile.mkdtemp(dir=name))
                plan, started = alzray.check(study_of(frame, folder, seed, trials=TRIALS))[0], time.perf_counter()
                row = {"alzray AUC": ours(plan, engine, folder), "alzray s": time.perf_counter() - started}
                for title, prunes in (("stock", False), ("pruning", True)):
                    started = time.perf_counter()
                    row[f"{title} AUC"] = stock(plan, frame, folder, prunes)
                    row[f"{title} s"] = time.perf_counter() - started
                rows.append(row)
                print(row, flush=True)
    print(pd.DataFrame(rows).mean().round(3).to_string())


if __name__ == "__main__":
    main()
