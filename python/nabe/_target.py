"""Targets and row weights, checked and encoded."""

from typing import Any

import numpy as np
from scipy import sparse
from sklearn.utils import check_array, column_or_1d

from . import _core
from ._table import MISSING, Array, factorise, spell
from ._warnings import warn


def as_array(y: Any, owner: object, *, several: bool = False) -> Array:
    """Check y, which has one value a row, or with `several` perhaps one for each output."""
    if y is None:
        name = type(owner).__name__
        raise ValueError(f"{name} requires y to be passed, but the target y is None")
    if sparse.issparse(y):
        raise ValueError("y is sparse, which a target cannot be; pass y.toarray()")
    y = np.asarray(y)
    if y.dtype.kind == "c":
        raise ValueError("Complex data not supported")
    return y if y.ndim == 1 or (several and y.ndim == 2) else column_or_1d(y, warn=True)


def encode(y: Array) -> tuple[Array, Array]:
    """The classes in order, and each row's position among them."""
    if y.dtype.kind in "iu" and y.size and y.min() >= 0 and y.max() < 1 << 16:
        # Counting takes a tenth of the time that sorting does.
        present = np.bincount(y.astype(np.intp, copy=False)) > 0
        return np.flatnonzero(present).astype(y.dtype), (present.cumsum() - 1).astype(np.uint32)[y]
    if y.dtype == object:
        values, codes = factorise(y)
        _check_no_missing(codes == MISSING)
        try:
            classes, positions = np.unique(np.fromiter(values, object), return_inverse=True)
        except TypeError:
            raise ValueError("Unknown label type: y mixes strings and numbers") from None
        if not all(isinstance(value, str | bool) for value in values):
            raise ValueError("Unknown label type: unknown. Give y a type other than object.")
        return classes, positions.astype(np.uint32)[codes]
    if y.dtype.kind == "f":
        _check_no_missing(np.isnan(y))
        if np.isinf(y).any() or (y != np.floor(y)).any():
            raise ValueError("Unknown label type: continuous. A classifier needs classes.")
    classes, codes = np.unique(y, return_inverse=True)
    return classes, codes.astype(np.uint32)


def with_new(classes: Array, y: Array) -> Array:
    """Known classes and any others of y, in order."""
    known = classes.tolist()
    if not (new := [value for value in encode(y)[0].tolist() if value not in known]):
        return classes
    if classes.dtype == bool or isinstance(known[0], str | bytes) != isinstance(
        new[0], str | bytes
    ):
        raise ValueError(f"The target label(s) {new} in y are of another type than {classes}")
    wide = {"i": np.int64, "u": np.int64, "f": float, "O": object}.get(classes.dtype.kind)
    # A model from the command may have its classes in another order, which then stays.
    every = sorted(known + new) if known == sorted(known) else known + new
    return np.array(every, wide)


def encode_among(y: Array, classes: Array) -> Array:
    """Each row's position among classes that are already known."""
    found, codes = encode(y)
    positions = {value: at for at, value in enumerate(classes.tolist())}
    if new := [value for value in found.tolist() if value not in positions]:
        raise ValueError(
            f"The target label(s) {new} in y do not exist in the initial classes {classes}; "
            "name every class in the first call of partial_fit"
        )
    return np.array([positions[value] for value in found.tolist()], np.uint32)[codes]


def respelt(y: Any, classes: Array) -> Array:
    """The labels, each as the class that has its value: 1.0 or True may become "1"."""
    values, codes = factorise(np.ravel(y).tolist())
    _check_no_missing(codes == MISSING)
    spelt = names(classes)
    by_name = dict(zip(spelt, classes.tolist(), strict=True))
    by_value = dict(zip(_core.value_keys(spelt), classes.tolist(), strict=True))
    keys = _core.value_keys([spell(value) for value in values])
    known = [
        by_name.get(spell(value), by_value.get(key, value))
        for value, key in zip(values, keys, strict=True)
    ]
    if classes.dtype != object:
        return np.array(known)[codes]
    return np.array([spell(label) for label in known], object)[codes]


def name_among(label: Any, classes: Array) -> str:
    """The model's name for a class, which may be given as 1, 1.0 or True."""
    return dict(zip(classes.tolist(), names(classes), strict=True)).get(label, str(label))


def warn_of_names(classes: int, rows: int) -> None:
    if rows > 20 and classes > round(rows / 2):
        warn(
            "The number of unique classes is greater than 50% of the number of samples: "
            f"with {classes} in {rows} rows, y looks like names or amounts, and fitting may be slow"
        )


def _check_no_missing(missing: Array) -> None:
    if missing.any():
        raise ValueError(f"Input y contains NaN or None, first at position {missing.argmax()}")


def regression_values(y: Array) -> Array:
    return check_array(y, dtype=np.float64, ensure_2d=False, input_name="y")


def weights(sample_weight: Any, rows: int) -> Array | None:
    if sample_weight is None:
        return None
    given = np.asarray(sample_weight, dtype=float)
    if given.shape not in ((), (rows,)):
        raise ValueError(f"sample_weight.shape == {given.shape}, expected {(rows,)}")
    if not (np.isfinite(given) & (given >= 0)).all():
        raise ValueError("sample_weight holds a missing, infinite or negative weight")
    if not given.any():
        raise ValueError("Sample weights must contain at least one non-zero number")
    return np.full(rows, given)


def prior_shares(priors: Any, classes: Array, noun: str = "Priors") -> Array:
    """Normalise the priors. `noun` is as the same class's error in scikit-learn spells it."""
    given = np.asarray(priors, float)
    if given.shape != classes.shape:
        raise ValueError("Number of priors must match number of classes.")
    if not (given >= 0).all() or not 0 < given.sum() < np.inf:
        raise ValueError(f"{noun} must be non-negative, and not all zero.")
    return given / given.sum()


def names(classes: Array) -> list[str]:
    """Classes as a model file has them."""
    return [label.decode() if isinstance(label, bytes) else str(label) for label in classes]


def parse(names: list[str], dtype: str | None) -> Array:
    """Classes from their names in a model file. With no type on record, integers are integers."""
    try:
        if dtype is None:
            numbers = np.array([int(name) for name in names], np.int64)
            return numbers if list(map(str, numbers)) == names else np.array(names, object)
        if np.dtype(dtype) == bool:
            return np.array([["false", "true"].index(name.lower()) for name in names], bool)
        return np.array(names).astype(dtype if np.dtype(dtype).kind != "U" else str)
    except (ValueError, OverflowError):
        return np.array(names, object)
