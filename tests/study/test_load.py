from pathlib import Path

import pytest

import alzray
from alzray.basics.errors import InputError
from alzray.basics.text import format_yaml, parse_yaml
from alzray.models.catalogue import built_in_families
from alzray.search.spaces import load_space
from alzray.study.load import load_tasks
from helpers import classes, command, people, study_of

JOBS = Path(__file__).parents[2] / "jobs"


@pytest.mark.parametrize(
    ("overrides", "messages"),
    [
        (
            {"modles": 1, "inputs.clinical.colums": []},
            ["modles: unknown key. Did you mean 'models'", "Did you mean 'columns'"],
        ),
        ({"inputs.clinical.kind": "tabel"}, ["Did you mean 'table'"]),
        ({"models.table.inputs": ["clinic"]}, ["there is no input 'clinic'"]),
        (
            {"models.table.family": "logistc", "label.column": "diagnosis"},
            ["Did you mean 'logistic'", "no column 'diagnosis'"],
        ),
        ({"models.table.params": {"C": -1}}, ["models.table.params: The 'C' parameter"]),
        ({"models.table.params": {"c_": 1}}, ["models.table.params.c_: unknown key"]),
        ({"models.table.family": "cnn3d"}, ["cnn3d takes one input that gives a volume"]),
        ({"evaluation.test.folds": 40}, ["class 'CN' has 30 subjects, too few for 40 test folds"]),
        ({"evaluation.inner_folds": 25}, ["too few for 25 inner folds"]),
        ({"evaluation.test": {"folds": 3, "fraction": 0.2}}, ["exactly one of"]),
        ({"models.a": {"family": "stack", "members": ["a", "table"]}}, ["a stack contains itself"]),
        (
            {"label.classes": {"CN": ["CN"], "AD": ["Dementia"]}},
            ["label.classes.AD: no row is left in it. dx has: AD, CN"],
        ),
        ({"cohort": "${NOT_SET_ANYWHERE}/c.csv"}, ["NOT_SET_ANYWHERE is not set"]),
    ],
)
def test_mistakes_are_named_with_their_remedy(tmp_path, overrides, messages):
    with pytest.raises(InputError) as raised:
        alzray.check(study_of(people(), tmp_path), overrides)
    assert all(message in str(raised.value) for message in messages), raised.value


def test_the_command_counts_fits_and_exits_2_on_a_mistake(tmp_path):
    (tmp_path / "s.yaml").write_text(format_yaml(study_of(people(), tmp_path, cohort="cohort.csv")), encoding="utf-16")
    assert "Up to 44 fits" in command("check", tmp_path / "s.yaml", "--set", "models.table.trials=5")
    assert "unknown key" in command("run", tmp_path / "s.yaml", "--out", tmp_path / "out", "--set", "seeed=1", status=2)
    assert not (tmp_path / "out").exists()


def test_yaml_is_read_without_its_traps():
    assert parse_yaml("{rate: 1e-4, class: no}", "f") == {"rate": 1e-4, "class": "no"}
    bomb = "a0: &a0 [x, x]\n" + "".join(f"a{n}: &a{n} [*a{n - 1}, *a{n - 1}]\n" for n in range(1, 40))
    for text, message in (
        ("a: 1\na: 2", "line 2.*duplicate key"),
        (bomb, "expands to more than"),
        ("[" * 5000, "nested too deeply"),
    ):
        with pytest.raises(InputError, match=message):
            parse_yaml(text, "f")


def test_a_grid_repeats_only_what_differs_and_splits_tasks(tmp_path):
    given = study_of(
        people(),
        tmp_path,
        inputs={"picture": {"kind": "image", "column": "a"}, "sound": {"kind": "sonified", "source": "picture"}},
        models={
            "eye": {"family": "logistic", "inputs": ["picture"]},
            "ear": {"family": "logistic", "inputs": ["sound"]},
            "both": {"family": "stack", "members": ["eye", "ear"]},
        },
        grid={
            "task": {"early": {"label.classes": ["CN", "MCI"]}, "late": {"label.classes": ["MCI", "AD"]}},
            "inputs.picture.column": ["a", "b"],
            "inputs.sound.order": ["hilbert", "raster"],
        },
    )
    tasks = {task.name: task.study for task in load_tasks(given)}
    late = tasks["late"]
    assert list(tasks) == ["early", "late"] and late.name == "study-late" and list(late.label.classes) == ["MCI", "AD"]
    assert late.models["eye"].members == ("eye@a", "eye@b") and len(late.models["ear"].members) == 4
    assert late.models["both@b,raster"].members == ("eye@b", "ear@b,raster")
    assert late.inputs["sound@b,raster"].source == "picture@b" and late.inputs["sound@b,raster"].order == "raster"
    assert load_tasks(late.as_dict())[0].study == late


@pytest.mark.parametrize("name", built_in_families())
def test_every_family_has_a_space_that_it_accepts(name):
    assert load_space(name, {}, None, name, classes()).ranges[name]


@pytest.mark.parametrize(
    "job", sorted(set(JOBS.glob("*.yaml")) - {JOBS / "runtime-env.yaml"}), ids=lambda path: path.stem
)
def test_every_job_file_is_sound_apart_from_its_data(job, monkeypatch, tmp_path):
    monkeypatch.setattr("alzray.audio.yamnet_weights.yamnet_weights", lambda source: tmp_path)  # no download
    monkeypatch.setattr("alzray.inputs.kinds.text.TextInput.with_weights", lambda self: self)
    for name in ("DATA", "COHORT", "OASIS", "DEMO", "YAMNET"):
        monkeypatch.setenv(name, str(tmp_path / name))
    with pytest.raises(InputError) as raised:
        alzray.check(job)
    assert all(str(tmp_path) in problem for problem in raised.value.problems), raised.value
