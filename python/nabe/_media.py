"""Columns of sound, pictures and encoded text, as the numbers that a model learns from."""

import json
import os
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from . import _core
from ._table import MISSING, Array, Columns, Drawn, Labels
from ._warnings import warn


def draw(columns: Columns, encoder: str | os.PathLike[str] | None, n_jobs: int | None) -> Columns:
    """The training columns, with their paths as numbers, and their text too under an `encoder`."""
    kinds = {
        name: cells.medium or ("text" if len(columns) == 1 else None)
        for name, cells in columns.items()
        if isinstance(cells, Labels) and (cells.medium or (encoder and not cells.nominal))
    }
    if not kinds and not encoder:
        return columns
    if not kinds:
        raise ValueError("the encoder needs a column of text, or of pictures as pathlib.Path")
    return columns | _drawn({name: columns[name] for name in kinds}, kinds, None, encoder, n_jobs)


def draw_again(columns: Columns, trained: list[Mapping[str, Any]], n_jobs: int | None) -> Columns:
    """Later rows, with the numbers that the `trained` columns had."""
    known = [it for it in trained if "recipe" in it and isinstance(columns.get(it["name"]), Labels)]
    if not known:
        return columns
    recipes = json.dumps({it["name"]: it["recipe"] for it in known})
    return columns | _drawn(
        {it["name"]: columns[it["name"]] for it in known}, {}, recipes, None, n_jobs
    )


def draw_for_index(cells: Sequence[Any], source: str, n_jobs: int | None) -> Array:
    """The vectors of files or texts, drawn as the command drew those of an index."""
    name, recipe = json.loads(source)
    labels = Labels([os.fspath(cell) for cell in cells], np.arange(len(cells), dtype=np.uint32))
    return _drawn({name: labels}, {}, json.dumps({name: recipe}), None, n_jobs)[name].numbers


def _drawn(
    columns: Columns,
    kinds: Mapping[str, str | None],
    recipes: str | None,
    encoder: Any,
    n_jobs: int | None,
) -> Columns:
    stated = json.dumps({name: kind for name, kind in kinds.items() if kind})
    found, notes = _core.draw_features(
        columns, stated, recipes, encoder and os.fspath(encoder), n_jobs
    )
    for note in notes:
        warn(note)
    return {name: Drawn(numbers, recipe, columns[name]) for name, numbers, recipe in found}


def without_undecodable(data: Any, weights: Array | None) -> Array | None:
    """The rows' weights, with 0 for a row whose file gave no numbers."""
    for cells in data.values() if isinstance(data, dict) else ():
        if isinstance(cells, Drawn):
            broken = np.isnan(cells.numbers[:, 0]) & (cells.source.codes != MISSING)
            if cells.source.medium and broken.any():
                weights = np.where(broken, 0.0, 1.0 if weights is None else weights)
    return weights


def file_names(data: Any) -> Labels | None:
    """The paths in the first column of sound or pictures."""
    drawn = (it for it in data.values() if isinstance(it, Drawn)) if isinstance(data, dict) else ()
    paths = (it.source for it in drawn if json.loads(it.recipe)["medium"] != "text")
    return next((Labels(it.values, it.codes) for it in paths), None)
