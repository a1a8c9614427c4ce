"""`impute` and `KNNImputer` change nothing but the gaps, in files and frames that have types."""

import datetime
import json
from decimal import Decimal

import numpy as np
import openpyxl
import pandas as pd
import polars as pl
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from pyarrow import feather

import nabe

SIZES = pa.array(["small", "unused", "large"])
LONG = 2**60 + 1


def typed(gaps):
    """A table whose middle row is the mean of its neighbours, or else is missing."""

    def cells(low, mean, high, kind=None):
        return pa.array([low, None if gaps else mean, high], kind)

    def moments(*hours):
        return (datetime.datetime(2024, 1, 1, hour) for hour in hours)

    columns = {
        "long": cells(LONG, LONG, LONG),
        "count": cells(1, 2, 3, pa.int8()),
        "single": cells(0.5, 1.0, 1.5, pa.float32()),
        "money": cells(*map(Decimal, ["1.10", "1.15", "1.20"]), pa.decimal128(9, 2)),
        "day": cells(*(datetime.date(2024, 1, day) for day in (1, 2, 3))),
        "at": cells(*moments(1, 2, 3), pa.timestamp("ns", "Asia/Tokyo")),
        "wait": cells(10, 20, 30, pa.duration("s")),
        "clock": cells(*(datetime.time(hour) for hour in (1, 2, 3))),
        "flag": cells(True, True, True),
        "word": cells("007", "007", "007"),
        "size": pa.DictionaryArray.from_arrays(cells(2, 2, 2, pa.int8()), SIZES, ordered=True),
        "x": [1.0, 2.0, 3.0],
    }
    return pa.table(columns)


@pytest.mark.parametrize("rows", [1, 3])
def test_parquet_keeps_its_types(rows, command, tmp_path):
    for name, gaps in ("in", True), ("wanted", False):
        table = typed(gaps).append_column("meta", [[{"k": 7}] * 3])
        table = table.append_column("v", [[[1.0, 2], [2, None if gaps else 3], [3, 4]]])
        table = table.replace_schema_metadata({"by": "me"})
        pq.write_table(table, tmp_path / f"{name}.parquet", row_group_size=rows)
    command("impute", tmp_path / "in.parquet", "-o", tmp_path / "out.parquet")
    found, wanted = (pq.read_table(tmp_path / f"{name}.parquet") for name in ("out", "wanted"))
    assert found.to_pydict() == wanted.to_pydict()
    assert found.equals(wanted, check_metadata=True)


def test_arrow_keeps_its_types(command, tmp_path):
    feather.write_feather(typed(gaps=True), tmp_path / "in.arrow")
    command("impute", tmp_path / "in.arrow", "-o", tmp_path / "out.arrow")
    assert feather.read_table(tmp_path / "out.arrow").equals(typed(gaps=False))


def test_text_gets_types_and_keeps_its_codes(command, tmp_path):
    rows = [f"0{n}1,{LONG},{n},{n}.5 kg,2024-01-0{n},true" for n in (1, 2, 3)]
    rows[1] = rows[1].replace("2.5 kg", "NA")
    (tmp_path / "in.csv").write_text("\n".join(["zip,key,n,mass,day,on", *rows]))
    command("impute", tmp_path / "in.csv", "-o", tmp_path / "out.parquet")
    found = pq.read_table(tmp_path / "out.parquet").to_pylist()[1]
    wanted = ["021", str(LONG), 2, "2.5 kg", datetime.datetime(2024, 1, 2), True]
    assert list(found.values()) == wanted


