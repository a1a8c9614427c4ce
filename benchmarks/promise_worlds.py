"""Simulated tables and vectors under each awkward condition, with the truth behind them."""

from dataclasses import dataclass, field

import numpy as np
import pandas as pd
from scipy.special import expit
from scipy.stats import norm

CONDITIONS = [
    "plain",
    "copies",
    "near copies",
    "groups",
    "time",
    "weights",
    "rare class",
    "few rows",
    "many columns",
    "skew",
    "wild value",
    "filter",
    "update",
]
ROWS, FRESH = 400, 2000


@dataclass
class Tables:
    train: pd.DataFrame
    fresh: pd.DataFrame
    least_error: float
    """The Bayes error, or the standard deviation of the noise."""
    flags: list[str] = field(default_factory=list)
    added: pd.DataFrame | None = None


def _draw(condition, random, rows, has_classes, *, first_day=0, level=0.0, noise=0.7):
    """A table with the target `y`, and the least error on its rows."""
    x = random.normal(size=(rows, 60 if condition == "many columns" else 4))
    kind, extra, columns = random.integers(3, size=rows), np.zeros(rows), {}
    if condition == "groups":
        group = np.arange(rows) // 8
        x, extra = x[group] + 0.3 * random.normal(size=x.shape), random.normal(size=rows)[group]
        columns["site"] = [f"s{number}" for number in group]
    if condition == "few rows":
        x = random.integers(2, size=(rows, 1)).astype(float)
    signal = np.sin(2 * x[:, 0]) + x[:, -1] + 0.7 * (kind - 1) + extra
    if condition == "many columns":
        signal = x @ np.resize([0.3, -0.3], x.shape[1])
        x = x + 2 * random.normal(size=(rows, 1))
    if condition == "time":
        day = first_day + np.arange(rows)
        columns["day"] = pd.Timestamp("2020-01-06") + pd.to_timedelta(day, "D")
        signal += level + 0.8 * (day % 7 > 4) + 0.003 * day - 1
    if condition == "weights":
        columns["w"] = random.integers(500, 5000, rows)
    if condition == "skew":
        x = np.exp(x)
    table = pd.DataFrame(x.round(4)).add_prefix("x").assign(kind=np.array(list("abc"))[kind])
    table = table.assign(**columns)
    spread = noise * np.where(kind == 2, 3, 1) if condition == "filter" else np.full(rows, noise)
    if has_classes:
        chance = expit((signal - (2.6 if condition == "rare class" else 0)) / spread)
        y = np.where(random.random(rows) < chance, "yes", "no")
        if condition == "groups":  # a new group's own effect cannot be known
            effects = norm.ppf(np.arange(0.005, 1, 0.01))[:, None]
            chance = expit((signal - extra + effects) / spread).mean(axis=0)
        return table.assign(y=y), np.minimum(chance, 1 - chance).mean()
    errors = random.lognormal(size=rows) / 2.16 if condition == "skew" else random.normal(size=rows)
    if condition == "rare class":
        is_rare = random.random(rows) < 0.03
        table["kind"], signal = table["kind"].mask(is_rare, "d"), signal + 5 * is_rare
    return table.assign(y=signal + spread * errors), np.sqrt(np.mean(spread**2 + extra**2))


def tables(condition, seed, has_classes, rows=ROWS):
    """Training rows, and fresh rows of the kind that the promise is about."""
    random = np.random.default_rng([seed, has_classes, CONDITIONS.index(condition)])

    def draw(count, **changes):
        return _draw(condition, random, count, has_classes, **changes)

    if condition == "time":
        walk, ahead = np.cumsum(0.06 * random.normal(size=2 * rows)), rows // 5
        train, least = draw(rows, level=walk[:rows])
        later = [draw(ahead, first_day=rows, level=walk[rows : rows + ahead]) for _ in range(10)]
        fresh = pd.concat(table for table, _ in later)
        return Tables(train, fresh, least, ["--order", "day"])
    if condition == "update":
        sizes, noises = (rows // 4, 3 * rows // 4), (0.2, 1.5)
        train, added = (draw(size, noise=it)[0] for size, it in zip(sizes, noises, strict=True))
        fresh = [draw(5 * size, noise=it)[0] for size, it in zip(sizes, noises, strict=True)]
        return Tables(train, pd.concat(fresh), np.nan, added=added)
    is_copied = condition.endswith("copies")
    train, (fresh, least) = draw(rows // 2 if is_copied else rows)[0], draw(FRESH)
    if is_copied:
        train = train.loc[train.index.repeat(random.integers(1, 6, len(train)))]
    if condition == "near copies":
        numbers = [name for name in train if name.startswith("x")]
        train[numbers] += random.normal(0, 0.01, train[numbers].shape).round(4)
    if condition == "wild value":
        train.loc[7, "x0" if has_classes else "y"] = 9999
    flags = {"groups": ["--group", "site"], "weights": ["--weight", "w"]}.get(condition, [])
    return Tables(train, fresh, least, flags)


@dataclass
class Vectors:
    rows: np.ndarray
    queries: np.ndarray
    among: np.ndarray | None = None
    added: int = 0
    """The number of last rows that are added after the others were indexed."""
    removed: np.ndarray | None = None


def vectors(condition, seed, rows=16_000, queries=200):
    """Embeddings about topics, and new queries. None where the condition needs labels."""
    random = np.random.default_rng([seed, CONDITIONS.index(condition)])
    width = 256 if condition == "many columns" else 48
    # Topics overlap in most repeats, and lie apart in the others.
    spacing = 0.8 if seed % 3 == 1 else 0.25
    mix, centres = random.normal(size=(12, width)), spacing * random.normal(size=(120, width))

    def draw(count, topics=None):
        topics = random.integers(100, size=count) if topics is None else topics
        within = np.tanh(random.normal(size=(count, 12)) @ mix / 3)
        return centres[topics] + within + 0.2 * random.normal(size=(count, width))

    topic = random.integers(100, size=rows)
    found = Vectors(draw(rows, topic), draw(queries))
    match condition:
        case "weights":
            return None
        case "copies":
            found.rows = np.tile(found.rows[: rows // 4], (4, 1))
        case "near copies" | "groups":
            size, noise = (20, 0.02) if condition == "near copies" else (8, 0.25)
            found.rows = np.repeat(found.rows[: rows // size], size, axis=0)
            found.rows += random.normal(0, noise, found.rows.shape)
        case "time":  # later questions are about new topics, or about two at once
            new = draw(queries // 2, random.integers(100, 120, queries // 2))
            found.queries = np.vstack([new, (draw(queries // 2) + draw(queries // 2)) / 2**0.5])
        case "rare class":
            found.rows[:400] = draw(400, random.integers(100, 120, 400))
            found.queries = draw(queries, random.integers(100, 120, queries))
        case "few rows":
            found.rows = found.rows[random.integers(300, size=rows)]
        case "skew":
            found.rows, found.queries = np.exp(found.rows / 2), np.exp(found.queries / 2)
        case "wild value":
            found.rows[7, 0] = 1e9
        case "filter":
            found.among = np.flatnonzero(topic % 10 == 0 if seed % 2 else np.arange(rows) % 10 == 0)
        case "update":
            found.added, found.removed = rows // 8, np.flatnonzero(topic < 15)
    return found
