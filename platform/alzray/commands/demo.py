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
from alzray.store.place import Place
from alzray.synthetic.scans import synthetic_head
from alzray.synthetic.speech import synthetic_speech
from alzray.tables.writing import write_csv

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
    """Generates a small synthetic cohort of tables, scans and recordings, and runs a study on it.

    Args:
        out: The study folder. The cohort and its study file go into its subfolder `synthetic`.

    Returns:
        As `run` does.

    Example:
        >>> alzray.demo("demo").report
    """
    folder = lasting_folder(out)
    say(f"Generating {SUBJECTS} synthetic subjects in {folder / 'synthetic'}")
    # Morphometry of heads that are all made from the template would double the time, and show nothing.
    return run(write_cohort(folder / "synthetic"), str(folder), {"controls.baselines": False})


def write_cohort(folder: Path | Place, subjects: int = SUBJECTS) -> str:
    """Returns the study file. Each input shows the disease through its own noise, so a stack has something to gain."""
    folder = lasting_folder(folder)
    study = folder / "study.yaml"
    is_earlier_demo = study.fetch().is_file() and study.path.read_text() == _STUDY
    names = [f"synthetic-{number:03d}" for number in range(subjects)]
    generator = np.random.default_rng(0)
    with Outputs(folder, "demo", is_from_format_1=lambda file: is_earlier_demo) as outputs:
        outputs.claim([study.name, "cohort.csv", *(file for name in names for file in _files_of(name).values())])
        rows = [_write_subject(number, name, generator, outputs) for number, name in enumerate(names)]
        write_csv(pd.DataFrame(rows), outputs.path("cohort.csv"))
        write_text(outputs.path(study.name), _STUDY)
    return str(study)


def _files_of(subject: str) -> dict[str, str]:
    return {"t1": f"scans/{subject}.nii", "picture": f"pictures/{subject}.png", "recording": f"speech/{subject}.wav"}


def _write_subject(number: int, subject: str, generator: np.random.Generator, outputs: Outputs) -> dict[str, object]:
    """Writes one subject's files, and returns their row."""
    is_ill = number % 2 == 1
    is_female = number // 2 % 2 == 1
    severity = 0.75 if is_ill else 0.25
    atrophy, hesitancy, forgetting = np.clip(severity + generator.normal(0, [0.15, 0.2, 0.3]), 0, 1)
    files = _files_of(subject)

    head = synthetic_head(atrophy, generator)
    write_scan(head, outputs.path(files["t1"]))
    coronal = np.rot90(head.data[:, head.data.shape[1] // 2])
    with atomic(outputs.path(files["picture"])) as draft:
        Image.fromarray((coronal / coronal.max() * 255).astype(np.uint8)).save(draft)
    pitch_hz = generator.normal(200 if is_female else 120, 10)
    write_wav(synthetic_speech(hesitancy, pitch_hz, generator), outputs.path(files["recording"]))
    return {
        "subject": subject,
        "diagnosis": "AD" if is_ill else "CN",
        "age": round(generator.normal(74, 6)),
        "sex": "F" if is_female else "M",
        "education": round(generator.normal(14, 3)),
        "memory_score": round(30 - 15 * forgetting + generator.normal(0, 1), 1),
        **files,
    }
