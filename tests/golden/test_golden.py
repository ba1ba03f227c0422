"""A result may change only together with its version, since caches, records and stored models go by that."""

import json

import pytest

from alzray.inputs.catalogue import KINDS
from alzray.inputs.probes import probes_agree
from alzray.models.catalogue import family
from alzray.models.families.logistic import Logistic
from families import CLASSIFIERS, NETWORKS, OTHER_TARGETS
from golden_cases import CASES, EXAMPLES, RECORDED, SPECS, has_changed

RESULTS = json.loads(RECORDED.read_text())
HOW = "run python tests/golden_cases.py"


def test_every_kind_and_family_has_a_version_of_its_own_and_a_case():
    makers = {f"input {name}": kind for name, kind in KINDS.items()}
    makers |= {f"family {name}": family(name) for name in CLASSIFIERS}
    makers |= {f"family {name} {own.kind}": family(name, own) for name, own in OTHER_TARGETS if name not in NETWORKS}
    assert [case for case, maker in makers.items() if "version" not in vars(maker) or case not in RESULTS] == []


@pytest.mark.parametrize("case", CASES)
def test_the_result_is_that_of_its_version(case):
    recorded, today = RESULTS[case], CASES[case]()
    assert today["version"] == recorded["version"], f"the version is new, so {HOW}"
    if has_changed(case, recorded, today) and today["libraries"] != recorded["libraries"]:
        pytest.skip(f"{case} changed with {today['libraries']}, which records are also named by; {HOW}")
    assert not has_changed(case, recorded, today), f"raise the `version` of the class that changed, and {HOW}"


def test_a_model_of_version_1_gets_the_scans_of_version_1():
    assert SPECS["mri"].as_of("1") == SPECS["mri-version-1"]
    today, then = (RESULTS[f"input {name}"]["values"] for name in ("mri", "mri-version-1"))
    assert not probes_agree(today, then, EXAMPLES.outliers("mri"))


def test_a_model_of_version_1_gets_the_speech_of_version_1():
    assert SPECS["speech"].as_of("1") == SPECS["speech-version-1"]


def test_a_small_change_is_noticed(monkeypatch):
    monkeypatch.setitem(Logistic.defaults, "C", 0.101)
    assert has_changed("family logistic", RESULTS["family logistic"], CASES["family logistic"]())


@pytest.mark.parametrize(("name", "passed_over"), [("mri", 5), ("grey_matter", 5), ("volume", 0), ("sonified", 0)])
def test_only_at_a_masks_edge_may_a_few_numbers_change(name, passed_over):
    stored = RESULTS[f"input {name}"]["values"]

    def agrees_with_changed(count):
        changed = [number + max(stored["main"]) * (at < count) for at, number in enumerate(stored["main"])]
        return probes_agree(stored, stored | {"main": changed}, EXAMPLES.outliers(name))

    assert agrees_with_changed(passed_over) and not agrees_with_changed(passed_over + 1)
