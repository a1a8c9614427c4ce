"""Frames, odd arrays and bad input."""

import datetime
import subprocess
import sys

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import nabe
from nabe import _table

NAMES = [n for n in nabe.__all__ if hasattr(getattr(nabe, n), "predict_proba")]
FORMS = {
    "polars": pl.from_pandas,
    "arrow": pa.Table.from_pandas,
    "categorical": lambda x: x.astype({"island": "category", "sex": "category"}),
    "polars categorical": lambda x: pl.from_pandas(x).cast({"island": pl.Categorical}),
    "nullable": pd.DataFrame.convert_dtypes,
    "arrow in pandas": lambda x: x.convert_dtypes(dtype_backend="pyarrow"),
    "objects": lambda x: x.astype(object),
}


@pytest.mark.parametrize("name", NAMES)
def test_every_kind_of_frame_gives_the_same_model(name, penguins):
    x, y = penguins
    expected = getattr(nabe, name)().fit(x, y).predict_proba(x)
    for form, convert in FORMS.items():
        model = getattr(nabe, name)().fit(convert(x), pl.Series(y.tolist()))
        assert_allclose(model.predict_proba(convert(x)), expected, err_msg=form)
        assert_allclose(model.predict_proba(x[3:4]), expected[3:4], err_msg=form)
        assert model.feature_names_in_.tolist() == list(x.columns)
    rows = x.to_numpy().tolist()
    assert_allclose(getattr(nabe, name)().fit(rows, list(y)).predict_proba(rows), expected)


@pytest.mark.parametrize("backend", ["numpy_nullable", "pyarrow"])
def test_a_frame_of_nullable_numbers_alone_keeps_its_missing_cells(backend, penguins):
    x, y = penguins[0].select_dtypes("number"), penguins[1]
    frame = x.convert_dtypes(dtype_backend=backend)
    found = nabe.GaussianNB().fit(frame, y).predict_proba(frame)
    assert_allclose(found, nabe.GaussianNB().fit(x, y).predict_proba(x))


@pytest.mark.parametrize(
    "form",
    [
        np.asfortranarray,
        lambda x: x.astype(">f8"),
        lambda x: x.astype(np.float32),
        lambda x: x.astype(np.uint8),
        lambda x: x.repeat(2, axis=1)[:, ::2],
        lambda x: np.frombuffer(b"\0" + x.tobytes(), float, offset=1).reshape(x.shape),
        np.ma.masked_invalid,
        pd.DataFrame,
        np.ndarray.tolist,
    ],
)
def test_any_layout_of_numbers(form, counts):
    x, y = counts[0].astype(float), counts[1]
    expected = nabe.KNeighborsClassifier().fit(x, y).predict_proba(x)
    assert_array_equal(nabe.KNeighborsClassifier().fit(form(x), y).predict_proba(form(x)), expected)


@pytest.mark.parametrize("kind", [pd.DataFrame, pl.DataFrame, pa.table])
def test_dates_flags_text_and_vectors(kind):
    days = [datetime.date(2020, 1, 1 + day) for day in range(8)]
    columns = {
        "day": [None, *days[1:]],
        "moment": [
            None,
            *(datetime.datetime(2020, 1, 1, d.day, tzinfo=datetime.UTC) for d in days[1:]),
        ],
        "wait": [None, *(day - days[0] for day in days[1:])],
        "flag": [None, True, True, True, False, False, False, False],
        "note": [f"{'cheap pills' if at < 4 else 'team lunch'} on day {at}" for at in range(8)],
        "embedding": [[float(at), 1.0] for at in range(8)],
    }
    y, kinds = [0] * 4 + [1] * 4, []
    for name, cells in columns.items():
        model = nabe.NaiveBayes().fit(kind({name: cells}), y)
        assert model.predict(kind({name: cells}))[[1, 7]].tolist() == [0, 1]
        kinds.append(model.inspect()["columns"][0]["kind"])
    assert kinds == ["date", "date", "number", "category", "text", "vector"]


WORDS = ["x", "é", None, "", "a string of over twelve bytes", "é"]
CODED = pa.array(WORDS).dictionary_encode()


@pytest.mark.parametrize(
    "series",
    [
        *(pa.chunked_array([WORDS[:2], [], WORDS[2:]], kind) for kind in ("str", "large_str")),
        pa.chunked_array([CODED[:3], pa.array(WORDS[3:]).dictionary_encode()]),
        pa.chunked_array([pa.array(WORDS).dictionary_encode(null_encoding="encode")]),
        *(pl.Series(WORDS, dtype=kind) for kind in (pl.String, pl.Categorical)),
        pl.Series(WORDS, dtype=pl.Enum(["unused", *{*WORDS} - {None}])),
        *(pd.Series(WORDS, dtype=kind) for kind in ("string[pyarrow]", "string[python]", object)),
    ],
)
def test_strings_are_the_same_in_every_layout(series):
    found = _table.column(series[1:])
    assert found.values == ["", WORDS[4], "é"]
    assert found.codes.tolist() == [2, _table.MISSING, 0, 1, 2]


@pytest.mark.parametrize(("cells", "values"), [([7, None, 10], ["7", "10"]), ([None] * 3, [])])
def test_arrow_categories_that_are_not_strings(cells, values):
    kind = pa.int64() if values else pa.string()
    assert (
        _table.column(pa.chunked_array([pa.array(cells, kind).dictionary_encode()])).values
        == values
    )


