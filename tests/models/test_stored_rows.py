"""A model that does not say that it holds training rows has no trace of any single one."""

import io
import zipfile

import numpy as np
import pytest

from alzray.models.catalogue import load_model, save_model
from families import TRAIN, cohort, fitted


def arrays_in(file):
    with zipfile.ZipFile(file) as archive:
        return [np.load(io.BytesIO(archive.read(name))) for name in archive.namelist() if name.endswith(".npy")]


@pytest.mark.parametrize("name", ["random_forest", "extra_trees", "voting"])
def test_no_stored_array_has_an_entry_for_each_row(name, tmp_path):
    save_model(fitted(name, cohort(name, 2, tmp_path)), tmp_path / "model")
    shapes = {array.shape for array in arrays_in(tmp_path / "model/estimator.skops")}
    assert shapes and (len(TRAIN),) not in shapes


def test_lightgbm_stores_no_range_of_a_column(tmp_path):
    data = cohort("lightgbm", 2, tmp_path)
    model = fitted("lightgbm", data)
    save_model(model, tmp_path / "model")
    (ranges,) = (
        line for line in (tmp_path / "model/booster.txt").read_text().splitlines() if line.startswith("feature_infos")
    )
    assert not any(map(str.isdigit, ranges))
    np.testing.assert_array_equal(load_model(tmp_path / "model").predict(data.visits), model.predict(data.visits))
