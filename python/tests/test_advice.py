"""Advice names what a Python caller can type, and comes before long work."""

import ast
import re
import warnings

import numpy as np
import pandas as pd
import pytest

import nabe


@pytest.fixture
def rare():
    rng, bad = np.random.default_rng(0), np.arange(400) % 20 == 0
    columns = {"x": rng.normal(size=400) + bad, "z": rng.normal(size=400)}
    return pd.DataFrame(columns | {"y": np.where(bad, "bad", "good")})


def keyword(name, text):
    """The suggested argument, as Python reads it."""
    value = re.search(rf'\b{name}=(\{{.*?\}}|\[.*?\]|".*?")', text)[1]
    return {name: ast.literal_eval(value)}


def message(result, code):
    return next(warning["message"] for warning in result.warnings if warning["code"] == code)


def test_suggested_arguments_can_be_pasted(rare):
    frame = rare.assign(**{'row "no"': range(400), "the answer": rare.y.str.upper()})
    found = nabe.compare(frame, "y", models="lda")
    assert not re.search(r"--[a-z]", repr(found) + str(found.to_dict()))
    choices = keyword("ignore", message(found, "leak"))
    choices |= keyword("types", message(found, "identifier"))
    choices |= keyword("metric", message(found, "imbalance"))
    again = nabe.compare(frame, "y", models="lda", **choices)
    assert [c["name"] for c in again.columns if not c["used"]] == ["the answer"]
    assert again.metric != found.metric


def test_a_reader_s_fix_can_be_pasted(tmp_path):
    path = tmp_path / "t.csv"
    path.write_text("day,y\n" + "01/02/2020,a\n03/04/2020,b\n" * 5)
    with pytest.raises(ValueError, match="date_format=") as refused:
        nabe.audit(path)
    found = nabe.audit(path, **keyword("date_format", str(refused.value)))
    assert found.columns[0]["kind"] == "date"


def test_no_option_is_suggested_to_a_caller_that_lacks_it(rare):
    with pytest.raises(ValueError, match="make it NaN") as refused:
        nabe.GaussianNB().fit([[0], [np.inf]], [0, 1])
    assert "=" not in str(refused.value)
    with pytest.raises(ValueError, match="missing") as refused:
        nabe.compare(rare, models="lda", test=rare.drop(columns="x"))
    assert "delimiter" not in str(refused.value)


def test_many_notes_of_one_kind_print_as_one(rare):
    found = nabe.audit(rare.assign(**{f"k{at}": 0 for at in range(30)}), "y")
    assert repr(found).count("constant:") == 1
    assert sum(warning["code"] == "constant" for warning in found.warnings) == 30


def test_a_target_of_names_is_warned_of_before_the_work():
    frame = pd.DataFrame({"x": np.linspace(0, 1, 300), "name": [f"n{at}" for at in range(300)]})
    with warnings.catch_warnings():
        warnings.simplefilter("error")
        # The bad settings would be refused as soon as the work began.
        with pytest.raises(UserWarning, match="name"):
            nabe.compare(frame, "name", models="no-such-model")
        with pytest.raises(UserWarning, match="looks like names"):
            nabe.AutoClassifier(time_limit=-1).fit(frame[["x"]], frame.name)
