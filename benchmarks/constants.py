"""Move each constant of `additive`, `kriging` and `auto` down and up, and score `auto` each time.

    constants.py [NAME ...]

A NAME such as learning.STEPS picks constants by file and name. Each is halved and doubled; a share
has its odds halved and doubled. The figures are the changes in the held-out loss, in percent, as a
geometric mean over the tables of boosting.py that are in view and have at most MAX_ROWS rows.

The constants are made to read the environment, nabe is built, and the source is then restored.
"""

import json
import os
import re
import shutil
import subprocess
import sys
import tempfile
import warnings
from contextlib import contextmanager
from pathlib import Path

import numpy as np

ROOT = Path(__file__).resolve().parents[1]
FAMILIES = ROOT / "crates/nabe-models/src/families"
CONSTANT = re.compile(r"^( *)const (\w+): (f64|usize) = ([-\d_.e]+);", re.MULTILINE)
MAX_ROWS = 3100
# These shape no fit of a table: they count memory, words or output, or stand for a limit of floats.
OTHERS = re.compile(r"(describe|words)\.|.*\.(COPIES|LOG_ZERO|MAX_SCORE|MAX_LOG_ODDS)$")
SHARES = {"LEFT_OUT_SHARE", "SHARE_BY_VALUE", "MAX_CORRELATION"}


def sources():
    folders = (FAMILIES / name for name in ("additive", "kriging", "auto"))
    return {path: path.read_text() for folder in folders for path in sorted(folder.glob("*.rs"))}


def constants():
    """Each constant's two other values."""
    found = {}
    for path, text in sources().items():
        for _, name, kind, written in CONSTANT.findall(text):
            value = float(written)
            moved = [value * by for by in (0.5, 2)]
            if name in SHARES:
                moved = [it / (it + 1 - value) for it in moved]
            found[f"{path.stem}.{name}"] = (
                [max(1, int(it)) for it in moved] if kind == "usize" else moved
            )
    return {name: values for name, values in found.items() if not OTHERS.match(name)}


def from_environment(stem, text):
    for name in {match[2] for match in CONSTANT.finditer(text)}:
        text = re.sub(rf"(?<!const )\b{name}\b", f"(*{name})", text)
    lazy = r"\1static \2: std::sync::LazyLock<\3> = std::sync::LazyLock::new(|| "
    read = rf'std::env::var("{stem}.\2").map_or(\4, |it| it.parse().unwrap()));'
    return CONSTANT.sub(lazy + read, text)


@contextmanager
def adjustable_package():
    """A folder that holds a build of the package whose constants follow the environment."""
    original = sources()
    try:
        for path, text in original.items():
            path.write_text(from_environment(path.stem, text))
        build = ["cargo", "build", "--quiet", "--release", "--package", "nabe-py"]
        extension = {**os.environ, "PYO3_BUILD_EXTENSION_MODULE": "1"}
        subprocess.run(build, cwd=ROOT, env=extension, check=True)
    finally:
        for path, text in original.items():
            path.write_text(text)
    with tempfile.TemporaryDirectory() as folder:
        shutil.copytree(ROOT / "python/nabe", f"{folder}/nabe")
        shutil.copy(ROOT / "target/release/lib_core.so", f"{folder}/nabe/_core.abi3.so")
        yield folder


def losses(tables, setting):
    """The logarithm of the loss on each table. A constant is read once, so this forks."""
    import boosting

    read, write = os.pipe()
    if os.fork() == 0:
        try:
            os.environ.update(setting)
            found = [np.log(boosting.loss(boosting.auto, table)) for table in tables]
            os.write(write, json.dumps(found).encode())
        finally:
            os._exit(0)
    os.close(write)
    os.wait()
    with os.fdopen(read) as pipe:
        return np.array(json.load(pipe))


def main():
    warnings.simplefilter("ignore")
    chosen = {name: it for name, it in constants().items() if name in sys.argv or not sys.argv[1:]}
    with adjustable_package() as folder:
        sys.path.insert(0, folder)
        import boosting

        tables = [boosting.split(name) for name in boosting.TABLES]
        tables = [table for table in tables if len(table.x) <= MAX_ROWS]
        usual = losses(tables, {})
        print(f"{len(tables)} tables\n\n| Constant | Down | Worst table | Up | Worst table |")
        print("|---|---:|---:|---:|---:|")
        for name, values in chosen.items():
            changes = (100 * (losses(tables, {name: str(it)}) - usual) for it in values)
            cells = (f"{it.mean():+.2f} | {it.max():+.1f}" for it in changes)
            print(f"| {name} | {' | '.join(cells)} |", flush=True)


if __name__ == "__main__":
    main()
