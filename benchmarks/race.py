"""Timing contenders on the same work, each in a process of its own, and printing Markdown."""

import multiprocessing
import re
import time
import warnings
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from multiprocessing.connection import Connection
from pathlib import Path
from typing import Any

Contender = Callable[[], Callable[[], Any]]
"""Imports and sets up, and returns the work that is timed."""


@dataclass(frozen=True)
class Run:
    seconds: float
    megabytes: float
    """How far the resident memory rose at its peak."""
    answer: Any


def _megabytes(field: str) -> float:
    status = Path("/proc/self/status").read_text()
    return int(re.findall(rf"{field}:\s+(\d+)", status)[0]) * 1024 / 1e6


def _run(contender: Contender, results: Connection) -> None:
    warnings.simplefilter("ignore")
    work = contender()
    Path("/proc/self/clear_refs").write_text("5")  # forgets the peak so far
    resident, began = _megabytes("VmRSS"), time.perf_counter()
    answer = work()
    results.send(Run(time.perf_counter() - began, _megabytes("VmHWM") - resident, answer))


def race(contenders: dict[str, Contender], rounds: int = 3) -> dict[str, Run]:
    """Each contender's fastest run. They take turns, so that noise falls on all alike."""
    context = multiprocessing.get_context("fork")
    runs: dict[str, list[Run]] = {name: [] for name in contenders}
    for name in [*contenders] * rounds:
        ours, theirs = context.Pipe(duplex=False)
        process = context.Process(target=_run, args=(contenders[name], theirs))
        process.start()
        theirs.close()
        runs[name].append(ours.recv())
        process.join()
    return {name: min(each, key=lambda run: run.seconds) for name, each in runs.items()}


def print_row(*cells: object) -> None:
    print("| " + " | ".join(map(str, cells)) + " |", flush=True)


def print_header(label: str, figures: Iterable[str]) -> None:
    figures = list(figures)
    print_row(label, *figures)
    print_row("---", *["---:"] * len(figures))


def seconds(run: Run) -> str:
    return f"{run.seconds:.3g} s"
