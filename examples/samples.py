"""Write the sample data that the guide uses: python examples/samples.py FOLDER

Everything but the penguins is made up.
"""

import csv
import json
import shutil
import sys
import wave
from itertools import product
from pathlib import Path

import numpy as np

# This generator's numbers are the same in every version of NumPy.
random = np.random.RandomState(0)


def write_table(path: Path, **columns: np.ndarray) -> None:
    with path.open("w", newline="") as file:
        csv.writer(file).writerows([columns, *zip(*columns.values(), strict=True)])


def loans(rows: int, income_unit: int = 1) -> dict[str, np.ndarray]:
    income, years = np.round(random.lognormal(10.5, 0.5, rows), -2), random.randint(0, 30, rows)
    debt = np.round(income * random.beta(2, 4, rows), -2)
    home = random.choice(["own", "rent", "family"], rows)
    risk = 7 * debt / income - 1.2 * np.sqrt(years) + (home == "rent") - 0.5
    return {
        "income": income_unit * income.astype(int),
        "debt": debt.astype(int),
        "years_employed": years,
        "home": home,
        "status": np.where(random.logistic(size=rows) < risk, "bad", "good"),
    }


def policies(rows: int) -> dict[str, np.ndarray]:
    age, years = random.randint(18, 80, rows), random.uniform(0.1, 3, rows).round(2)
    return {"age": age, "years": years, "claims": random.poisson(years * 2 * np.exp(-age / 30))}


def write_mail(folder: Path) -> None:
    phrases = {
        "ham": ["lunch on Friday", "notes from the meeting", "the draft report", "your ticket"],
        "spam": ["claim your prize", "cheap pills today", "you won cash", "free offer, click now"],
    }
    for label, some in phrases.items():
        (folder / label).mkdir(parents=True, exist_ok=True)
        for number, parts in enumerate(product(some, repeat=3)):
            (folder / label / f"{number}.txt").write_text("Hello, " + ". ".join(parts))


def write_clip(path: Path, beats: int) -> None:
    """Three seconds of a tone, with this many beats in a bar, or with none."""
    times = np.arange(3 * 8000) / 8000
    beat = times * random.uniform(2.5, 3.5)
    pitch = random.uniform(150, 300) * (np.where(beat % beats < 1, 1, 1.5) if beats else 1)
    envelope = np.exp(-{0: 0, 2: 9, 3: 3}[beats] * (beat % 1))
    tone = envelope * sum(np.sin(2 * np.pi * n * pitch * times) / n for n in (1, 2, 3))
    path.parent.mkdir(parents=True, exist_ok=True)
    with wave.open(str(path), "wb") as file:
        file.setparams((1, 2, 8000, 0, "NONE", ""))
        file.writeframes((1e4 * tone + random.normal(0, 300, len(times))).astype("<i2").tobytes())


def write_products(path: Path, rows: int) -> None:
    vectors, prices = random.normal(size=(rows, 8)).round(3), random.randint(1, 100, rows)
    records = (
        {"sku": f"p{row}", "price": int(prices[row]), "vector": vectors[row].tolist()}
        for row in range(rows)
    )
    path.write_text("".join(json.dumps(record) + "\n" for record in records))


def main(folder: Path) -> None:
    folder.mkdir(parents=True, exist_ok=True)
    for table in Path(__file__).parent.glob("*.csv"):
        shutil.copy(table, folder)
    write_table(folder / "loans.csv", **loans(2000))
    write_table(folder / "january.csv", **loans(1000))
    write_table(folder / "february.csv", **loans(1000, income_unit=100))
    write_table(folder / "policies.csv", **policies(2000))
    write_mail(folder / "mail")
    for genre, beats in ("waltz", 3), ("march", 2), ("drone", 0):
        for number in range(10):
            write_clip(folder / "music" / genre / f"{number}.wav", beats)
    write_clip(folder / "song.wav", 3)
    write_products(folder / "products.jsonl", 1000)
    write_products(folder / "query.jsonl", 1)


if __name__ == "__main__":
    main(Path(sys.argv[1] if sys.argv[1:] else "samples"))
