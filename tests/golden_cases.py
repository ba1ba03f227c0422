"""What each input kind and each family makes of fixed synthetic data.

After raising a `version`, record the new results with: python tests/golden_cases.py ["input text" ...]
With the argument `differences`, it prints how far this machine's results lie from the recorded ones.
"""

import json
import os
import sys
import tempfile
from functools import partial
from pathlib import Path

import numpy as np
import pytest

from alzray.inputs.catalogue import parse_input, with_sources
from alzray.inputs.contract import Raw
from alzray.inputs.kinds.recognised import CHAT
from alzray.inputs.probes import Examples, largest_difference
from alzray.models.catalogue import provenance
from alzray.tables.table import Table
from alzray.text.chat import chat_transcript
from families import CLASSIFIERS, NETWORKS, OTHER_TARGETS, TEST, cohort, fitted, relabelled
from helpers import require_hub_model

RECORDED = Path(__file__).parent / "golden" / "results.json"
# Processors round differently, and registration and training magnify that. docs/measurements.md has by how much.
TOLERANCE, TOLERANCE_OF_ITERATIONS, TOLERANCE_OF_WARPS = 1e-4, 5e-3, 2e-2
INPUTS = {
    "mri": {"kind": "mri", "column": "a", "spacing_mm": 4},
    "mri-warped": {"kind": "mri", "column": "a", "preset": "shallow_cnn", "spacing_mm": 4},
    "mri-version-1": {"kind": "mri", "column": "a", "spacing_mm": 4, "strip_version": 1},  # as commit 3f8dc7b gave it
    "hippocampus": {"kind": "hippocampus", "source": "mri"},
    "regions": {"kind": "regions", "source": "mri"},
    "grey_matter": {"kind": "grey_matter", "source": "mri", "regions": "regions", "spacing_mm": 6},
    "volume": {"kind": "volume", "column": "a", "spacing_mm": 5, "scaling": "zscore"},
    "grey-of-volume": {"kind": "grey_matter", "source": "volume"},
    "slices": {"kind": "slices", "source": "volume", "planes": "coronal"},
    "slices-by-size": {"kind": "slices", "source": "mri", "planes": "axial", "select": "pixel_count", "count": 5},
    "image": {"kind": "image", "column": "a", "side": 64},
    "sonified": {"kind": "sonified", "source": "image", "embedding": "bands"},
    "speech": {"kind": "speech", "column": "a"},
    "speech-version-1": {"kind": "speech", "column": "a", "as_version_1": True},
    "text": {"kind": "text", "column": "a"},
}
FAMILIES = [*CLASSIFIERS, "own_network:Small", "sklearn.discriminant_analysis:LinearDiscriminantAnalysis"]
SPECS = {name: parse_input(given, name) for name, given in INPUTS.items()}
EXAMPLES = Examples(SPECS)


def of_computed_input(name):
    """An input's results also change with its sources' code."""
    behind = [spec.provenance() for spec in with_sources(SPECS, [name]).values()]
    libraries = {library: release for maker in behind for library, release in maker.libraries.items()}
    return {
        "version": "/".join(maker.version for maker in behind),
        "libraries": libraries,
        "values": EXAMPLES.probe(name),
    }


def of_table():
    cells = [["1,5", "2.5", " >1700", "NA", "1 234,5", "-3e2"], ["Male", "male ", "F", "-", "0,50", "<65"]]
    table = Table.of_columns("t", ["number", "word"], cells, list("abcdef"), Path())
    spec = parse_input({"kind": "table", "columns": ["number", "word"], "categorical": ["word"]}, "table").typed(table)
    values = spec.values(table)
    letters = [float(ord(letter)) for letter in "|".join(values["word"])]
    return vars(spec.provenance()) | {"values": {"number": np.nan_to_num(values["number"]).tolist(), "word": letters}}


def of_recognised():
    """No synthetic sound is speech to Whisper, so this one case needs real data."""
    require_hub_model("openai/whisper-tiny")
    if not os.environ.get("ALZRAY_TEST_DATA"):
        pytest.skip("needs real data: set ALZRAY_TEST_DATA")
    given = {"kind": "recognised", "column": "a", "weights": "openai/whisper-tiny", "language": "en"}
    spec = parse_input(given, "recognised").with_weights()
    clip = Path(os.environ["ALZRAY_TEST_DATA"]) / "librispeech/test-other/1688/1688-142285-0002.flac"
    said = chat_transcript(spec.compute(Raw([clip])).facts[CHAT], "PAR", None)
    return vars(spec.provenance()) | {
        "values": {"words": [len(said.words)], "end": [said.utterances[-1].spans_s[0][1]]}
    }


def of_family(name, target=None):
    params = {}
    if name in NETWORKS:
        params = NETWORKS[name][1] | {"epochs": 1, "batch_size": 20, "precision": "float32"}
    if name == "transfer":
        require_hub_model("timm/mobilenetv2_100.ra_in1k")
    with tempfile.TemporaryDirectory() as folder:
        data = cohort(name, 3, Path(folder))
        model = fitted(name, relabelled(data, target) if target else data, params, target)
        values = model.predict(data.visits.take(TEST[:10]))
    title = "values" if target else "probabilities"
    return vars(provenance(model.recipe)) | {"values": {title: values.ravel().round(7).tolist()}}


CASES = {
    "input table": of_table,
    "input recognised": of_recognised,
    **{f"input {name}": partial(of_computed_input, name) for name in INPUTS},
    **{f"family {name}": partial(of_family, name) for name in FAMILIES},
    **{
        f"family {name} {target.kind}": partial(of_family, name, target)
        for name, target in OTHER_TARGETS
        if name == "cnn3d" or name not in NETWORKS  # networks differ only in the loss, which they share
    },
}


def difference_in(case, recorded, today):
    return largest_difference(recorded["values"], today["values"], EXAMPLES.outliers(case.removeprefix("input ")))


def has_changed(case, recorded, today):
    name = case.split()[1]
    iterates = name.startswith(("mri", "slices-by-size", "hippocampus", "grey", "mlp")) or name in NETWORKS
    difference = difference_in(case, recorded, today)
    if name in ("mri-warped", "regions", "grey_matter", "recognised"):  # one voxel with another label also counts
        return difference > TOLERANCE_OF_WARPS
    return difference > (TOLERANCE_OF_ITERATIONS if iterates else TOLERANCE)


def record(wanted):
    recorded = json.loads(RECORDED.read_text()) if RECORDED.exists() else {}
    results = {}
    for case, compute in CASES.items():
        if wanted and case not in wanted:
            results[case] = recorded[case]
            continue
        today, earlier = compute(), recorded.get(case)
        is_same_code = earlier and all(earlier[key] == today[key] for key in ("version", "libraries"))
        if is_same_code and has_changed(case, earlier, today):
            sys.exit(f"{case} gives another result under the same version. Raise its `version` first.")
        results[case] = earlier if is_same_code else today
    lines = [f"{json.dumps(case)}: {json.dumps(result)}" for case, result in results.items()]
    RECORDED.write_text("{\n" + ",\n".join(lines) + "\n}\n")


def print_differences():
    for case, recorded in json.loads(RECORDED.read_text()).items():
        print(f"{difference_in(case, recorded, CASES[case]()):.1e}  {case}")


if __name__ == "__main__":
    if sys.argv[1:] == ["differences"]:
        print_differences()
    else:
        record(sys.argv[1:])
