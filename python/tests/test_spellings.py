"""One value means the same however it is written, and whether in Python or in a file."""

import datetime
import io
import json
import warnings

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import nabe

DAYS = np.array([1, 2, 3])
FRAMES = [pd.DataFrame, pl.DataFrame, pa.table]


def distances(model, queries):
    return model.kneighbors(queries, 1)[0].ravel()


@pytest.mark.parametrize(("kind", "step"), [("datetime64", 1), ("timedelta64", 86_400)])
@pytest.mark.parametrize("unit", ["D", "h", "s", "ms", "us", "ns"])
def test_times_are_days_or_seconds_in_any_container_and_unit(kind, step, unit):
    times = DAYS.astype(f"{kind}[D]").astype(f"{kind}[{unit}]")
    origin = np.zeros((1, 1), f"{kind}[s]")
    in_frames = times.astype(f"{kind}[us]") if unit in ("D", "h", "s") else times
    forms = [times[:, None], np.array([[cell] for cell in times], object)]
    forms += [frame({"t": in_frames}) for frame in FRAMES] + [pd.DataFrame(in_frames)]
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", ".*feature names")
        for form in forms:
            assert_allclose(distances(nabe.NearestNeighbors().fit(origin), form), DAYS * step)
            assert_allclose(distances(nabe.NearestNeighbors().fit(form), origin), [step])


@pytest.mark.filterwarnings("ignore:.*feature names")
def test_a_time_zone_changes_no_instant():
    utc = pd.DataFrame({"t": pd.date_range("2020-06-01", periods=3, freq="h", tz="UTC")})
    tokyo = utc.assign(t=utc.t.dt.tz_convert("Asia/Tokyo"))
    model = nabe.NearestNeighbors().fit(utc)
    for form in tokyo, tokyo.to_numpy(), pl.from_pandas(tokyo), pa.Table.from_pandas(tokyo):
        assert_array_equal(distances(model, form), 0)


def test_missing_times_and_clock_times():
    waits = np.array([[0], [4], ["NaT"]], "timedelta64[m]")
    assert_allclose(nabe.GaussianNB().fit(waits, [0, 0, 0]).theta_, [[120]])
    clock = pl.DataFrame({"at": [datetime.time(6, 30), None, datetime.time(7, 30)]})
    assert_allclose(nabe.GaussianNB().fit(clock, [0, 0, 0]).theta_, [[7 * 3600]])
    with pytest.raises(ValueError, match="no fixed length"):
        nabe.GaussianNB().fit(DAYS.astype("timedelta64[M]")[:, None], DAYS)


@pytest.mark.filterwarnings("ignore:.*feature names")
def test_dates_that_became_counts_are_refused():
    frame = pl.DataFrame({"t": (18_000 + DAYS).astype("datetime64[D]").astype("datetime64[us]")})
    model = nabe.NearestNeighbors().fit(frame.with_columns(x=1.5))
    with pytest.raises(ValueError, match="'t' held dates"):
        distances(model, frame.with_columns(x=1.5).to_numpy())


@pytest.mark.parametrize(
    "frame",
    [
        pa.table({"a": [1, 2**60], "s": ["u", "u"]}),
        pa.table({"a": [datetime.datetime(2020, 1, 1), datetime.datetime(9999, 1, 1)]}),
        pl.DataFrame({"a": pl.Series([0, 2**100], dtype=pl.Int128)}),
    ],
)
def test_wide_values_go_in(frame):
    assert nabe.KNeighborsClassifier(1).fit(frame, [0, 1]).predict(frame).tolist() == [0, 1]


