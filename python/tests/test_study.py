"""`compare`, `audit`, `plot` and `bayes_error`."""

import json
import pickle
from xml.etree import ElementTree

import numpy as np
import pandas as pd
import polars as pl
import pytest
from scipy import sparse
from scipy.stats import norm

import nabe

MODELS = ["knn:k=3", "naive-bayes"]


def scores(document):
    return {model["name"]: model["score"] for model in document["models"]}


def test_files_frames_and_the_command_agree(command, penguins, penguins_path):
    flags = ["--target", "species", "--model", MODELS[0], "--model", MODELS[1], "--seed", 4]
    expected = json.loads(command("compare", penguins_path, *flags, "--json"))
    frames = pd.read_csv(penguins_path), pl.read_csv(penguins_path, null_values="NA")
    for source in *((data, "species") for data in (penguins_path, *frames)), penguins:
        found = nabe.compare(*source, models=MODELS, seed=4).to_dict()
        assert found.keys() == expected.keys()
        assert (found["columns"], scores(found)) == (expected["columns"], scores(expected))


@pytest.mark.parametrize("form", [np.asarray, sparse.csr_array])
def test_arrays_with_a_test_set(form, counts):
    x, y, _ = counts
    test = form(x[200:]), y[200:]
    result = nabe.compare(form(x[:200]), y[:200], models="qda:shrinkage=0", test=test, positive=1)
    best = result.fit_best()
    assert type(best) is nabe.QuadraticDiscriminantAnalysis
    assert best.score(*test) == pytest.approx(result.models[0]["score"])


def test_results_show_names_as_text(penguins, tmp_path):
    name = "<b>\x1b[31m"
    frame = penguins[0].assign(**{name: penguins[1]})
    result = nabe.compare(frame, models=MODELS, metric="log_loss", ignore="year")
    assert (result.target, result.metric) == (name, "log-loss")
    assert [column["name"] for column in result.columns if not column["used"]] == ["year"]
    result.report(tmp_path / "report.html")
    for text in result._repr_html_(), (tmp_path / "report.html").read_text():
        assert "naive-bayes" in text
        assert "<b>\x1b" not in text
    assert "knn:k=3" in repr(result)
    assert "\x1b" not in repr(result)
    assert pickle.loads(pickle.dumps(result)).to_dict() == result.to_dict()


def test_audit_finds_a_leak(penguins):
    x, y = penguins
    found = nabe.audit(x.assign(tag=y.str.upper()), y)
    assert ("leak", "tag") in [(w["code"], w.get("column")) for w in found.to_dict()["warnings"]]
    assert "tag" in found._repr_html_()


def test_the_bayes_error_of_two_gaussians():
    y = np.arange(3000) % 2
    x = np.random.default_rng(0).normal(size=(3000, 2)) + [2, 0] * y[:, None]
    lower, upper = nabe.bayes_error(x, y)
    assert 0.1 < lower < norm.cdf(-1) < upper + 0.015 < 0.2


def test_plot(penguins, tmp_path):
    picture = nabe.plot(*penguins, models=MODELS, x="bill_length_mm", y="body_mass_g")
    text = "".join(ElementTree.fromstring(picture._repr_svg_()).itertext())
    assert all(word in text for word in ("bill_length_mm", "Gentoo", "knn:k=3"))
    picture.save(tmp_path / "regions.png")
    assert (tmp_path / "regions.png").read_bytes().startswith(b"\x89PNG")
    with pytest.raises(ValueError, match="svg"):
        picture.save(tmp_path / "regions.gif")


def test_mistakes(penguins_path):
    with pytest.raises(ValueError, match='did you mean "species"'):
        nabe.compare(penguins_path, "specie")
    with pytest.raises(TypeError, match="'fold'"):
        nabe.compare(penguins_path, fold=3)
    with pytest.raises(FileNotFoundError):
        nabe.audit(penguins_path.with_name("absent.csv"))


def test_names_are_not_taken_for_the_target(penguins):
    X, y = penguins
    named = X.assign(species=y, name=[f"bird {row}" for row in range(len(y))])
    with pytest.raises(ValueError, match="looks like names or text"):
        nabe.compare(named)
