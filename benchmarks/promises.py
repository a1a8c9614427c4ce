"""The gap between what nabe states and what fresh rows show, for each promise and condition.

    benchmarks/run promises [REPEATS | summary] [CONDITION ...]

A gap is in points, and is negative where nabe stated too much. A cell fails if its mean over the
repeats is negative by more than its sampling error.
"""

import io
import json
import subprocess
import sys
import tempfile
from collections import defaultdict

import numpy as np
import pandas as pd
from promise_worlds import CONDITIONS, ROWS, tables, vectors
from scipy import stats
from scipy.spatial.distance import cdist

import nabe

COVERAGE, RECALL, FALSE_ALARMS = 0.9, 0.95, 0.01
QUANTILES = (0.1, 0.9)
BOTH = ["knn", "additive", "kriging", "auto"]
CLASSIFIERS = ["naive-bayes", "lda", "qda", "gmm", "aode", "knn-density"]
WITH_SETS = [*BOTH, "knn-density"]
WITH_DRIFT = ["knn", "naive-bayes"]
LEVEL = 0.001
"""A true promise fails this share of its cells, which is under one in the whole matrix."""


class RefusedError(Exception):
    pass


def run(folder, *words):
    done = subprocess.run(["nabe", *words], cwd=folder, capture_output=True, text=True)
    if done.returncode == 1 and "held-out rows" in done.stderr:
        raise RefusedError
    if done.returncode:
        raise RuntimeError(done.stderr)
    return done.stdout


def compared(folder, world, models):
    world.train.to_csv(f"{folder}/train.csv", index=False)
    named = [word for model in models for word in ("--model", model)]
    return json.loads(run(folder, "compare", "train.csv", *world.flags, *named, "--json"))


def least_error_gap(condition, seed, has_classes):
    """On more rows than the other promises, since on few the lower end is simply 0."""
    world = tables(condition, seed, has_classes, rows=5 * ROWS)
    with tempfile.TemporaryDirectory() as folder:
        report = compared(folder, world, ["zero-r" if has_classes else "mean"])
    lower = report["bayes_error" if has_classes else "noise_floor"]["lower"]
    return (world.least_error - lower) / (1 if has_classes else world.least_error)


def held(predicted, world, condition, has_classes):
    """Whether each row's truth was held, for the rows that the condition is about."""
    truth = world.fresh["y"].to_numpy()
    if has_classes:
        inside = [
            it in json.loads(listed) for it, listed in zip(truth, predicted["set"], strict=True)
        ]
    else:
        inside = (predicted["lower"] <= truth) & (truth <= predicted["upper"])
    return np.average(inside, weights=counted(world, condition, has_classes))


def counted(world, condition, has_classes):
    """Each fresh row's weight, which is 0 unless the condition is about it."""
    truth = world.fresh["y"].to_numpy()
    weights = np.array(world.fresh.get("w", np.ones(len(truth))), float)
    if condition == "filter":
        weights *= (world.fresh["kind"] == "c").to_numpy()
    if condition == "rare class" and has_classes:
        weights *= truth == "yes"
    return weights


def quantile_gap(predicted, world, condition, side):
    """The share stated to lie beyond the lower (0) or the upper (1) quantile, less the true one."""
    truth, weights = world.fresh["y"].to_numpy(), counted(world, condition, False)
    beyond = [truth < predicted[f"q_{QUANTILES[0]}"], truth > predicted[f"q_{QUANTILES[1]}"]]
    return QUANTILES[0] - np.average(beyond[side], weights=weights)


def table_gaps(condition, seed, has_classes, models):
    """The gap of each promise on one simulated table, or None where it was refused."""
    world, gaps = tables(condition, seed, has_classes), {}
    task = "classes" if has_classes else "regression"
    with tempfile.TemporaryDirectory() as folder:
        for name in "train", "fresh", "added":
            if (table := getattr(world, name)) is not None:
                table.to_csv(f"{folder}/{name}.csv", index=False)
        stated = {}
        if world.added is None and condition != "filter":
            stated = {it["name"]: it["score"] for it in compared(folder, world, models)["models"]}
            gaps["least error", task] = least_error_gap(condition, seed, has_classes)
        elif condition == "filter" and has_classes:
            return gaps  # sets are promised for each class, and not for each subgroup
        for model in models:
            if model not in [*WITH_SETS, *WITH_DRIFT] and not stated:
                continue
            run(folder, "train", "train.csv", *world.flags, "--model", model, "-o", "m.nabe")
            if world.added is not None:
                run(folder, "update", "m.nabe", "added.csv")
            # Later rows do differ.
            if model in WITH_DRIFT and has_classes and condition != "time":
                drift = json.loads(run(folder, "drift", "m.nabe", "fresh.csv", "--json"))
                gaps["no false drift", model] = FALSE_ALARMS - drift["drifted"]
            if stated:
                report = json.loads(run(folder, "evaluate", "m.nabe", "fresh.csv", "--json"))
                metric = "accuracy" if has_classes else "rmse"
                gain = report["metrics"][metric] - stated[model]
                # Squared errors have no bias, which their roots have where errors are skewed.
                ratio = stated[model] / report["metrics"][metric]
                gaps[metric, model] = gain if has_classes else min((ratio**2 - 1) / 2, 1)
            if model in WITH_SETS:
                key = "set" if has_classes else "interval", model
                try:
                    asked = [f"--coverage={COVERAGE}"]
                    asked += [] if has_classes else [f"--quantiles={it}" for it in QUANTILES]
                    text = run(folder, "predict", "m.nabe", "fresh.csv", *asked)
                except RefusedError:
                    gaps[key] = None
                    continue
                predicted = pd.read_csv(io.StringIO(text))
                gaps[key] = held(predicted, world, condition, has_classes) - COVERAGE
                for side, level in enumerate(() if has_classes else QUANTILES):
                    gaps[f"quantile {level}", model] = quantile_gap(
                        predicted, world, condition, side
                    )
    return gaps


