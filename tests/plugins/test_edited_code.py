"""A user's own family, edited between two studies in one process, or during one."""

import importlib
import sys
import time

import numpy as np
import pytest

from alzray.basics.errors import PassingError
from alzray.models.catalogue import family
from alzray.models.contract import Recipe
from alzray.models.fits import FoldCache
from alzray.models.own_code import located
from alzray.models.own_sources import copy_code
from alzray.search.records import Records
from alzray.search.trials import Trial
from alzray.store.place import Place
from helpers import as_if_installed, classes, table_of, training_of

DATA = training_of(np.arange(20) % 2, x=table_of(np.arange(20.0)[:, None]))
ESTIMATOR = """
import numpy as np
from sklearn.dummy import DummyClassifier
from edited_share import SHARE

class Constant(DummyClassifier):
    def predict_proba(self, matrix):
        return np.tile([1 - SHARE, SHARE], (len(matrix), 1))
"""


def write_share(folder, share):
    """Give each another length, since Python tells an edit within a second by the file's size."""
    (folder / "edited_share.py").write_text(f"SHARE = {share}")


@pytest.fixture(params=["beside the study", "also imported", "on the path"])
def recipe(request, tmp_path, monkeypatch):
    (tmp_path / "edited_family.py").write_text(ESTIMATOR)
    write_share(tmp_path, 0.5)
    if request.param != "beside the study":
        monkeypatch.syspath_prepend(tmp_path)
        importlib.import_module("edited_family")
    name = located("edited_family:Constant", None if request.param == "on the path" else tmp_path)
    yield Recipe(name, {}, ("x",), classes())
    for module in ("edited_family", "edited_share"):
        sys.modules.pop(module, None)
    (tmp_path / "edited_family.py").unlink()  # so that the next test imports its own


def fit_in(records, recipe):
    return records.fit("fit", recipe, np.arange(16), np.arange(16, 20))


def test_an_edit_of_a_helper_between_studies_gives_the_new_model_under_a_new_key(recipe, tmp_path):
    before = fit_in(Records(Place(tmp_path), DATA), recipe)
    np.testing.assert_allclose(FoldCache(DATA).values_of(before)[:, 1], 0.5)
    write_share(tmp_path, 0.25)
    after = fit_in(Records(Place(tmp_path), DATA), recipe)
    np.testing.assert_allclose(FoldCache(DATA).values_of(after)[:, 1], 0.25)
    assert after.key != before.key


def test_an_edit_during_a_study_stops_it_and_leaves_no_record(recipe, tmp_path):
    records = Records(Place(tmp_path), DATA)
    earlier = fit_in(records, recipe)
    write_share(tmp_path, 0.25)
    for fit in (earlier, fit_in(records, recipe)):
        trial = Trial("m", "0", 0, [fit], [], "key")
        with pytest.raises(PassingError, match="edited while the study ran"):
            trial.run(DATA, FoldCache(DATA).values_of)
        assert not trial.is_done
    write_share(tmp_path, 0.5)
    np.testing.assert_allclose(FoldCache(DATA).values_of(earlier)[:, 1], 0.5)


def test_code_that_cannot_be_imported_for_a_while_leaves_no_record(recipe, tmp_path):
    fit = fit_in(Records(Place(tmp_path), DATA), recipe)
    write_share(tmp_path, "(")
    trial = Trial("m", "0", 0, [fit], [], "key")
    with pytest.raises(PassingError, match="cannot be imported"):
        trial.run(DATA, FoldCache(DATA).values_of)
    assert not trial.is_done


def test_a_package_is_carried_without_its_data(tmp_path):
    for name in ("lab/__init__.py", "lab/nets/small.py", "lab/data/cohort.csv", "lab/look.ipynb"):
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).touch()
    carried = copy_code(tmp_path / "lab", tmp_path / "model")
    assert {file.name for file in carried.rglob("*") if file.is_file()} == {"__init__.py", "small.py"}


def write_files(folder, files):
    for name, text in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text(text)


def share_of(name):
    return family(name).imported.found().predict_proba([[0]])[0, 1]


@pytest.fixture
def forgotten_afterwards():
    before = set(sys.modules)
    yield
    for module in set(sys.modules) - before:
        if module.startswith("edited_"):
            del sys.modules[module]


@pytest.mark.parametrize("is_beside", [True, False])
@pytest.mark.parametrize(
    ("module", "helper"),
    [
        ("edited_a", "edited_bare/share"),  # folders without __init__.py
        ("edited_bare_too/b", "edited_share"),
        ("edited_package/__init__", "edited_share"),
    ],
)
def test_every_helper_is_watched_and_carried(tmp_path, monkeypatch, forgotten_afterwards, module, helper, is_beside):
    code, carried = tmp_path / "code", tmp_path / "carried"
    text = ESTIMATOR.replace("edited_share", helper.replace("/", "."))
    write_files(code, {f"{module}.py": text, f"{helper}.py": "SHARE = 0.5", "unrelated.py": ""})
    path = f"{module.removesuffix('/__init__').replace('/', '.')}:Constant"
    if not is_beside:
        monkeypatch.syspath_prepend(code)
    name = located(path, code if is_beside else None)
    before = family(name).outside_fingerprint({})
    sources = [copy_code(source, carried) for source in family(name).outside_code()]
    assert len(sources) == 2 and "numpy" in family(name).libraries_for({})

    write_files(code, {f"{helper}.py": "SHARE = 0.25"})
    assert share_of(name) == 0.25 and family(name).outside_fingerprint({}) != before
    assert share_of(located(path, carried)) == 0.5


def test_a_package_that_was_imported_and_then_edited_is_read_anew(tmp_path, monkeypatch, forgotten_afterwards):
    write_files(tmp_path, {"edited_lab/__init__.py": ESTIMATOR, "edited_share.py": "SHARE = 0.5"})
    monkeypatch.syspath_prepend(tmp_path)
    importlib.import_module("edited_lab")
    write_share(tmp_path, 0.25)
    assert share_of("edited_lab:Constant") == 0.25


def test_a_model_runs_the_code_that_it_carries_after_its_package_is_upgraded(
    tmp_path, monkeypatch, forgotten_afterwards
):
    site, carried = tmp_path / "site", tmp_path / "carried"
    for folder, share in ((site, 0.25), (carried, 0.5)):
        text = ESTIMATOR.replace("from edited_share import SHARE", f"SHARE = {share}")
        write_files(folder, {"edited_upgraded/__init__.py": text})
    as_if_installed({"name": "edited-upgraded", "version": "2", "entry-points": {}}, site)
    monkeypatch.syspath_prepend(site)
    assert share_of("edited_upgraded:Constant") == 0.25
    assert share_of(located("edited_upgraded:Constant", carried)) == 0.5


def test_an_unedited_package_is_imported_once_and_its_checkout_and_script_are_not_carried(
    tmp_path, monkeypatch, forgotten_afterwards
):
    text = ESTIMATOR + "Other = Constant\nif __name__ == '__main__':\n    import edited_paths"
    source = tmp_path / "edited_once/src"
    write_files(source, {"edited_once/__init__.py": text, "edited_share.py": "SHARE = 0.5", "edited_paths.py": ""})
    monkeypatch.setattr("psutil.Process.create_time", lambda process: time.time())  # after the files were written
    monkeypatch.syspath_prepend(source)
    first, second = (family(located(f"edited_once:{name}", tmp_path)) for name in ("Constant", "Other"))
    assert first.imported.found is second.imported.found
    assert first.outside_code() == [source / "edited_once", source / "edited_share.py"]