def test_a_workbook_keeps_its_other_cells_sheets_and_styles(command, tmp_path):
    book = openpyxl.Workbook()
    book.create_sheet("notes")["A1"] = "kept"
    rows = [["Survey"], [], [None, "sold", "at", "engine", "area", "on", "price", "x"]]
    for n in (1, 2, 3):
        day, time = datetime.datetime(2020, 1, n), datetime.time(n, 30)
        rows.append([None, day, time, f"{n}00 CC", "0100", True, n + 0.5, n])
    rows.insert(5, [None] * 8)
    for row in rows:
        book.active.append([None] * 7 + [2] if row is rows[4] else row)
    book.active["G4"].number_format = "0.000"
    book.save(tmp_path / "in.xlsx")
    command("impute", tmp_path / "in.xlsx", "-o", tmp_path / "out.xlsx")
    found = openpyxl.load_workbook(tmp_path / "out.xlsx")
    assert [list(row) for row in found.active.values][2:] == rows[2:]
    assert (found.active["A1"].value, found["notes"]["A1"].value) == ("Survey", "kept")
    assert found.active["G5"].number_format == "0.000"


def test_a_pandas_index_is_not_the_default_target(command, tmp_path):
    frame = pd.DataFrame({"x": [1, 2, 8, 9.0], "y": list("aabb")}, pd.Index([7, 3, 9, 1], name="i"))
    frame.to_parquet(tmp_path / "t.parquet")
    command("train", tmp_path / "t.parquet", "--model", "lda", "-o", tmp_path / "m")
    assert json.loads(command("inspect", tmp_path / "m", "--json"))["target"] == "y"


@pytest.mark.parametrize("convert", [lambda table: table, pa.Table.to_pandas, pl.from_arrow])
def test_the_imputer_keeps_a_frame_s_types(convert):
    given, wanted = (convert(typed(gaps).drop_columns(["count", "long"])) for gaps in (True, False))
    found = nabe.KNNImputer().fit_transform(given)
    if isinstance(found, pd.DataFrame):
        pd.testing.assert_frame_equal(found, wanted.astype({"flag": object}))
    else:
        assert found.schema == wanted.schema
        assert found.equals(wanted)


@pytest.mark.parametrize("convert", [pd.DataFrame, pl.from_pandas, pa.Table.from_pandas])
def test_the_imputer_rounds_no_cell_that_is_present(convert):
    times = pd.Series(pd.date_range("2024-03-01 10:00:00.123456789", periods=3, freq="h"))
    frame = pd.DataFrame({"at": times.mask(times.index == 1), "x": [1, 2, 3]})
    frame["n"] = pd.array([LONG, None, LONG + 2], "Int64")
    found = nabe.KNNImputer().fit_transform(convert(frame))
    found = found if isinstance(found, pd.DataFrame) else found.to_pandas()
    assert found["at"][[0, 2]].tolist() == times[[0, 2]].tolist()
    assert abs(found["at"][1] - times[1]) < pd.Timedelta(2, "us")
    assert found["n"][[0, 2]].tolist() == [LONG, LONG + 2]


def test_the_imputer_adds_a_category_that_only_training_had():
    imputer = nabe.KNNImputer(n_neighbors=1).fit(pd.DataFrame({"x": [1, 9], "c": ["a", "b"]}))
    given = pd.DataFrame({"x": [1, 9], "c": pd.Categorical([None, "b"], ["z", "b"])})
    filled = imputer.transform(given)["c"]
    assert (filled.tolist(), filled.cat.categories.tolist()) == (["a", "b"], ["z", "b", "a"])


def test_the_imputer_fills_an_arrow_dictionary_of_integers():
    given = pa.table({"x": [1.0, 1.1, 9.0], "c": pa.array([4, None, 8]).dictionary_encode()})
    filled = nabe.KNNImputer(n_neighbors=1).fit_transform(given)
    assert (filled["c"].to_pylist(), filled.schema) == ([4, 4, 8], given.schema)


def test_the_imputer_finds_its_marker_in_single_precision():
    given = pd.DataFrame({"a": [1, 2, 3], "b": [10, -99.9, 30]}, dtype=np.float32)
    assert nabe.KNNImputer(missing_values=-99.9).fit_transform(given)[1, 1] == 20
