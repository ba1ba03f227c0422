"""Synthetic cohorts and small tools that several tests use."""

import socket
import subprocess
import sys
import time
import urllib.request

import numpy as np
import pandas as pd
import pytest
from PIL import Image

from alzray.cohort.visits import ArrayFile, Arrays, Columns, Visits
from alzray.models.contract import Training
from alzray.targets.catalogue import parse_target
from alzray.targets.classes.target import Classes

NUMBER = parse_target({"kind": "number", "column": "score"})
EVENT_LABEL = {
    "kind": "time_to_event",
    "time": "years",
    "column": "status",
    "event": [1],
    "censored": [0],
    "competing": [2],
    "horizons": [2, 4],
}
EVENTS = parse_target(EVENT_LABEL)


def people(subjects=60, visits=2, effect=1.5, seed=0, classes=("CN", "AD")):
    rng = np.random.default_rng(seed)
    person = np.repeat(np.arange(subjects), visits)
    label = person % len(classes)
    return pd.DataFrame(
        {
            "id": [f"person{number:03d}" for number in person],
            "dx": np.array(classes)[label],
            "age": rng.normal(72, 6, subjects).round()[person],
            "sex": rng.choice(["F", "M"], subjects)[person],
            "site": np.array(["north", "south", "west"])[person // len(classes) % 3],
            "marker": (effect * label + rng.normal(size=subjects)[person] + rng.normal(0, 0.3, len(person))).round(4),
            "noise": rng.normal(size=len(person)).round(4),
        }
    )


def followed(subjects=300, seed=0):
    """Yearly visits until dementia, death or the end of follow-up. Hazards are constant, so `true_risk` is exact."""
    rng = np.random.default_rng(seed)
    marker, frailty, noise = rng.normal(size=(3, subjects)).round(4)
    dementia, death = 0.08 * np.exp(marker), 0.06 * np.exp(frailty)
    ends = np.c_[rng.uniform(0.5, 9, subjects), rng.exponential(1 / dementia), rng.exponential(1 / death)]
    person = np.repeat(np.arange(subjects), np.ceil(ends.min(axis=1)).astype(int))
    frame = pd.DataFrame({"id": [f"set{seed}-{number:04d}x" for number in person]})
    year = frame.groupby("id").cumcount()
    return frame.assign(
        age=rng.normal(72, 6, subjects).round(1)[person] + year,
        sex=rng.choice(["F", "M"], subjects)[person],
        marker=marker[person],
        frailty=frailty[person],
        noise=noise[person],
        years=ends.min(axis=1)[person] - year,
        status=ends.argmin(axis=1)[person],
        true_risk=(dementia / (dementia + death) * -np.expm1(-4 * (dementia + death)))[person],
    )


def with_pictures(frame, folder, seed=0):
    """AD pictures have a brighter square."""
    rng = np.random.default_rng(seed)
    (folder / "pictures").mkdir(parents=True, exist_ok=True)
    for row, label in enumerate(frame["dx"]):
        pixels = rng.uniform(0, 150, (24, 24))
        pixels[8:16, 8:16] += 15 * (label == "AD")
        Image.fromarray(pixels.astype(np.uint8)).save(folder / "pictures" / f"{row}.png")
    return frame.assign(picture=[f"pictures/{row}.png" for row in range(len(frame))])


def study_of(frame, folder, **changes):
    folder.mkdir(parents=True, exist_ok=True)
    frame.to_csv(folder / "cohort.csv", index=False)
    return {
        "name": "study",
        "cohort": str(folder / "cohort.csv"),
        "subject": "id",
        "label": {"column": "dx", "classes": ["CN", "AD"]},
        "inputs": {"clinical": {"kind": "table", "columns": ["marker", "noise", "sex"]}},
        "models": {"table": {"family": "logistic", "inputs": ["clinical"]}},
        "evaluation": {"test": {"folds": 3}, "inner_folds": 2},
    } | changes


def stored(arrays, folder):
    folder.mkdir(parents=True, exist_ok=True)
    for position, array in enumerate(arrays):
        np.save(folder / f"{position}.npy", np.asarray(array, dtype=np.float32))
    return Arrays([ArrayFile(folder / f"{position}.npy") for position in range(len(arrays))])


def classes(count=2):
    return Classes.named(range(count))


def auc(labels, probabilities):
    return classes(probabilities.shape[1]).score_of(labels, probabilities, subjects=np.arange(len(labels)))


def training_of(labels, **inputs):
    subjects = np.array([f"s{position}" for position in range(len(labels))], dtype=object)
    return Training(Visits(inputs), np.asarray(labels), subjects)


def table_of(numbers):
    return Columns([f"x{column}" for column in range(numbers.shape[1])], numbers)


def command(*arguments, status=0, **options):
    done = subprocess.run(
        [sys.executable, "-m", "alzray", *map(str, arguments)], capture_output=True, text=True, timeout=600, **options
    )
    assert done.returncode == status, done.stdout + done.stderr
    assert "Traceback" not in done.stderr
    return done.stdout + done.stderr


def as_if_installed(project, site):
    """Writes into `site` what pip would write of a project's name, version and entry points."""
    name, version = project["name"], project["version"]
    (info := site / f"{name.replace('-', '_')}-{version}.dist-info").mkdir()
    (info / "METADATA").write_text(f"Metadata-Version: 2.1\nName: {name}\nVersion: {version}\n")
    lines = []
    for group, entries in project["entry-points"].items():
        lines += [f"[{group}]", *(f"{entry} = {target}" for entry, target in entries.items())]
    (info / "entry_points.txt").write_text("\n".join(lines))


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as probe:
        return probe.getsockname()[1]


def wait_until(condition, seconds=120):
    deadline = time.monotonic() + seconds
    while not condition():
        assert time.monotonic() < deadline, "timed out"
        time.sleep(0.1)


def answers(url):
    try:
        return urllib.request.urlopen(url, timeout=5).status == 200
    except OSError:
        return False


def require_hub_model(name):
    from huggingface_hub import snapshot_download

    try:
        return snapshot_download(name, allow_patterns=["*config.json", "*.safetensors"])
    except OSError:
        pytest.skip(f"needs {name} from the Hugging Face hub")