@pytest.mark.filterwarnings("ignore:.*feature names")
def test_large_integers_stay_distinct():
    codes = 2**60 + np.arange(40) % 2
    frame = pd.DataFrame({"code": codes})
    model = nabe.NaiveBayes().fit(frame.astype("category"), codes)
    for form in frame, pl.from_pandas(frame), codes[:, None]:
        assert_array_equal(model.predict(form), codes)
    x = pd.DataFrame({"x": codes % 2 + np.linspace(0, 0.1, 40)})
    for source in (x.assign(y=codes),), (x.assign(y=codes), "y"), (x, codes), (x, pl.Series(codes)):
        best = nabe.compare(*source, models="naive-bayes").fit_best()
        assert_array_equal(best.predict(x), codes)


@pytest.mark.parametrize("labels", [["0.0", "1.0"], ["false", "true"], ["0", "1"]])
@pytest.mark.parametrize("dtype", [int, float, bool])
def test_the_command_s_labels_match_by_value(labels, dtype, command, tmp_path):
    frame = pd.DataFrame({"x": [0.5, 1.5, 7.5, 8.5]})
    frame.assign(y=np.repeat(labels, 2)).to_csv(tmp_path / "t.csv", index=False)
    command("train", tmp_path / "t.csv", "--model", "naive-bayes", "-o", tmp_path / "m.nabe")
    model, y = nabe.load(tmp_path / "m.nabe"), np.array([0, 0, 1, 1], dtype)
    assert model.score(frame, y) == 1
    assert model.partial_fit(frame[:3], y[:3]).class_count_.tolist() == [4, 3]


@pytest.mark.parametrize("name", ["NaiveBayes", "KNeighborsClassifier"])
@pytest.mark.parametrize("dtype", [int, float, bool])
def test_the_command_reads_python_s_flags_and_labels(name, dtype, command, tmp_path):
    flags = np.arange(12) % 2 == 1
    getattr(nabe, name)().fit(pd.DataFrame({"f": flags}), flags.astype(dtype)).save(tmp_path / "m")
    for words in ("False", "True"), ("false", "true"), ("0", "1"), ("0.0", "1.0"):
        (tmp_path / "t.csv").write_text("f,y\n" + "".join(f"{word},{word}\n" for word in words))
        found = json.loads(command("evaluate", tmp_path / "m", tmp_path / "t.csv", "--json"))
        assert (found["metrics"]["accuracy"], len(found["classes"])) == (1, 2)


def test_strings_given_as_distinct_labels_stay_so():
    model = nabe.KNeighborsClassifier(1).fit([[0], [1]], ["1", "1.0"])
    assert model.predict([[0], [1]]).tolist() == ["1", "1.0"]


def test_priors_name_a_class_by_its_value(tmp_path):
    model = nabe.NaiveBayes(priors={np.int64(1): 0.9}).fit([[0], [1]], [False, True])
    model.save(tmp_path / "m")
    assert_allclose(nabe.load(tmp_path / "m").class_prior_, [0.1, 0.9])


@pytest.mark.parametrize(
    ("form", "scale"), [("${},000.00", 1000), ("{}.0%", 0.01), ("{} kg", 1), ("{}.000,00 €", 1000)]
)
def test_strings_are_read_as_in_a_file(form, scale, command, tmp_path):
    frame = pd.DataFrame({"v": [form.format(v) for v in range(1, 21)]})
    y = [0] * 10 + [1] * 10
    with pytest.warns(UserWarning, match="'v' holds numbers as strings") as seen:
        model = nabe.GaussianNB().fit(frame, y)
    assert seen[0].filename == __file__
    assert_allclose(model.theta_.ravel(), [5.5 * scale, 15.5 * scale])
    model.save(tmp_path / "m")
    frame.to_csv(tmp_path / "t.csv", index=False)
    assert nabe.load(tmp_path / "m").predict(frame).tolist() == y
    written = pd.read_csv(io.StringIO(command("predict", tmp_path / "m", tmp_path / "t.csv")))
    assert written.prediction.tolist() == y
    assert model.partial_fit(frame, y).class_count_.tolist() == [20, 20]
    kept = nabe.GaussianNB().fit(frame.astype("category"), y)
    assert kept.inspect()["columns"][0]["kind"] == "category"