def recall_gaps(condition, seed):
    world, gaps = vectors(condition, seed), {}
    if world is None:
        return gaps
    rows, queries = world.rows.astype("f4"), world.queries.astype("f4")
    index, first = nabe.Index(recall=RECALL), len(rows) - world.added
    index.add(rows[:first])
    index.search(queries[:1], 1)
    kept = np.arange(len(rows)) if world.among is None else world.among
    if world.added:
        index.add(rows[first:])
        index.remove(world.removed)
        kept = np.setdiff1d(kept, world.removed)
    truth = np.sort(cdist(queries, rows[kept]))

    def gap(distances):
        k = distances.shape[1]
        return np.mean(distances <= truth[:, k - 1 : k] * (1 + 1e-6)) - RECALL

    def singly(k):
        return np.vstack([index.search(query[None], k, among=world.among)[0] for query in queries])

    gaps |= {("recall", f"Index, k={k}, singly"): gap(singly(k)) for k in (1, 10, 100)}
    # Saving builds the graph, which single queries then walk.
    with tempfile.TemporaryDirectory() as folder:
        index.save(f"{folder}/index.nabe")
    gaps |= {("recall", f"Index, k={k}, saved, singly"): gap(singly(k)) for k in (1, 10, 30)}
    gaps["recall", "Index, k=10, batch"] = gap(index.search(queries, 10, among=world.among)[0])
    if world.among is None and not world.added:
        model = nabe.NearestNeighbors(n_neighbors=10, recall=RECALL).fit(rows)
        gaps["recall", "knn, k=10, batch"] = gap(model.kneighbors(queries)[0])
    return gaps


def column(condition, repeats, models=(*BOTH, *CLASSIFIERS)):
    """For each promise and model, its gap in each repeat."""
    cells = defaultdict(list)
    for seed in range(repeats):
        found = table_gaps(condition, seed, True, models)
        found |= table_gaps(condition, seed, False, [it for it in models if it in BOTH])
        for key, gap in (found | recall_gaps(condition, seed)).items():
            cells[key].append(gap)
    return cells


def verdict(gaps):
    """The cell's text, and whether it fails."""
    gaps = [gap for gap in gaps if gap is not None]
    if len(gaps) < 2:
        return "refused", False
    fails = np.mean(gaps) < -stats.t.isf(LEVEL, len(gaps) - 1) * stats.sem(gaps)
    text = f"{100 * np.mean(gaps):+.1f}"
    return f"**{text}**" if fails else text, fails


def print_matrix(columns):
    print("| Promise | Of |", " | ".join(columns), "|\n|---|---|" + "---:|" * len(columns))
    for key in sorted({key for cells in columns.values() for key in cells}):
        cells = [verdict(it[key])[0] if key in it else "" for it in columns.values()]
        print("|", " | ".join([*key, *cells]), "|")


def print_summary(columns):
    by_promise = defaultdict(list)
    for condition, cells in columns.items():
        for (promise, model), gaps in cells.items():
            if (text := verdict(gaps)[0]) != "refused":
                by_promise[promise].append((float(text.strip("*")), text, f"{model}, {condition}"))
    print("| Promise | Cells | Lowest | Where |\n|---|---:|---:|---|")
    for promise, cells in sorted(by_promise.items()):
        print(f"| {promise} | {len(cells)} | {' | '.join(min(cells)[1:])} |")


def main(repeats="12", *conditions):
    show, repeats = (print_summary, "12") if repeats == "summary" else (print_matrix, repeats)
    columns = {}
    for name in conditions or CONDITIONS:
        columns[name] = column(name, int(repeats))
        print(f"{name}: done", file=sys.stderr, flush=True)
    show(columns)
    failed = sum(verdict(gaps)[1] for cells in columns.values() for gaps in cells.values())
    print(f"\n{failed} cells fail.")
    sys.exit(bool(failed))


if __name__ == "__main__":
    main(*sys.argv[1:])
