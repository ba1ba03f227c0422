import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

import alzray
from alzray.basics.errors import InputError
from alzray.tables.codes import far_codes
from helpers import people, study_of


def found_in(values):
    return far_codes(np.array(values, dtype=float), np.zeros(len(values), dtype=bool))


@pytest.mark.parametrize(
    ("values", "codes"),
    [
        ([0.7, 0.75, 0.82, -4, -1], [-4, -1]),
        ([4, 17, 30, -4, 88, 95, 98], [-4, 88, 95, 98]),
        ([60, 75, 88, 94, 95, 99, 999], [999]),
        ([1, 2, 3, 4, 5, 9], [9]),
        ([0, 1, 2, -4], [-4]),
        ([1, 2, -1], [-1]),
        ([1106, 2004, 9999], [9999]),
        ([*np.linspace(0.65, 0.83, 200), -4, -818, 9, 9.999, 0], [-4, 0, 9, 9.999]),
        ([*range(15, 31)] * 10 + [88, 290], [88]),
        ([0, 0.5, 1, 2, 9], [9]),
        ([1106, 2004, -9998, 8888.88], [-9998, 8888.88]),
        ([0, 5, 6, 6.5], []),
        ([-1, 1], []),
        ([-1, 0, 1, 2], []),
        ([-3.2, -4, 0.5, 2.1], []),
        (range(1, 10), []),
        (range(-9, 10), []),
        ([24, 27, 30, 9], []),
        ([95, 96, 97], []),
        ([210, 999, 1700], []),
    ],
)
def test_a_usual_code_counts_only_where_it_stands_apart(values, codes):
    assert found_in(values) == codes


@given(seed=st.integers(0, 999), mean=st.integers(-20, 120), spread=st.integers(1, 30))
def test_whole_numbers_that_happen_to_be_codes_are_left_alone(seed, mean, spread):
    assert set(found_in(np.random.default_rng(seed).normal(mean, spread, 200).round())) <= set(range(-9, 0))


def test_codes_are_refused_until_they_are_declared_missing_or_real(tmp_path):
    frame = people()
    frame.loc[[3, 8], "marker"] = -999
    study = study_of(frame, tmp_path)
    with pytest.raises(InputError, match=r"line 5: column 'marker' has -999 in 2 cells.*missing: {marker: \[-999\]}"):
        alzray.check(study)
    for declared in ({"missing": [-999]}, {"missing": {"MARKER": ["-999.0"]}}):
        numbers = alzray.check(study | declared)[0].cohort.table.numbers("marker")
        assert list(np.flatnonzero(np.isnan(numbers))) == [3, 8]
    assert alzray.check(study | {"real": {"marker": [-999]}})[0].cohort.table.numbers("marker")[3] == -999
    with pytest.raises(InputError, match="missing: there is no column 'markers'"):
        alzray.check(study | {"missing": {"markers": [-999]}})


def test_a_code_in_the_label_is_no_severe_rating_and_a_word_can_be_a_code(tmp_path):
    frame = people(visits=1).assign(cdr=[0, 0.5, 0, 1] * 15).astype({"noise": object})
    frame.loc[0, "cdr"], frame.loc[1, "noise"] = 99, "refused"
    study = study_of(frame, tmp_path, label={"column": "cdr", "classes": {"CN": [0], "ill": {"min": 0.5}}})
    with pytest.raises(InputError, match="column 'cdr' has 99"):
        alzray.check(study | {"missing": ["Refused"]})
    cohort = alzray.check(study | {"missing": [99, "Refused"]})[0].cohort
    assert [(e.row, e.reason) for e in cohort.excluded] == [(0, "cdr is empty")]


def test_one_list_for_all_columns_does_not_wipe_out_a_real_age(tmp_path):
    study = study_of(people(), tmp_path, covariates={"age": "age"}, missing=[72])
    for age in (72, int(people()["age"].max())):
        with pytest.raises(InputError, match=f"{age} lies among the other values of column 'age'"):
            alzray.check(study | {"missing": [age]})


def test_naccs_codes_give_the_table_with_blanks(data, tmp_path):
    def checked(name, **more):
        columns = ["sex", "Age", "MMSE", "eTIV", "nWBV"]
        study = study_of(pd.DataFrame(), tmp_path, cohort=str(data / "awkward/tables" / name), **more)
        study["label"] = {"column": "CDR", "classes": {"CN": [0], "impaired": {"min": 0.5}}}
        study["inputs"]["clinical"]["columns"] = columns
        return alzray.check(study)[0].data_fingerprint()

    with pytest.raises(InputError, match=r"'Age' has 999(.|\n)*'MMSE' has -4, 88, 95, 96, 97, 98"):
        checked("nacc_codes.csv")
    codes = {"MMSE": [-4, 88, 95, 96, 97, 98], "Age": [999]}
    assert checked("nacc_codes.csv", missing=codes) == checked("nacc_blank.csv")
