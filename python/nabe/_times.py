"""Times as numbers, in the units that files are read in: days for dates, and else seconds."""

import datetime
from typing import Any

import numpy as np
from numpy.typing import NDArray

_EPOCH = np.datetime64(0, "us")
_MICROSECONDS_A_DAY = 86_400e6


class Seconds(np.ndarray[Any, Any]):
    """Numbers that were durations or clock times, so that a file may write them as such."""

    clock = True


def days(dates: NDArray[Any]) -> NDArray[Any]:
    """Convert dates to days since 1970."""
    return (dates.astype("datetime64[us]") - _EPOCH) / np.timedelta64(1, "us") / _MICROSECONDS_A_DAY


def dates(days: NDArray[Any]) -> NDArray[Any]:
    return _EPOCH + np.round(days * _MICROSECONDS_A_DAY).astype("timedelta64[us]")


def seconds(durations: NDArray[Any]) -> NDArray[Any]:
    if np.datetime_data(durations.dtype)[0] in ("Y", "M"):
        raise ValueError("months and years have no fixed length; give durations in days or less")
    return np.asarray(durations / np.timedelta64(1, "s")).view(Seconds)


def to_date(value: Any) -> np.datetime64:
    """Convert a value to a NumPy date, in UTC if it has a time zone."""
    if isinstance(value, datetime.datetime) and (offset := value.utcoffset()) is not None:
        return np.datetime64(value.replace(tzinfo=None), "us") - np.timedelta64(offset)
    return np.datetime64(value, "us")


def zoned(values: list[Any]) -> bool | None:
    """Whether these dates have a time zone, if any has a time of day."""
    found = {it.utcoffset() is not None for it in values if isinstance(it, datetime.datetime)}
    if len(found) > 1:
        raise ValueError("a column has times with and without a time zone; give each one its zone")
    return found.pop() if found else None


def to_seconds(value: Any) -> float:
    """Return the seconds of a duration, or from midnight to a clock time."""
    if isinstance(value, datetime.time):
        return 3600 * value.hour + 60 * value.minute + value.second + value.microsecond / 1e6
    if hasattr(value, "to_timedelta64"):  # pandas' total_seconds drops the nanoseconds
        value = value.to_timedelta64()
    if isinstance(value, np.timedelta64):
        return float(seconds(np.asarray(value)))
    return value.total_seconds()