@pytest.mark.parametrize("trained_by", ["python", "command"])
@pytest.mark.parametrize("cell", [6.5, "6.5"])
def test_a_lost_percent_sign_is_refused(trained_by, cell, command, tmp_path):
    frame = pd.DataFrame({"rate": [f"{v}.5%" for v in range(20)], "y": [0] * 10 + [1] * 10})
    if trained_by == "python":
        with pytest.warns(UserWarning, match="as strings"):
            nabe.NaiveBayes().fit(frame[["rate"]], frame.y).save(tmp_path / "m")
    else:
        frame.to_csv(tmp_path / "t.csv", index=False)
        command("train", tmp_path / "t.csv", "--model", "lda", "-o", tmp_path / "m")
    model = nabe.load(tmp_path / "m")
    assert model.predict(pd.DataFrame({"rate": ["6.5%", "16.5%"]})).tolist() == [0, 1]
    with pytest.raises(ValueError, match="rate"):
        model.predict(pd.DataFrame({"rate": [cell]}))


@pytest.mark.filterwarnings("error")
def test_codes_stay_categories_without_a_word():
    frame = pd.DataFrame({"zip": [f"0{v}" for v in range(2100, 2140)], "grade": ["1", "2"] * 20})
    model = nabe.NaiveBayes().fit(frame, [0, 1] * 20)
    assert {column["kind"] for column in model.inspect()["columns"]} == {"category"}


@pytest.mark.parametrize("name", ["GaussianNB", "NearestCentroid"])
@pytest.mark.parametrize("frame", FRAMES)
def test_times_with_and_without_a_zone_do_not_mix(name, frame):
    bare = [datetime.datetime(2024, 1, 1, hour) for hour in (1, 2, 11, 12)]
    zoned = [moment.replace(tzinfo=datetime.UTC) for moment in bare]
    for trained, asked in (zoned, bare), (bare, zoned):
        model = getattr(nabe, name)().fit(frame({"t": trained}), [0, 0, 1, 1])
        assert model.predict(frame({"t": trained})).tolist() == [0, 0, 1, 1]
        with pytest.raises(ValueError, match="time zone"):
            model.predict(frame({"t": asked}))


def test_the_command_reads_the_csv_of_a_frame_s_durations(command, tmp_path):
    frame = pd.DataFrame({"wait": pd.to_timedelta([5, 6, 50, 1500], "min")})
    nabe.KNeighborsClassifier(1).fit(frame, [0, 1, 2, 3]).save(tmp_path / "m")
    frame.to_csv(tmp_path / "t.csv", index=False)
    assert command("predict", tmp_path / "m", tmp_path / "t.csv").split()[1:] == list("0123")


def test_classes_with_no_compiled_model_read_prices_too():
    frame = pd.DataFrame({"price": [f"${n},000" for n in range(1, 41)]})
    with pytest.warns(UserWarning, match="as strings"):
        model = nabe.NearestCentroid().fit(frame, [0] * 20 + [1] * 20)
    assert_allclose(model.centroids_.ravel(), [10_500, 30_500])
    assert model.predict(pd.DataFrame({"price": ["$3,500", "$37,500"]})).tolist() == [0, 1]


def test_a_word_among_numeric_strings_is_refused():
    frame = pd.DataFrame({"level": ["<1"] * 5 + [f"{n}.5" for n in range(25)]})
    with pytest.raises(ValueError, match='"level" holds "<1"'):
        nabe.GaussianNB().fit(frame, [0, 1] * 15)


def test_a_record_batch_has_named_columns():
    batch = pa.record_batch({"a": [0.0, 1, 8, 9], "b": [9.0, 8, 1, 0]})
    for model in nabe.GaussianNB(), nabe.NearestCentroid():
        assert model.fit(batch, [0, 0, 1, 1]).feature_names_in_.tolist() == ["a", "b"]
        with pytest.raises(ValueError, match="same order"):
            model.predict(batch.select(["b", "a"]))
