import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from alzray.basics.errors import InputError
from alzray.store.place import Place
from alzray.tables.dates import read_dates
from alzray.tables.numbers import parse_numbers
from alzray.tables.reading import read_table
from alzray.tables.writing import unescaped, write_rows

CLEAN = "ID,CDR,Site,ASF\n007,0.5,Zürich,1.306\n010,0,Zürich,0.95\n011,,Genève,1.207\n"
FORMS = {
    "clean": CLEAN.encode(),
    "bom": CLEAN.encode("utf-8-sig"),
    "utf-16 tabs": CLEAN.replace(",", "\t").encode("utf-16"),
    "windows-1252": CLEAN.replace("\n", "\r\n").encode("cp1252"),
    "decimal commas": CLEAN.replace(",", ";").replace(".", ",").encode(),
    "title and gaps": ("Export of 3 May, final\n\n" + CLEAN.replace("\n010", "\n,,,\n\n010")).encode(),
    "excel separator line": ("sep=;\n" + CLEAN.replace(",", ";")).encode(),
    "spaces and case": CLEAN.replace("ID,CDR", " id , Cdr ").replace("0.5", " 0.50").replace(",,", ",N/A,").encode(),
    "totals": (CLEAN + "Total,0.5,,3.463\n").encode(),
    "old mac": CLEAN.replace("\n", "\r").encode(),
}


def table(tmp_path, content, expected=("a", "b")):
    (tmp_path / "t.csv").write_bytes(content if isinstance(content, bytes) else content.encode())
    return read_table(tmp_path / "t.csv", expected)


def assert_is_clean(found):
    assert list(found.text("ID")) == ["007", "010", "011"]
    assert list(found.categories("CDR")) == ["0.5", "0", ""]
    assert list(found.text("Site")) == ["Zürich", "Zürich", "Genève"]
    assert list(found.numbers("ASF")) == [1.306, 0.95, 1.207]


@pytest.mark.parametrize("form", FORMS)
def test_every_way_of_saving_reads_the_same(tmp_path, form):
    assert_is_clean(table(tmp_path, FORMS[form], ["ID", "CDR"]))


def test_workbooks_and_parquet_read_the_same(tmp_path):
    (tmp_path / "t.csv").write_text(CLEAN, encoding="utf-8")
    frame = pd.read_csv(tmp_path / "t.csv", dtype={"ID": str})
    frame.to_parquet(tmp_path / "t.parquet")
    with pd.ExcelWriter(tmp_path / "t.xlsx") as book:
        pd.DataFrame({"Notes": ["read me"]}).to_excel(book, sheet_name="About", index=False)
        frame.to_excel(book, sheet_name="Data", index=False, startrow=2, startcol=1)
    for name in ("t.parquet", "t.xlsx"):
        assert_is_clean(read_table(tmp_path / name, ["ID", "CDR"]))


@given(st.lists(st.integers(-(10**8), 10**8), min_size=1, max_size=8), st.sampled_from([",.", ".,", " ,", "'."]))
def test_numbers_survive_any_separators(hundredths, marks):
    cells = np.array([f"{n / 100:,.2f}".translate(str.maketrans(",.", marks)) for n in hundredths], dtype=object)
    assert list(parse_numbers(cells, lambda: None)) == [n / 100 for n in hundredths]


def test_censored_values_count_as_their_bound_but_stay_distinct_categories(tmp_path):
    found = table(tmp_path, "a,b\n>1700,<65\n< 8,>65\n")
    assert list(found.numbers("a")) == [1700, 8]
    assert list(found.categories("b")) == ["<65", ">65"]


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ('a,b\n1,"1,344"\n2,"1,500"\n', "line 2: '1,344' in column 'b' could have a decimal mark"),
        ("a,b\n1,70\n2,unknown\n3,71\n", "line 3: column 'b' should hold numbers, but this cell has 'unknown'"),
        ("a,b\n1,0,5\n", "line 2: the row has 3 cells and the header has 2"),
        ('a,b\n1,"2\n3,4\n', "Is a quote left open"),
        ("a,b,B\n1,2,3\n", "2 columns named 'b'"),
        ("a,bb\n1,2\n", "no column 'b'. Did you mean 'bb'"),
        ("a,b\n", "a header and no rows"),
        ("", "empty"),
    ],
)
def test_what_cannot_be_read_safely_is_refused_with_its_cause(tmp_path, content, message):
    with pytest.raises(InputError, match=message):
        table(tmp_path, content).numbers("b")


@pytest.mark.parametrize(
    ("last_rows", "ids"),
    [
        ("SD,71,3", ["SD"]),
        ("Max,80,2", ["Max"]),
        ("Max,80,4", []),
        ("Mean,70.0,2.33\nSD,10,1.5\nExported on Monday", []),
        ("SD,74,1\nMean,71,2", ["SD"]),
        ("NA,NA,NA", [""]),
    ],
)
def test_a_last_row_is_a_total_only_if_its_numbers_are(tmp_path, last_rows, ids):
    found = table(tmp_path, f"id,a,b\nAB,60,1\nCD,70,2\nEF,80,4\n{last_rows}\n")
    assert list(found.text("id")) == ["AB", "CD", "EF", *ids]
    assert len(found.footers) == len(last_rows.splitlines()) - len(ids)


def test_utf8_is_never_taken_for_another_encoding(tmp_path):
    assert list(table(tmp_path, "a,b\n1,崔慨诚 匠崔慨\n").text("b")) == ["崔慨诚 匠崔慨"]


def test_windows_paths(tmp_path):
    assert table(tmp_path, "a,b\n1,scans\\one.nii\n").files("b") == [Place(tmp_path / "scans" / "one.nii")]


@pytest.mark.parametrize(
    "cells", ["2019-04-23|2019-05-01", "4/23/2019|5/1/2019", "23.04.2019|01.05.2019", "23-Apr-19|1 May 2019"]
)
def test_date_spellings(tmp_path, cells):
    found = table(tmp_path, "a,b\n" + "".join(f"1,{cell}\n" for cell in cells.split("|")))
    assert list(read_dates(found, "b").astype("datetime64[D]").astype(str)) == ["2019-04-23", "2019-05-01"]


def test_dates_that_read_both_ways_are_refused(tmp_path):
    with pytest.raises(InputError, match="day first or month first"):
        read_dates(table(tmp_path, "a,b\n1,03/04/2019\n"), "b")


def test_written_text_is_never_a_formula(tmp_path):
    texts = ["=1+1", "@x", "-cmd", "+1+1", "plain"]
    write_rows([{"a": text, "b": -1.5} for text in texts], tmp_path / "t.csv")
    found = read_table(tmp_path / "t.csv", ["a"])
    assert [cell[0] for cell in found.text("a")] == [*"''''", "p"]
    assert unescaped(found.text("a")) == texts
    assert set(found.numbers("b")) == {-1.5}