def test_pandas_needs_no_pyarrow(penguins_path):
    script = f"""
import sys
class Hide:
    def find_spec(name, *_):
        if name == "pyarrow":
            raise ModuleNotFoundError(name)
sys.meta_path.insert(0, Hide)
import nabe, pandas
x = pandas.read_csv({str(penguins_path)!r}).astype({{"sex": "category"}})
y = x.pop("species")
assert nabe.NaiveBayes().fit(x, y).score(x, y) > 0.9
"""
    subprocess.run([sys.executable, "-c", script], check=True)


def test_a_list_of_documents():
    model = nabe.NaiveBayes().fit(["win a free prize", "see you at lunch"], ["spam", "ham"])
    assert model.predict(["a prize for you", "lunch"]).tolist() == ["spam", "ham"]


def test_columns_may_have_the_target_s_name(blobs):
    x, y, _ = blobs
    frame = pd.DataFrame(x, columns=["x", "y", "y_", "sample_weight", "z"])
    found = nabe.GaussianNB().fit(frame, pd.Series(y, name="y"), np.ones(300)).predict_proba(frame)
    assert_allclose(found, nabe.GaussianNB().fit(x, y).predict_proba(x))


def test_frames_and_arrays_mix_by_position(blobs):
    x, y, _ = blobs
    frame = pd.DataFrame(x, columns=list("abcde"))
    expected = nabe.GaussianNB().fit(x, y).predict(x)
    for fitted, asked in (frame, x), (x, frame):
        with pytest.warns(UserWarning, match="feature names"):
            assert_array_equal(nabe.GaussianNB().fit(fitted, y).predict(asked), expected)
    with pytest.raises(ValueError, match="same order"):
        nabe.GaussianNB().fit(frame, y).predict(frame[list("edcba")])


@pytest.mark.parametrize(
    ("x", "y", "cause"),
    [
        ([[1], [np.inf]], [0, 1], "infinity in row 2"),
        ([[1], [2]], [0, np.nan], "contains NaN"),
        ([[1], [2]], ["a", None], "position 1"),
        ([[1], [2]], [0.5, 1], "continuous"),
        ([[1], [2]], np.array([1, "1"], object), "mixes"),
        ([[1], [2]], [0], "inconsistent numbers"),
        ([1, 2], [0, 1], "2D array"),
        ([[1, 2], [3]], [0, 1], "inhomogeneous"),
        (pd.DataFrame({"a": []}), [], "needs a row"),
        (pd.DataFrame([[1, 2], [3, 4]], columns=["a", "a"]), [0, 1], "unique"),
        (pd.DataFrame({"a": [1j, 2j]}), [0, 1], "omplex"),
    ],
)
@pytest.mark.parametrize("name", ["GaussianNB", "KNeighborsClassifier"])
def test_bad_data_says_why(name, x, y, cause):
    with pytest.raises(ValueError, match=cause):
        getattr(nabe, name)().fit(x, y)


def test_a_word_among_numbers(penguins):
    x, y = penguins
    query = x[:2].astype({"year": object})
    query.loc[1, "year"] = "soon"
    with pytest.raises(ValueError, match='column "year" holds "soon" in row 2'):
        nabe.NaiveBayes().fit(x, y).predict(query)


@pytest.mark.parametrize(
    ("model", "cause"),
    [
        (nabe.KNeighborsClassifier(0), "n_neighbors"),
        (nabe.KNeighborsClassifier(scale="big"), "scale is one of"),
        (nabe.KNeighborsClassifier(n_jobs=0), "n_jobs"),
        (nabe.KNeighborsClassifier("auto", metric="canberra"), "tuning"),
        (nabe.GaussianNB(priors=[0.5, 0.5]), "Number of priors"),
        (nabe.GaussianNB(priors=[1, 1, 1]), "sum of the priors"),
        (nabe.MultinomialNB(), "Negative values"),
        (nabe.NaiveBayes(alpha=-1), "alpha"),
        (nabe.GaussianMixtureClassifier(covariance_type="tied"), "full, diag"),
        (nabe.AutoClassifier(metric="best"), "accuracy"),
        (nabe.AutoClassifier(time_limit=-1), "time_limit"),
    ],
)
def test_bad_settings_say_why(model, cause, blobs):
    with pytest.raises(ValueError, match=cause):
        model.fit(*blobs[:2])


def test_an_array_may_start_at_any_byte():
    rows = np.arange(12.0).reshape(6, 2)
    shifted = np.frombuffer(b"\0" + rows.tobytes(), offset=1).reshape(6, 2)
    model = nabe.KNeighborsRegressor(1).fit(shifted, shifted[:, 0])
    assert not shifted.flags.aligned
    assert model.predict(shifted).tolist() == rows[:, 0].tolist()


def test_a_missing_query_cell_stands_at_the_training_mean():
    model = nabe.NearestNeighbors(n_neighbors=1).fit([[0.0, 0.0], [4.0, 0.0], [11.0, 0.0]])
    distances, rows = model.kneighbors([[np.nan, 0.0]])
    assert (distances.item(), rows.item()) == (1, 1)


def test_numbers_stored_as_strings_get_a_warning(penguins_path):
    frame = pl.read_csv(penguins_path)  # Polars does not take NA as missing.
    with pytest.warns(UserWarning, match="'bill_length_mm' holds numbers as strings"):
        nabe.GaussianNB().fit(frame["island", "bill_length_mm"], frame["species"])
