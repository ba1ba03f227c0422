"""Wall time of each kind of registered model through the command, the API and a server, on few and on many visits.

python benchmarks/registered.py [KIND...]
"""

from __future__ import annotations

import base64
import json
import os
import sys
import tempfile
import time
import urllib.request
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from real_data import data

import alzray
from alzray.basics.text import format_yaml
from processes import alzray_command, server

SERVER = "http://127.0.0.1:5078"
WITHOUT_NAMED_NUMBERS = ("sound", "network")
LABELS = {
    "classes": {"column": "group", "classes": [0, 1]},
    "number": {"kind": "number", "column": "score"},
    "event": {"kind": "time_to_event", "time": "years", "column": "group", "event": [1], "censored": [0]}
    | {"horizons": [1, 2]},
}


@dataclass(frozen=True)
class Case:
    study: dict[str, Any]
    training: pd.DataFrame
    new: pd.DataFrame  # its files are in the column `file`, if it has any


def of_table(label: str) -> Case:
    """Synthetic."""
    draw = np.random.default_rng(0)
    frame = pd.DataFrame(draw.normal(size=(10_300, 20)).round(3)).add_prefix("x")
    inputs = {"table": {"kind": "table", "columns": list(frame)}}
    frame["score"] = frame["x0"] + draw.normal(size=len(frame))
    frame["group"] = (frame["score"] > 0).astype(int)
    frame["years"] = draw.exponential(2, len(frame)).round(2) + 0.1
    family = {"classes": "random_forest", "number": "ridge", "event": "cox"}[label]
    models = {"model": {"family": family, "inputs": ["table"]}}
    return Case({"label": LABELS[label], "inputs": inputs, "models": models}, frame[:300], frame[300:])


def of_files(files: list[Path], trained_on: int, inputs: dict[str, Any], used: list[str], **model: Any) -> Case:
    """The labels mean nothing."""
    frame = pd.DataFrame({"file": list(map(str, files)), "group": np.arange(len(files)) % 2})
    models = {"model": {"family": "logistic", "inputs": used} | model}
    study = {"label": LABELS["classes"], "inputs": inputs, "models": models}
    return Case(study, frame[:trained_on], frame[trained_on:])


def of_words() -> Case:
    files = [data() / "stories" / file for file in pd.read_csv(data() / "stories/labels.csv")["transcript"]]
    inputs = {"story": {"kind": "text", "column": "file", "language": "pt"}}
    return of_files(files, 40, inputs, ["story", "story.measures"])


def of_recordings() -> Case:
    files = sorted((data() / "librispeech").rglob("*.flac"))
    return of_files(files, 40, {"voice": {"kind": "speech", "column": "file"}}, ["voice"])


def of_scans() -> Case:
    inputs = {
        "t1": {"kind": "mri", "column": "file", "spacing_mm": 4},
        "anatomy": {"kind": "regions", "source": "t1"},
        "grey": {"kind": "grey_matter", "source": "t1"},
    }
    files = [*sorted((data() / "ixi-2mm/t1").iterdir())[:8], *sorted((data() / "ixi-2mm-older/t1").iterdir())[:6]]
    return of_files(files, 8, inputs, ["anatomy", "grey"])


def of_recognised() -> Case:
    files = sorted((data() / "librispeech").rglob("*.flac"))[::4]
    inputs = {
        "voice": {"kind": "speech", "column": "file"},
        "said": {"kind": "text", "source": "voice", "language": "en", "recogniser": "openai/whisper-tiny"},
    }
    return of_files(files, 20, inputs, ["said.measures"])


def of_sound() -> Case:
    inputs = {
        "picture": {"kind": "image", "column": "file"},
        "sound": {"kind": "sonified", "source": "picture", "weights": str(data() / "yamnet/weights.safetensors")},
    }
    return of_files(sorted((data() / "oasis1-slices/coronal").iterdir()), 40, inputs, ["sound"])


