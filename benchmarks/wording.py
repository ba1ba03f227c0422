"""A synthetic cohort whose classes differ in wording alone, told apart from its audio. The argument names a Whisper."""

from __future__ import annotations

import os
import sys
import tempfile
from pathlib import Path

import numpy as np
import pandas as pd
from spoken import sentences, spoken

import alzray

SUBJECTS, SENTENCES = 40, 8
VAGUE_SHARES = {"precise": 0.1, "vague": 0.6}


def write_cohort(folder: Path) -> Path:
    rng = np.random.default_rng(0)
    rows = []
    for subject in range(SUBJECTS):
        group = list(VAGUE_SHARES)[subject % 2]
        alzray.write_wav(spoken(sentences(SENTENCES, VAGUE_SHARES[group], rng), 1.0, rng), folder / f"{subject}.wav")
        rows.append({"subject": f"s{subject}", "group": group, "recording": f"{subject}.wav"})
    pd.DataFrame(rows).to_csv(folder / "cohort.csv", index=False)
    return folder / "cohort.csv"


def main(recogniser: str) -> None:
    with tempfile.TemporaryDirectory() as name:
        os.environ["ALZRAY_HOME"] = str(Path(name) / "home")
        study = {
            "name": "wording",
            "cohort": str(write_cohort(Path(name))),
            "subject": "subject",
            "label": {"column": "group", "classes": list(VAGUE_SHARES)},
            "inputs": {
                "sound": {"kind": "speech", "column": "recording"},
                "words": {"kind": "text", "source": "sound", "recogniser": recogniser, "language": "en"},
            },
            "models": {used: {"family": "logistic", "inputs": [used]} for used in ("sound", "words")},
            "evaluation": {"test": {"folds": 5}},
        }
        metrics = alzray.run(study, Path(name) / "out").metrics
    for model, estimates in (metrics["models"] | metrics["controls"]).items():
        print(model, estimates["auc"])


if __name__ == "__main__":
    main(sys.argv[1])
