"""Naive Bayes on counts, flags and categories, as in scikit-learn."""

from typing import Any, ClassVar

import numpy as np
from scipy import sparse
from sklearn.utils import Tags
from sklearn.utils.validation import check_is_fitted

from . import _core, _table
from ._base import Batch, Incremental, spec
from ._bayes import Bayes, Generative
from ._fitted import fitted
from ._params import ARRAY, FLAG, NONE, Rules, number, whole
from ._table import MISSING, Array, Columns, Data, Labels
from ._warnings import warn

_RULES: Rules = {
    "alpha": [number(), ARRAY],
    "fit_prior": [FLAG],
    "class_prior": [ARRAY, NONE],
    "force_alpha": [FLAG],
}

_MIN_ALPHA = 1e-10
_MAX_CODES = 1 << 24


def _log_proportions(counts: Array) -> Array:
    with np.errstate(divide="ignore", invalid="ignore"):
        return np.log(counts / counts.sum(axis=1, keepdims=True))


class _Discrete(Bayes, Incremental):
    def __init__(
        self,
        *,
        alpha: Any = 1.0,
        force_alpha: bool = True,
        fit_prior: bool = True,
        class_prior: Any = None,
        n_jobs: int | None = None,
    ) -> None:
        self.alpha = alpha
        self.force_alpha = force_alpha
        self.fit_prior = fit_prior
        self.class_prior = class_prior
        self.n_jobs = n_jobs

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.positive_only = tags.classifier_tags.poor_score = True
        return tags

    def _streams(self) -> bool:
        return True

    def _alpha(self) -> Array:
        alpha = np.asarray(self.alpha, float)
        if alpha.shape not in ((), (self.n_features_in_,)):
            raise ValueError(f"alpha has {alpha.size} values for {self.n_features_in_} features")
        if alpha.min() < 0:
            raise ValueError("All values in alpha must be greater than 0.")
        return alpha if self.force_alpha else np.maximum(alpha, _MIN_ALPHA)

    def _settings(self) -> dict[str, Any]:
        if not self.force_alpha and np.min(self.alpha) < _MIN_ALPHA:
            warn(f"alpha too small, so it is set to {_MIN_ALPHA}; force_alpha=True keeps it")
        equal = self.class_prior is None and not self.fit_prior
        return {"priors": self._priors(np.ones(len(self.classes_)) if equal else self.class_prior)}

    def _set_fitted_attributes(self) -> None:
        super()._set_fitted_attributes()
        self._stated = self._alpha(), self.fit_prior, self.class_prior

    @fitted
    def class_count_(self) -> Array:
        return self._statistic("rows")

    @fitted
    def class_log_prior_(self) -> Array:
        _, fit_prior, given = self._stated
        counts = self.class_count_ if fit_prior else np.ones(len(self.classes_))
        with np.errstate(divide="ignore"):
            return np.log(counts / counts.sum() if given is None else given)

    def _check_non_negative(self, numbers: Array) -> None:
        if (numbers < 0).any():
            raise ValueError(f"Negative values in data passed to {type(self).__name__} (input X)")


class _CountsNB(_Discrete):
    """A base for models whose numbers are counts. Strings beside them are categories or text."""

    _text: ClassVar[str]
    _joins_numbers = False
    """Whether a frame's numbers go to the model as one matrix. They do where a column holds lists,
    and in files of formats 1 and 2."""

    def _spec(self) -> str:
        return spec("naive-bayes", text=self._text, alpha=self._alpha().mean())

    def _stated_arrays(self) -> dict[str, Array]:
        return {"alpha": self._alpha()} if np.ndim(self.alpha) else {}

    def _check_entries(self, numbers: Array) -> None:
        self._check_non_negative(numbers)

    def _read(self, X: Any, *, first: bool) -> Data:
        data = super()._read(X, first=first)
        if first:
            self._joins_numbers = isinstance(data, dict) and any(
                np.ndim(it) > 1 for it in data.values()
            )
        return data

    def _adopt(self, model: _core.Model, header: dict[str, Any]) -> None:
        self._joins_numbers = any(column["kind"] == "sparse" for column in header["columns"])
        super()._adopt(model, header)

    def _to_model_input(self, data: Data) -> Data:
        if not isinstance(data, dict):
            counts = sparse.csr_array(data, dtype=float)
            self._check_entries(counts.data)
            return counts
        numbers = {name: cells for name, cells in data.items() if isinstance(cells, np.ndarray)}
        for cells in numbers.values():
            self._check_entries(cells)
        if not (numbers and self._joins_numbers):
            return data
        joined = self._to_model_input(_table.matrix(numbers))
        others = {name: cells for name, cells in data.items() if name not in numbers}
        return {next(iter(numbers)): joined, **others} if others else joined

    def _labelled(self, batch: Batch) -> tuple[Columns, dict[str, Any]]:
        table, roles = super()._labelled(batch)
        return table, roles | {"counts": True}

    @fitted
    def feature_count_(self) -> Array:
        return self._statistic("term_counts")

    @fitted
    def feature_log_prob_(self) -> Array:
        return self._log_probabilities(self._stated[0])

    def _log_probabilities(self, alpha: Array) -> Array:
        return _log_proportions(self.feature_count_ + alpha)


