"""The values that parameters may take, and the error for any other."""

import inspect
import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from numbers import Integral, Real
from typing import Any, TypeAlias

import numpy as np
from scipy import sparse


class InvalidParameterError(ValueError, TypeError):
    """A parameter has the wrong type or value. Like scikit-learn's, it is both kinds of error."""


@dataclass(frozen=True)
class Rule:
    """One kind of value that a parameter takes."""

    wording: str
    accepts: Callable[[Any], bool]


Rules: TypeAlias = Mapping[str, Sequence[Rule]]


def whole(low: int) -> Rule:
    return Rule(
        f"an int from {low}", lambda value: isinstance(value, Integral) and int(value) >= low
    )


def number(low: float = 0, high: float = math.inf, ends: str = "[)") -> Rule:
    """Build the rule for a range.

    `ends` has a square bracket for each end that belongs to the range.
    """

    def accepts(value: Any) -> bool:
        closed = [end for end, bracket in zip((low, high), ends, strict=True) if bracket in "[]"]
        return isinstance(value, Real) and (low < float(value) < high or value in closed)

    return Rule(f"a float in the range {ends[0]}{low}, {high}{ends[1]}", accepts)


def choice(*names: str) -> Rule:
    wording = " or ".join(map(repr, names)) if len(names) < 3 else f"a str among {sorted(names)}"
    return Rule(wording, lambda value: isinstance(value, str) and value in names)


def instance(kind: Any, wording: str) -> Rule:
    return Rule(wording, lambda value: isinstance(value, kind))


def _is_array(value: Any) -> bool:
    is_sized = any(hasattr(value, name) for name in ("__len__", "shape", "__array__"))
    return is_sized and not (np.isscalar(value) or sparse.issparse(value))


NONE = Rule("None", lambda value: value is None)
FLAG = instance(bool | np.bool_, "a bool")
CALLABLE = Rule("a callable", callable)
ARRAY = Rule("an array-like", _is_array)
JOBS = (instance(Integral, "an int"), NONE)
SEED = (whole(0), instance(np.random.RandomState, "a RandomState"), NONE)
VERBOSITY = (whole(0), FLAG)


def check(owner: str, rules: Rules, values: Mapping[str, Any]) -> None:
    """Raise for the first value that no rule of its name accepts."""
    for name, value in values.items():
        if name in rules and not any(rule.accepts(value) for rule in rules[name]):
            *others, last = (rule.wording for rule in rules[name])
            allowed = f"{', '.join(others)} or {last}" if others else last
            raise InvalidParameterError(
                f"The {name!r} parameter of {owner} must be {allowed}, not {value!r}"
            )


def validate(estimator: Any) -> None:
    """Hold an estimator's parameters to the rules in its `_allowed`."""
    check(type(estimator).__name__, estimator._allowed, estimator.get_params(deep=False))


def names_of(kind: type) -> list[str]:
    """The parameters of a class's constructor."""
    return sorted(inspect.signature(kind).parameters)
