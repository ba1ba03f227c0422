"""Tables that could pass for clean ones, and give other numbers or other people."""

import numpy as np
import openpyxl
import pandas as pd
import pytest

import alzray
from alzray import InputError
from alzray.cohort.joining import read_rows
from alzray.cohort.lookup import with_joined
from alzray.cohort.spec import Join
from alzray.study.load import load_tasks
from alzray.tables.codes import far_codes
from alzray.tables.conditions import Condition, meets
from alzray.tables.dates import read_times
from alzray.tables.reading import read_table
from alzray.tables.table import Table
from helpers import people, study_of


def column_of(tmp_path, text):
    (tmp_path / "t.csv").write_text(text)
    return read_table(tmp_path / "t.csv", ["id", "value"]).numbers("value").tolist()


def visits(times):
    frame = people(visits=len(times))
    return frame.assign(when=np.tile(times, len(frame) // len(times)))


def with_change(frame, tmp_path):
    table = {"kind": "table", "columns": ["marker"], "change": ["marker"], "years": "when"}
    return study_of(frame, tmp_path, inputs={"clinical": table})


@pytest.mark.parametrize(("negative", "codes"), [([-1, -4], [-4, -1]), ([-1], [-1]), ([-1, -2, -3, -4], [])])
def test_minus_one_beside_a_scale_from_zero_hides_no_code(negative, codes):
    values = np.array([*range(31), *negative], dtype=float)
    assert far_codes(values, np.zeros(len(values), dtype=bool)) == codes


@pytest.mark.parametrize("name", ["t.dta", "t.parquet"])
def test_single_precision_gives_the_numbers_that_were_typed(tmp_path, name):
    frame = pd.DataFrame({"value": np.array([888.8, 26.1, np.nan], dtype=np.float32)})
    frame.to_stata(tmp_path / "t.dta")
    frame.to_parquet(tmp_path / "t.parquet")
    np.testing.assert_array_equal(read_table(tmp_path / name, []).numbers("value"), [888.8, 26.1, np.nan])


def test_points_between_thousands(tmp_path):
    assert column_of(tmp_path, "id;value\na;1.082.653\nb;896.481\n") == [1_082_653, 896_481]
    assert column_of(tmp_path, "id;value\n123.456.789;1.306\n223.456.789;1.102\n") == [1.306, 1.102]
    with pytest.raises(InputError, match=r"'1\.254' in column 'value' could have a decimal mark or"):
        column_of(tmp_path, "id;value;cdr;version\na;1.254;0,5;7.1\nb;796;0;7.1\n")
    assert column_of(tmp_path, 'id,value,cdr,drugs\na,1.100,0.5,"1,2"\nb,1.107,0,3\n') == [1.1, 1.107]
    many_commas = "".join(f"p{row};1.254;{row},5;7.1\n" for row in range(20))
    assert set(column_of(tmp_path, f"id;value;score;version\n{many_commas}")) == {1254}


def test_one_list_of_drugs_does_not_turn_points_into_thousands(tmp_path):
    rows = "".join(f"p{row},1.1{row:02},3\n" for row in range(10))
    assert column_of(tmp_path, f'id,value,drugs\n{rows}q,1.250,"1,2"\n')[-2:] == [1.109, 1.25]
    with pytest.raises(InputError, match="could have a decimal mark or"):
        column_of(tmp_path, f'id,value,drugs\n{rows}q,796,"1,2"\n')


def test_a_column_keeps_its_meaning_in_any_company(tmp_path):
    assert column_of(tmp_path, "id\tvalue\tAPOE\na\t2.281\t3,4\n") == [2.281]
    typed = pd.DataFrame({"id": ["a", "b"], "value": ["1.344", "796"], "share": ["0,55", "12,5"]})
    typed.to_excel(tmp_path / "t.xlsx", index=False)
    assert read_table(tmp_path / "t.xlsx", ["value"]).numbers("value").tolist() == [1344, 796]

    frame = people().assign(share="0,55", value=lambda frame: 1.001 + frame.index % 40 / 100).round(3)
    frame.to_parquet(tmp_path / "whole.parquet")
    frame[["id", "value"]].drop_duplicates("id").to_csv(tmp_path / "more.csv", index=False)
    study = study_of(frame.drop(columns="value"), tmp_path, inputs={"clinical": {"kind": "table", "columns": "value"}})
    both = dict.fromkeys(["first", "second"], str(tmp_path / "whole.parquet"))
    for changes in ({"join": {"more": {"table": str(tmp_path / "more.csv"), "by": ["id"]}}}, {"cohort": both}):
        assert read_rows(load_tasks(study | changes)[0].study, ["id", "value"]).table.numbers("value").max() < 2


def test_one_row_is_read_as_it_is_among_many(tmp_path):
    assert column_of(tmp_path, 'id,value,APOE\na,1.281,"3,4"\n') == [1.281]
    request = pd.DataFrame({"value": [1.281], "scanner": ["1,5"], "CDR": ["0,5"]})
    request.to_excel(tmp_path / "t.xlsx", index=False)
    for table in (Table.of_frame(request, "the data", tmp_path), read_table(tmp_path / "t.xlsx", ["value"])):
        assert table.take([0]).numbers("value").tolist() == [1.281] and table.text("value").tolist() == ["1.281"]
    assert column_of(tmp_path, "id;value;tesla\na;1.281;1,5\n") == [1281]


@pytest.mark.parametrize("code", [999, -4])
def test_a_code_among_the_times_of_visits_is_refused(tmp_path, code):
    frame = visits([0, 1.0, 2.0])
    frame.loc[2, "when"] = code
    event = {"kind": "time_to_event", "column": "dx", "event": ["AD"], "censored": ["CN"], "time": "end"}
    for study in (
        with_change(frame, tmp_path / "change"),
        study_of(frame, tmp_path / "baseline", baseline_by="when"),
        study_of(frame.assign(end=5), tmp_path / "event", label=event | {"since": "when", "horizons": [3]}),
    ):
        with pytest.raises(InputError, match=f"column 'when' has {code} in 1 cells"):
            alzray.check(study)


def test_a_first_visit_at_zero_is_no_code(tmp_path):
    frame = visits([0, 2.0])
    frame["when"] *= np.linspace(0.95, 1.05, len(frame))
    assert len(alzray.check(with_change(frame, tmp_path))[0].cohort) == len(frame)


def test_dates_of_eight_digits_are_dates(tmp_path):
    def slopes(times):
        (plan,) = alzray.check(with_change(visits(times), tmp_path))
        return plan.inputs["clinical"].values(plan.cohort.table)["marker per year"]

    np.testing.assert_array_equal(slopes([20191215, 20201215]), slopes(["2019-12-15", "2020-12-15"]))


def test_a_joined_row_does_not_go_to_two_people_with_one_id(tmp_path):
    first, second = people(visits=1), people(visits=1, seed=1)
    second.to_csv(tmp_path / "b.csv", index=False)
    first[["id"]].assign(cohort="a", volume=np.arange(60) % 7).to_csv(tmp_path / "volumes.csv", index=False)
    study = study_of(first, tmp_path, distinct_people=True)
    study["cohort"] = {"a": study["cohort"], "b": str(tmp_path / "b.csv")}

    def joined_by(keys):
        return alzray.check(study | {"join": {"fs": {"table": str(tmp_path / "volumes.csv"), "by": keys}}})

    with pytest.raises(InputError, match="would go to two people"):
        joined_by("id")
    assert joined_by(["id", "cohort"])[0].cohort.notes == ["60 of 120 rows are in the joined table fs"]


def test_a_person_with_many_rows_is_found_by_a_column_that_names_people(tmp_path):
    frame = people(visits=1).rename(columns={"id": "Subject"})
    frame = frame.loc[frame.index.repeat(20)]
    rng = np.random.default_rng(0)
    frame["marker"] += rng.normal(0, 0.01, len(frame))
    frame["id"] = [f"I{number}" for number in rng.choice(10**6, len(frame), replace=False)]
    with pytest.raises(InputError, match="Set `subject: Subject`"):
        alzray.check(study_of(frame, tmp_path))


def test_no_sheet_is_chosen_over_its_like(tmp_path):
    def read(state_of_second):
        with pd.ExcelWriter(tmp_path / "t.xlsx") as book:
            pd.DataFrame({"id": ["a"], "value": [1]}).to_excel(book, sheet_name="first", index=False)
            pd.DataFrame({"id": ["b"], "value": [2], "more": [0]}).to_excel(book, sheet_name="second", index=False)
            book.sheets["second"].sheet_state = state_of_second
        return read_table(tmp_path / "t.xlsx", ["id", "value"]).text("id").tolist()

    assert read("hidden") == ["a"]
    with pytest.raises(InputError, match="the sheets first, second all have these columns"):
        read("visible")


def test_a_padded_note_under_a_mean_is_no_subject_and_a_last_row_with_gaps_is_one(tmp_path):
    rows = "id,value\na,1\nb,2\nc,6\n"
    assert column_of(tmp_path, f"{rows}Mean,3\nExported on 3 May,\n") == [1, 2, 6]
    assert len(column_of(tmp_path, f"{rows}Ann Other,\n")) == 4


def test_a_minus_among_grades_is_not_filled_in(tmp_path):
    frame = people(visits=1).assign(lesions=["-", "+", "++"] * 20)
    with pytest.raises(InputError, match="Write the lowest grade out"):
        alzray.check(study_of(frame, tmp_path, inputs={"clinical": {"kind": "table", "columns": ["lesions"]}}))


@pytest.mark.parametrize(
    ("ours", "theirs", "joined"),
    [
        (["1.1", "1.10", "1.2"], ["1.1", "1.2"], ["v0", "", "v1"]),
        (["1.10", "1.3"], ["1.1", "1.10"], ["v1", ""]),
        (["007", "0.5", "0.50"], ["7", "0.5"], ["v0", "v1", ""]),
        (["123456789012345671", "123456789012345672"], ["123456789012345672"], ["", "v0"]),
    ],
)
@pytest.mark.parametrize("subject", ["id", "another column"])
def test_a_join_gives_nobody_the_row_of_a_key_that_is_the_same_number(tmp_path, ours, theirs, joined, subject):
    assert joined_values(tmp_path, ours, theirs, subject) == joined


@pytest.mark.parametrize(("subject", "joined"), [("id", ["", "v1"]), ("another column", ["v0", "v1"])])
def test_a_last_zero_counts_in_an_id_and_not_in_a_visits_time(tmp_path, subject, joined):
    assert joined_values(tmp_path, ["1.1", "1.2"], ["1.10", "1.2"], subject) == joined


def joined_values(tmp_path, ours, theirs, subject):
    pd.DataFrame({"id": theirs, "value": [f"v{row}" for row in range(len(theirs))]}).to_csv(tmp_path / "more.csv")
    cohort = Table.of_columns("cohort", ["id"], [ours], ours, tmp_path)
    (table,), _ = with_joined(
        [cohort], "more", Join.parse({"table": str(tmp_path / "more.csv"), "by": "id"}), [], subject, False
    )
    return table.text("value").tolist()


def test_a_filter_tells_long_ids_apart(tmp_path):
    ids = ["123456789012345671", "123456789012345672"]
    table = Table.of_columns("cohort", ["id"], [ids], ids, tmp_path)
    assert meets(table, "id", Condition.parse([int(ids[1])])).tolist() == [False, True]


def times_of(tmp_path, *cells):
    (tmp_path / "t.csv").write_text("id;value\n" + "".join(f"a;{cell}\n" for cell in cells))
    return read_times(read_table(tmp_path / "t.csv", ["id", "value"]), "value")


@pytest.mark.parametrize(
    "cells",
    [
        ("31122019", "15012020", "3022020"),
        ("12.2019", "01.2020", "2.2020"),
        ("12.2019", "1.202", "2.202"),
        ("20190423", "43845"),
        ("20190423", "99999999"),
        ("2019-04-23", "1900-01-01"),
        ("2019-04-23", "9999-12-31"),
        ("23/04/19", "23/04/60"),
    ],
)
def test_dates_that_would_put_visits_in_the_wrong_order_are_refused(tmp_path, cells):
    with pytest.raises(InputError, match=r"t\.csv, line \d: .* is not a date like"):
        times_of(tmp_path, *cells)


def test_statas_dates_shifted_dates_and_a_number_that_only_looks_like_one_are_read(tmp_path):
    assert times_of(tmp_path, "23APR2019", "23apr2019", "2019-04-23").std() == 0
    assert times_of(tmp_path, "2150-01-01")[0] == pytest.approx(150, abs=0.01)
    assert times_of(tmp_path, "1.2019").tolist() == [1.2019]
    assert times_of(tmp_path, "0", "15552000", "20001600")[2] == 20001600


@pytest.mark.parametrize("rows", ['A,1,"\nB,2,ok\nC,3,"\nD,4,ok', 'A,",ok\r\nB,",ok\r\nC,3,ok'])
def test_ditto_marks_swallow_no_rows(tmp_path, rows):
    with pytest.raises(InputError, match="lone quotes have joined rows"):
        column_of(tmp_path, f"id,value,note\n{rows}\n")
    assert column_of(tmp_path, 'id,value,note\nA,1,"well, yes,\nand no"\nB,2,ok\n') == [1, 2]
    assert column_of(tmp_path, 'value,story\n1,"\nWell, he falls, I think.\n"\n') == [1]
    with pytest.raises(InputError, match="followed by a space"):
        column_of(tmp_path, '"id" , "value"\n')


def test_merged_cells_and_uncalculated_formulas_are_no_gaps(tmp_path):
    workbook = openpyxl.Workbook()
    for row in (["id", "dx", "value"], ["A", "AD", 1], ["A", None, 2], ["B", None, "=1+700"], ["C", "CN"]):
        workbook.active.append(row)
    workbook.active.merge_cells("B2:B3")
    workbook.active.merge_cells("A5:A6")
    workbook.active["C7"] = "=SUM(C2:C6)"
    workbook.save(tmp_path / "t.xlsx")
    assert read_table(tmp_path / "t.xlsx", ["id", "dx"]).text("dx").tolist() == ["AD", "AD", "", "CN"]
    with pytest.raises(InputError, match="line 4: a formula was never calculated"):
        read_table(tmp_path / "t.xlsx", ["id", "value"])
