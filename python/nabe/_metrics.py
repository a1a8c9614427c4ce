"""The names of scoring metrics, as nabe or scikit-learn writes them."""

from typing import Any

from . import _core

_SKLEARN_NAMES = {
    "f1-macro": "f1",
    "f1-micro": "accuracy",
    "mean-absolute-error": "mae",
    "mean-poisson-deviance": "poisson-deviance",
    "mean-squared-error": "rmse",  # its root ranks models in the same order
    "precision-micro": "accuracy",
    "recall-macro": "balanced-accuracy",
    "recall-micro": "accuracy",
    "recall-weighted": "accuracy",
    "roc-auc": "auc",
    "roc-auc-ovr": "auc",
    "root-mean-squared-error": "rmse",
}


def _key(metric: Any) -> str:
    name = getattr(metric, "__name__", metric)
    is_sklearn = str(getattr(metric, "__module__", "")).startswith("sklearn.metrics")
    if not (isinstance(metric, str) or (is_sklearn and isinstance(name, str))):
        raise ValueError(f'metric is a name, such as "accuracy" or "roc_auc", not {metric!r}')
    name = name.replace("_", "-").removeprefix("neg-")
    return name.removesuffix("-score-loss").removesuffix("-score")


def own_name(metric: Any) -> str:
    """Return nabe's name for a metric's name or for a function in `sklearn.metrics`."""
    name = _SKLEARN_NAMES.get(_key(metric), _key(metric))
    if name not in _core.metric_names():
        raise ValueError(
            f"there is no metric {metric!r}; choose among {', '.join(_core.metric_names())}, "
            "or scikit-learn's names for them"
        )
    return name


def check_averaging(metric: Any, classes: int, positive: Any) -> None:
    """Raise if f1_macro is asked for where nabe would report one class's F1."""
    if _key(metric) == "f1-macro" and (classes == 2 or positive is not None):
        raise ValueError(
            "with two classes or positive=, nabe's F1 is that of one class and not f1_macro; "
            'use metric="f1" or metric="balanced_accuracy"'
        )