def of_network() -> Case:
    files = [data() / "oasis1-slabs" / file for file in pd.read_csv(data() / "oasis1-slabs/labels.csv")["slab"]]
    inputs = {"slab": {"kind": "volume", "column": "file", "scaling": "zscore", "spacing_mm": 2}}
    return of_files(files, 40, inputs, ["slab"], family="cnn3d", params={"epochs": 2, "pooling": "none"})


CASES: dict[str, Callable[[], Case]] = {
    **{label: lambda label=label: of_table(label) for label in LABELS},
    "words": of_words,
    "recordings": of_recordings,
    "recognised": of_recognised,
    "sound": of_sound,
    "scans": of_scans,
    "network": of_network,
}


def seconds_of(work: Callable[[], object]) -> float:
    """With an empty cache, as for visits that were never seen."""
    with tempfile.TemporaryDirectory() as os.environ["ALZRAY_CACHE"]:
        started = time.perf_counter()
        work()
        return time.perf_counter() - started


def ask_the_server(visits: pd.DataFrame) -> None:
    def content(file: str) -> str:
        return f"data:{''.join(Path(file).suffixes)};base64,{base64.b64encode(Path(file).read_bytes()).decode()}"

    if "file" in visits:
        visits = visits.assign(file=visits["file"].map(content))
    request = urllib.request.Request(f"{SERVER}/invocations", visits.to_csv(index=False).encode())
    request.add_header("Content-Type", "text/csv")
    problems = [row["problem"] for row in json.load(urllib.request.urlopen(request))["predictions"] if row["problem"]]
    if problems:
        raise SystemExit(problems[0])


def measure(name: str, case: Case, folder: Path) -> dict[str, float]:
    folder.mkdir()
    training, new = (frame.rename_axis("id").reset_index() for frame in (case.training, case.new))
    for title, frame in {"training": training, "one": new[:1], "many": new}.items():
        frame.to_csv(folder / f"{title}.csv", index=False)
    study = case.study | {"name": name, "cohort": "training.csv", "subject": "id", "distinct_people": True}
    study["evaluation"] = {"test": {"folds": 2}, "inner_folds": 2}
    (folder / "study.yaml").write_text(format_yaml(study))
    uri, exported = f"models:/{name}/1", folder / "exported"

    def command(*arguments: object) -> float:
        return seconds_of(lambda: alzray_command(*arguments))

    seconds = {
        "run": command("run", folder / "study.yaml", "--out", folder / "study"),
        "export": command("export", uri, "--out", exported, "--with-training-rows"),
        "predict one": command("predict", uri, folder / "one.csv", "--out", folder / "predicted-one.csv"),
        "predict many": command("predict", uri, folder / "many.csv", "--out", folder / "predicted-many.csv"),
        "evaluate many": command("evaluate", uri, folder / "many.csv", "--out", folder / "evaluated"),
    }
    if name not in WITHOUT_NAMED_NUMBERS:
        seconds["features many"] = command(
            "features", folder / "study.yaml", "--set", "cohort=many.csv", "--out", folder / "features.csv"
        )
    model = alzray.load_model(uri)
    serve = ["mlflow", "models", "serve", "-m", str(exported), "--env-manager", "local", "--port", "5078"]
    with server(serve, f"{SERVER}/ping"):
        for way, predict in {"API": model.predict, "served": ask_the_server}.items():
            predict(training[:1])  # it loads the weights
            seconds[f"{way} one"] = seconds_of(lambda predict=predict: predict(new[:1]))
            seconds[f"{way} many"] = seconds_of(lambda predict=predict: predict(new))
    return {"many": len(new)} | seconds


def main(kinds: list[str]) -> None:
    with tempfile.TemporaryDirectory() as os.environ["ALZRAY_HOME"]:
        for kind in kinds:
            seconds = measure(kind, CASES[kind](), Path(os.environ["ALZRAY_HOME"]) / kind)
            print(kind, {title: float(f"{value:.3g}") for title, value in seconds.items()}, flush=True)


if __name__ == "__main__":
    main(sys.argv[1:] or list(CASES))