class MultinomialNB(_CountsNB):
    """Naive Bayes on counts, such as of words, as in scikit-learn. Missing counts are skipped."""

    _allowed: ClassVar[Rules] = _RULES
    _text = "multinomial"


class ComplementNB(_CountsNB):
    """Naive Bayes on the counts of all the other classes, as in scikit-learn.

    As there, the priors play no part. Missing counts are skipped.
    """

    _allowed: ClassVar[Rules] = {**_RULES, "norm": [FLAG]}
    _text = "complement"

    def __init__(
        self,
        *,
        alpha: Any = 1.0,
        force_alpha: bool = True,
        fit_prior: bool = True,
        class_prior: Any = None,
        norm: bool = False,
        n_jobs: int | None = None,
    ) -> None:
        shared = {"force_alpha": force_alpha, "fit_prior": fit_prior}
        super().__init__(alpha=alpha, class_prior=class_prior, n_jobs=n_jobs, **shared)
        self.norm = norm

    def _spec(self) -> str:
        return f"{super()._spec()},norm={str(self.norm).lower()}"

    def _settings(self) -> dict[str, Any]:
        return {**super()._settings(), "priors": self._priors(np.ones(len(self.classes_)))}

    def predict_joint_log_proba(self, X: Any) -> Array:
        """Return each class's score, which includes no prior."""
        return super().predict_joint_log_proba(X) + np.log(np.count_nonzero(self.class_count_))

    @fitted
    def feature_all_(self) -> Array:
        return self.feature_count_.sum(axis=0)

    def _log_probabilities(self, alpha: Array) -> Array:
        logs = _log_proportions(self.feature_all_ - self.feature_count_ + alpha)
        is_normed = "norm" in self._tuned()
        return logs / logs.sum(axis=1, keepdims=True) if is_normed else -logs


class BernoulliNB(_CountsNB):
    """Naive Bayes on flags, as in scikit-learn: a number above `binarize` is a yes.

    With `binarize=None`, a number from 0 to 1 is that fraction of a yes.
    A missing cell is neither a yes nor a no.
    """

    _allowed: ClassVar[Rules] = {**_RULES, "binarize": [number(), NONE]}
    _text = "bernoulli"

    def __init__(
        self,
        *,
        alpha: Any = 1.0,
        force_alpha: bool = True,
        binarize: float | None = 0.0,
        fit_prior: bool = True,
        class_prior: Any = None,
        n_jobs: int | None = None,
    ) -> None:
        shared = {"force_alpha": force_alpha, "fit_prior": fit_prior}
        super().__init__(alpha=alpha, class_prior=class_prior, n_jobs=n_jobs, **shared)
        self.binarize = binarize

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.positive_only = False
        return tags

    def _check_entries(self, numbers: Array) -> None:
        if self.binarize is None and ((numbers < 0) | (numbers > 1)).any():
            raise ValueError("with binarize=None, X may hold only numbers from 0 to 1")

    def _spec(self) -> str:
        key = "fractions=true" if self.binarize is None else f"threshold={float(self.binarize)}"
        return f"{super()._spec()},{key}"

    def _log_probabilities(self, alpha: Array) -> Array:
        missing = np.zeros(self.feature_count_.shape)
        for row, sums in zip(missing, self._sums, strict=True):
            row += sums["missing_terms"] if sums["missing_terms"].size else 0
        present = self.class_count_[:, None] - missing
        with np.errstate(divide="ignore", invalid="ignore"):
            return np.log((self.feature_count_ + alpha) / (present + 2 * alpha))


