"""Patterns, joined tables and change between visits."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

import alzray
from alzray.inputs.history import change_per_year
from helpers import people, study_of

CHANGE = {"inputs.clinical.change": ["marker"], "inputs.clinical.years": "year"}


def visits():
    frame = people(30, visits=3)
    return frame.assign(year=np.tile([0, 1.5, 4], 30))


@given(st.integers(0, 9999))
def test_neither_a_later_visit_nor_another_person_nor_the_order_alters_a_visits_change(seed):
    rng = np.random.default_rng(seed)
    subjects, years = rng.choice(["a", "b", "c"], 20).astype(object), rng.integers(0, 6, 20).astype(float)
    values = np.where(rng.random((20, 2)) < 0.2, np.nan, rng.normal(size=(20, 2)))
    slopes = change_per_year(values, years, subjects)
    for visit in range(20):
        is_seen = (subjects == subjects[visit]) & (years < years[visit])
        is_seen[visit] = True
        altered = np.where(is_seen[:, None], values, 50.0)
        np.testing.assert_array_equal(change_per_year(altered, years, subjects)[visit], slopes[visit])
        own = is_seen & np.isfinite(values[:, 0])
        expected = np.polyfit(years[own], values[own, 0], 1)[0] if len(set(years[own])) > 1 else np.nan
        np.testing.assert_allclose(slopes[visit, 0], expected, atol=1e-9)
    order = rng.permutation(20)
    np.testing.assert_allclose(change_per_year(values[order], years[order], subjects[order]), slopes[order], atol=1e-9)


@pytest.mark.parametrize("saved_as", ["plain", "decimal comma", "dates"])
def test_change_reads_earlier_visits_that_the_study_leaves_out(saved_as, tmp_path):
    frame = visits()
    frame.loc[frame["year"] == 0, "dx"] = ""
    expected = (frame["marker"].diff() / 1.5)[frame["year"] == 1.5]
    study = study_of(frame, tmp_path)
    if saved_as == "dates":
        days = pd.to_timedelta((frame["year"] * 365.25).round(), unit="D")
        frame.assign(year=(pd.Timestamp("2011-03-20") + days).dt.strftime("%d.%m.%Y")).to_csv(
            study["cohort"], index=False
        )
    elif saved_as == "decimal comma":
        frame.to_csv(study["cohort"], index=False, sep=";", decimal=",")
    found = alzray.features(study, CHANGE).set_index("row")["clinical.marker per year"]
    np.testing.assert_allclose(found[expected.index], expected, rtol=1e-3, atol=1e-8)


def test_change_true_takes_each_number_that_was_measured_again(tmp_path):
    frame = visits().assign(once=lambda own: own["noise"].where(own["year"] == 0))
    changes = {"inputs.clinical.columns": ["marker", "sex", "once", "year"], "inputs.clinical.change": True}
    table = alzray.features(study_of(frame, tmp_path), CHANGE | changes)
    assert list(table.filter(like="per year")) == ["clinical.marker per year"]


def test_a_code_in_a_visit_that_is_left_out_is_still_refused(tmp_path):
    frame = visits()
    frame.loc[0, ["dx", "marker"]] = ["", 999]
    with pytest.raises(alzray.InputError, match="column 'marker' has 999"):
        alzray.check(study_of(frame, tmp_path), CHANGE)


@pytest.fixture
def joined(tmp_path):
    frame = people(30, visits=1)
    other = pd.DataFrame({"Scan ID": frame["id"].str.upper(), "age": 1.5, "Left[a]": frame.index / 8 + 2})
    other = other.assign(**{"left b": np.sin(frame.index), "right b": np.cos(frame.index)})[::-1][2:]
    other.to_csv(tmp_path / "measures.tsv", sep="\t", decimal=",", index=False)
    join = {"extra": {"table": str(tmp_path / "measures.tsv"), "by": {"id": "scan id"}}}
    return frame, other, study_of(frame, tmp_path, join=join)


def test_a_joined_table_is_matched_by_its_key_however_it_was_saved(joined):
    frame, _, study = joined
    changes = {"inputs.clinical.columns": ["LEFT[*", "*b", "age", "extra.age"], "inputs.clinical.exclude": ["right*"]}
    table = alzray.features(study, changes).filter(like="clinical.")
    assert list(table) == ["clinical.Left[a]", "clinical.left b", "clinical.age", "clinical.extra.age"]
    np.testing.assert_allclose(table["clinical.Left[a]"], [*(np.arange(28) / 8 + 2), np.nan, np.nan])
    assert (table["clinical.age"] == frame["age"]).all() and table["clinical.extra.age"][0] == 1.5
    assert alzray.check(study)[0].cohort.notes == ["28 of 30 rows are in the joined table extra"]


def test_a_pattern_never_takes_the_label_or_the_id(tmp_path):
    (plan,) = alzray.check(
        study_of(people(), tmp_path), {"inputs.clinical.columns": "*", "inputs.clinical.categorical": "s*"}
    )
    assert plan.inputs["clinical"].columns == ("age", "sex", "site", "marker", "noise")
    assert plan.inputs["clinical"].categorical == ("sex", "site")


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"inputs.clinical.columns": ["lft*"]}, "inputs.clinical.columns: no column matches 'lft"),
        ({"inputs.clinical.columns": ["*b"], "inputs.clinical.exclude": ["rigth b"]}, "Did you mean 'right b'"),
        ({"join.extra.by": "id"}, "join.extra.by: .*measures.tsv has no column 'id'"),
        ({"join.extra.by": {"sex": "scan id"}}, "no row of .* has a key that the cohort has"),
        ({"join.extra.by": {"twin": "age"}}, "line 2 and .*line 3 have the same age"),
        ({"inputs.clinical.change": True}, "`change` and `years` go together"),
        ({"inputs.clinical.change": True, "inputs.clinical.years": "age"}, "no visit of the study has an earlier one"),
        ({"covariates": {"agee": "age"}}, "Did you mean 'age'"),
        ({"reference": "tabel"}, "Did you mean 'table'"),
        ({"evaluation": {"repeats": 2}}, "`repeats` needs"),
    ],
)
def test_mistakes_are_refused(changes, message, joined):
    frame, _, study = joined
    frame.assign(twin=1.5).to_csv(study["cohort"], index=False)
    with pytest.raises(alzray.InputError, match=message):
        alzray.check(study, changes)
