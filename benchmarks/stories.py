"""`jobs/stories.yaml` on its four tasks, beside TF-IDF with logistic regression on the same folds.

With the argument `words`, only `auto` on the words is run, which needs no download.
"""

from __future__ import annotations

import os
import sys
import tempfile
from pathlib import Path

from real_data import data

# isort: split
import numpy as np
import pandas as pd
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import roc_auc_score
from sklearn.pipeline import make_pipeline

import alzray
from alzray.engine.work import Engine
from alzray.store.place import Place

JOB = Path(__file__).parents[1] / "jobs/stories.yaml"
WORDS_ALONE = dict.fromkeys(["inputs.story.embedding", "models.language", "models.encoder", "models.fused"])


def peer_auc(predictions: pd.DataFrame, patients: str) -> float:
    """The mean over the folds, as alzray reports it."""
    people = pd.read_csv(data() / "stories/labels.csv", index_col="subject")
    folds = predictions.groupby("subject")["fold"].first()
    texts = people.loc[folds.index, "transcript"].map(lambda file: (data() / "stories" / file).read_text("utf-8"))
    is_patient = people.loc[folds.index, "group"] == patients
    aucs = []
    for fold in folds.unique():
        held = folds == fold
        peer = make_pipeline(TfidfVectorizer(), LogisticRegression(class_weight="balanced"))
        peer.fit(texts[~held], is_patient[~held])
        aucs.append(roc_auc_score(is_patient[held], peer.decision_function(texts[held])))
    return float(np.mean(aucs))


def aucs_of(story: str, patients: str, overrides: dict[str, None], folder: Path) -> dict[str, float]:
    name = f"{story}-{patients}"
    task = {"name": name, "filter.task": [story], "label.classes": {"control": ["Control"], patients: [patients]}}
    result = alzray.run(JOB, folder / name, overrides=task | overrides)
    scored = result.metrics["models"] | result.metrics["controls"]
    aucs = {model: estimates["auc"]["value"] for model, estimates in scored.items()}
    return aucs | {"TF-IDF": peer_auc(pd.read_csv(result.folder / "predictions.csv"), patients)}


def main(overrides: dict[str, None]) -> None:
    with tempfile.TemporaryDirectory() as name:
        os.environ["ALZRAY_HOME"] = name
        rows = {}
        with Engine(Place(Path(name))) as engine:
            engine.capacity()
            for story in ("Cinderella", "Dog"):
                for patients in ("AD", "MCI"):
                    rows[f"{story}, {patients}"] = aucs_of(story, patients, overrides, Path(name))
    table = pd.DataFrame(rows)
    print(table.assign(mean=table.mean(axis=1)).round(3).to_string())


if __name__ == "__main__":
    main(WORDS_ALONE if sys.argv[1:] == ["words"] else {})
