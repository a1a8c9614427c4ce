"""Time training a text filter beside scikit-learn, and classifying one message.

    python benchmarks/text.py [FILE]

FILE has a label, a tab and a message on each line. The default is a synthetic corpus whose words
follow Zipf's law. nabe's times are those of the whole command, which must be on the PATH.
"""

import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from importlib import import_module
from pathlib import Path
from typing import Any

import numpy as np
from race import print_header, print_row, race, seconds

MESSAGES = 100_000
WORDS = 100_000


def synthetic() -> str:
    random = np.random.default_rng(7)
    letters = np.array(list("abcdefghijklmnopqrstuvwxyz"))
    words = np.array(
        ["".join(random.choice(letters, 3 + at % 8)) for at in range(WORDS * 11 // 10)]
    )
    shares = 1 / np.arange(1, len(words) + 1)
    drawn = random.choice(len(words), (MESSAGES, 80), p=shares / shares.sum())
    sentences = (" ".join(words[(row + at % 2) % len(words)]) for at, row in enumerate(drawn))
    return "".join(
        f"{['ham', 'spam'][at % 2]}\t{text.capitalize()}.\n" for at, text in enumerate(sentences)
    )


def command(*arguments: object, message: bytes = b"") -> float:
    """Runs nabe, and gives its peak memory in megabytes."""
    words = ["/usr/bin/time", "--format=%M", "nabe", "--quiet", *map(str, arguments)]
    done = subprocess.run(words, input=message, capture_output=True, check=True)
    return int(done.stderr) * 1024 / 1e6


def with_nabe(corpus: Path, model: Path) -> Callable[[], Any]:
    layout = "--no-header", "--delimiter", "tab", "--target", "c1", "--type", "c2=text"
    return lambda: command("train", corpus, *layout, "--model", "naive-bayes", "-o", model)


def with_scikit_learn(corpus: Path) -> Callable[[], Any]:
    vectorizer = import_module("sklearn.feature_extraction.text").CountVectorizer()
    model = import_module("sklearn.naive_bayes").MultinomialNB()

    def work() -> int:
        with corpus.open(errors="replace", newline="\n") as file:
            labels, texts = zip(*(line.split("\t", 1) for line in file), strict=True)
        return model.fit(vectorizer.fit_transform(texts), labels).n_features_in_

    return work


def one_message(model: Path) -> float:
    began = time.perf_counter()
    arguments = ["nabe", "predict", model, "-"]
    subprocess.run(arguments, input=b"Are we on for lunch?\n", capture_output=True, check=True)
    return time.perf_counter() - began


def main() -> None:
    text = Path(sys.argv[1]).read_bytes() if sys.argv[1:] else synthetic().encode()
    figures = ["Words", "nabe", "scikit-learn", "Times as fast", "nabe's memory", "One message"]
    print_header("Corpus", figures)
    for copies in 1, 10:
        with tempfile.TemporaryDirectory() as folder:
            corpus, model = Path(folder, "corpus.tsv"), Path(folder, "filter.nabe")
            corpus.write_bytes(text * copies)
            contenders = {
                "nabe": lambda corpus=corpus, model=model: with_nabe(corpus, model),
                "scikit-learn": lambda corpus=corpus: with_scikit_learn(corpus),
            }
            ours, theirs = race(contenders, rounds=3 if copies == 1 else 1).values()
            wait = statistics.median(one_message(model) for _ in range(51))
            print_row(
                f"{len(text) * copies / 1e6:.0f} MB",
                f"{theirs.answer:,}",
                seconds(ours),
                seconds(theirs),
                f"{theirs.seconds / ours.seconds:.1f}",
                f"{ours.answer:.0f} MB",
                f"{1000 * wait:.0f} ms",
            )


if __name__ == "__main__":
    main()