def _as_labels(cells: Labels | Array, min_count: int, *, only_present: bool = False) -> Labels:
    """Convert codes to labels, where every code up to the largest is a category.

    `only_present` lists fewer, for queries.
    """
    if isinstance(cells, Labels):
        return Labels(cells.values, cells.codes)
    count = int(np.fmax.reduce(cells, initial=min_count - 1)) + 1
    if only_present and count > len(cells):
        values, codes = _table.factorise(np.floor(cells).tolist())
        return Labels([_table.spell(value) for value in values], codes)
    if count > _MAX_CODES:
        raise ValueError(f"the code {count - 1} is past the limit of {_MAX_CODES}; pass strings")
    codes = np.where(np.isnan(cells), MISSING, cells).astype(np.uint32)
    return Labels([str(code) for code in range(count)], codes)


class CategoricalNB(Generative, _Discrete):
    """Naive Bayes on categories, as in scikit-learn.

    A column holds codes from 0, or strings. Missing cells and unseen categories are skipped.
    """

    _allowed: ClassVar[Rules] = {
        **_RULES,
        "alpha": [number()],
        "min_categories": [whole(1), ARRAY, NONE],
    }
    _has_fractions = False

    def __init__(
        self,
        *,
        alpha: float = 1.0,
        force_alpha: bool = True,
        fit_prior: bool = True,
        class_prior: Any = None,
        min_categories: Any = None,
        n_jobs: int | None = None,
    ) -> None:
        shared = {"force_alpha": force_alpha, "fit_prior": fit_prior}
        super().__init__(alpha=alpha, class_prior=class_prior, n_jobs=n_jobs, **shared)
        self.min_categories = min_categories

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.categorical = True
        return tags

    def _spec(self) -> str:
        return spec("naive-bayes", alpha=self._alpha(), declared=True)

    def _categories(self, data: Data) -> Columns:
        """The columns, each of which must hold codes or strings."""
        names = data if isinstance(data, dict) else (f"x{at}" for at in range(data.shape[1]))
        columns = _table.split(data, names)
        for name, cells in columns.items():
            if _table.is_numbers(cells):
                self._check_non_negative(cells)
                if np.isinf(cells).any():
                    raise ValueError(f"column {name!r} holds infinity")
            elif not isinstance(cells, Labels):
                raise ValueError(f"column {name!r} holds neither codes nor strings")
        return columns

    def _fit_checked(self, batch: Batch) -> None:
        codes = filter(_table.is_numbers, self._categories(batch.data).values())
        had = self._has_fractions and not batch.first
        self._has_fractions = had or any((cells % 1 > 0).any() for cells in codes)
        super()._fit_checked(batch)

    def _python_only_part(self) -> str | None:
        return "codes that were cut to whole numbers" if self._has_fractions else None

    def _queries(self, X: Any) -> Data:
        check_is_fitted(self)
        columns = self._categories(self._read(X, first=False))
        return {name: _as_labels(cells, 1, only_present=True) for name, cells in columns.items()}

    def _to_model_input(self, data: Data) -> Data:
        min_count = np.asarray(1 if self.min_categories is None else self.min_categories)
        if min_count.dtype.kind not in "iu" or min_count.shape not in ((), (self.n_features_in_,)):
            raise ValueError("min_categories is an integer, or one for each feature")
        columns = self._categories(data)
        counts = zip(columns, np.broadcast_to(min_count, len(columns)), strict=True)
        return {name: _as_labels(columns[name], count) for name, count in counts}

    def _restore(self, columns: dict[str, Array]) -> Any:
        coded = (name for name, cells in columns.items() if all(map(str.isdecimal, cells)))
        return super()._restore(columns | {name: columns[name].astype(int) for name in coded})

    def _set_fitted_attributes(self) -> None:
        super()._set_fitted_attributes()
        by_class = (sums["value_counts"] for sums in self._sums)
        self.category_count_ = [np.array(counts) for counts in zip(*by_class, strict=True)]
        self.n_categories_ = np.array([counts.shape[1] for counts in self.category_count_])
        self.feature_log_prob_ = [_log_proportions(c + self._alpha()) for c in self.category_count_]
