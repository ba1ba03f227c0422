import datetime
import gzip
import zipfile

import pandas as pd
import pyreadstat
import pytest

from alzray.basics.errors import InputError
from alzray.tables import reading
from alzray.tables.reading import read_table

FRAME = pd.DataFrame({"id": ["007", "é8", "9"], "mmse": [27.5, None, 30.0]})
CELLS = [["007", "é8", "9"], ["27.5", "", "30"]]


def cells(file):
    table = read_table(file, ["id"])
    return [list(table.text(column)) for column in table.header]


@pytest.mark.parametrize("suffix", [".gz", ".bz2", ".xz", ".zip"])
def test_a_compressed_table_gives_the_same(tmp_path, suffix):
    FRAME.to_csv(tmp_path / f"t.csv{suffix}", sep=";", index=False, float_format="%g")
    assert cells(tmp_path / f"t.csv{suffix}") == CELLS


@pytest.mark.parametrize(("writer", "name"), [("sav", "t.SAV"), ("dta", "t.dta"), ("xport", "t.xpt")])
def test_tables_of_spss_stata_and_sas(tmp_path, writer, name):
    getattr(pyreadstat, f"write_{writer}")(FRAME, str(tmp_path / name))
    assert cells(tmp_path / name) == CELLS
    (tmp_path / name).write_text("id,mmse")
    with pytest.raises(InputError, match="not a readable SPSS, Stata or SAS file"):
        cells(tmp_path / name)


def test_declared_missing_values_are_gaps_and_dates_are_dates(tmp_path):
    frame = FRAME.assign(mmse=[27.5, 96, 30], seen=[datetime.date(2020, 3, 1), None, datetime.date(2021, 1, 2)])
    pyreadstat.write_sav(frame, str(tmp_path / "t.sav"), missing_ranges={"mmse": [{"lo": 95, "hi": 98}]})
    assert cells(tmp_path / "t.sav") == [*CELLS, ["2020-03-01", "", "2021-01-02"]]
    pyreadstat.write_dta(
        FRAME.assign(mmse=[27.5, "a", 30.0]), str(tmp_path / "t.dta"), missing_user_values={"mmse": ["a"]}
    )
    assert cells(tmp_path / "t.dta") == CELLS


def test_an_archive_that_is_cut_off_huge_or_ambiguous_is_refused(tmp_path, monkeypatch):
    monkeypatch.setattr(reading, "MAX_TABLE_BYTES", 10_000)
    (tmp_path / "cut.csv.gz").write_bytes(gzip.compress(b"id\n1\n")[:-9])
    (tmp_path / "huge.csv.gz").write_bytes(gzip.compress(b"1\n" * 10_000))
    with zipfile.ZipFile(tmp_path / "two.zip", "w") as archive:
        archive.writestr("a.csv", "id\n1")
        archive.writestr("b.csv", "id\n2")
    for name, cause in (
        ("cut.csv.gz", "cannot be unpacked"),
        ("huge.csv.gz", "over the limit"),
        ("two.zip", "one table"),
    ):
        with pytest.raises(InputError, match=cause):
            cells(tmp_path / name)
