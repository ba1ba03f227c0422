"""`alzray demo`: a small synthetic cohort, run through the main job."""

from __future__ import annotations

from pathlib import Path

import numpy as np
import pandas as pd
from PIL import Image

from alzray.audio.read import write_wav
from alzray.basics.files import atomic, write_text
from alzray.basics.progress import say
from alzray.commands.run import run
from alzray.mri.read import write_scan
from alzray.stages.results import Result
from alzray.store.outputs import Outputs, lasting_folder
from alzray.synthetic.scans import synthetic_head
from alzray.synthetic.speech import synthetic_speech
from alzray.tables.files import write_csv

SUBJECTS = 48
_STUDY = """\
# Every scan, recording and number in this cohort is synthetic.
name: demo-synthetic
cohort: cohort.csv
subject: subject
label: {column: diagnosis, classes: [CN, AD]}
covariates: {age: age, sex: sex}
inputs:
  clinical: {kind: table, columns: [age, sex, education, memory_score]}
  t1: {kind: mri, column: t1, spacing_mm: 6}
  voice: {kind: speech, column: recording}
models:
  table: {family: auto, inputs: [clinical], trials: 8}
  brain:
    family: cnn3d
    inputs: [t1]
    params: {widths: [8, 16, 16], pooling: none, dense: 16, epochs: 8, learning_rate: 0.002}
  speech: {family: logistic, inputs: [voice]}
  fused: {family: stack, members: [table, brain, speech]}
evaluation: {test: {folds: 3}, inner_folds: 3, seed: 0}
"""


def demo(out: str | Path = "alzray-demo") -> Result:
    """Writes the cohort and its study file to `out`/synthetic, and the results to `out`."""
    folder = lasting_folder(out)
    say(f"Generating {SUBJECTS} synthetic subjects in {folder / 'synthetic'}")
    return run(write_cohort(folder / "synthetic"), folder)


def write_cohort(folder: Path, subjects: int = SUBJECTS) -> Path:
    """Returns the study file. Each input shows the disease through its own noise, so a stack has something to gain."""
    earlier = folder / "study.yaml"
    is_earlier_demo = earlier.is_file() and earlier.read_text() == _STUDY
    with Outputs(lasting_folder(folder), "demo", is_from_format_1=lambda file: is_earlier_demo) as outputs:
        study = outputs.claimed("study.yaml")
        _write_subjects(outputs, subjects)
        write_text(study, _STUDY)
    return study


def _write_subjects(outputs: Outputs, subjects: int) -> None:
    generator, rows, cohort = np.random.default_rng(0), [], outputs.claimed("cohort.csv")
    for number in range(subjects):
        subject, ill, female = f"synthetic-{number:03d}", number % 2, number // 2 % 2
        atrophy, hesitancy, forgetting = np.clip(0.25 + 0.5 * ill + generator.normal(0, [0.15, 0.2, 0.3]), 0, 1)
        write_scan(head := synthetic_head(atrophy, generator), outputs.claimed(f"scans/{subject}.nii"))
        coronal = np.rot90(head.data[:, head.data.shape[1] // 2])
        with atomic(outputs.claimed(f"pictures/{subject}.png")) as draft:
            Image.fromarray((coronal / coronal.max() * 255).astype(np.uint8)).save(draft)
        pitch_hz = generator.normal(200 if female else 120, 10)
        write_wav(synthetic_speech(hesitancy, pitch_hz, generator), outputs.claimed(f"speech/{subject}.wav"))
        rows.append(
            {
                "subject": subject,
                "diagnosis": "AD" if ill else "CN",
                "age": round(generator.normal(74, 6)),
                "sex": "F" if female else "M",
                "education": round(generator.normal(14, 3)),
                "memory_score": round(30 - 15 * forgetting + generator.normal(0, 1), 1),
                "t1": f"scans/{subject}.nii",
                "picture": f"pictures/{subject}.png",
                "recording": f"speech/{subject}.wav",
            }
        )
    write_csv(pd.DataFrame(rows), cohort)
