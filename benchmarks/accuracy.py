"""Score `auto` beside tuned k-NN, a random forest and boosting, on the same five folds.

    python benchmarks/accuracy.py [FILE[:TARGET[:IGNORED,...]] ...]

Each file is ARFF or delimited text with a header; the target defaults to the last column. With no
file it runs on the penguins and on the tables that ship with scikit-learn. It prints Markdown.
"""

import sys
import time
import warnings
from collections.abc import Iterator
from pathlib import Path

import arff
import pandas as pd
from race import print_header, print_row
from sklearn import datasets
from sklearn.base import BaseEstimator
from sklearn.compose import ColumnTransformer
from sklearn.ensemble import HistGradientBoostingClassifier, RandomForestClassifier
from sklearn.impute import SimpleImputer
from sklearn.model_selection import GridSearchCV, StratifiedKFold, cross_val_score
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import Pipeline, make_pipeline
from sklearn.preprocessing import OneHotEncoder, StandardScaler

import nabe

Problem = tuple[str, pd.DataFrame, pd.Series]
PENGUINS = Path(__file__).resolve().parent.parent / "examples" / "penguins.csv"


def read_table(path: Path) -> pd.DataFrame:
    if path.suffix != ".arff":
        return pd.read_csv(path, sep=None, engine="python")
    content = arff.loads(path.read_text())
    columns = zip(content["attributes"], zip(*content["data"], strict=True), strict=True)
    return pd.DataFrame(
        {
            name: pd.Series(cells, dtype="str" if isinstance(kind, list) else float)
            for (name, kind), cells in columns
        }
    )


def problems(arguments: list[str]) -> Iterator[Problem]:
    for argument in arguments or [f"{PENGUINS}:species"]:
        path, target, ignored = [*argument.split(":"), "", ""][:3]
        table = read_table(Path(path)).dropna(axis="columns", how="all")
        labels = table.pop(target or table.columns[-1])
        yield Path(path).stem, table.drop(columns=ignored.split(",") if ignored else []), labels
    for name in [] if arguments else ["breast_cancer", "digits", "iris", "wine"]:
        yield name, *getattr(datasets, f"load_{name}")(return_X_y=True, as_frame=True)


def behind_encoder(model: BaseEstimator, table: pd.DataFrame) -> Pipeline:
    """The peers take neither strings nor gaps; nabe gets the table as it is."""
    numbers = list(table.select_dtypes("number"))
    encoder = ColumnTransformer(
        [("numbers", make_pipeline(SimpleImputer(), StandardScaler()), numbers)],
        remainder=OneHotEncoder(sparse_output=False, handle_unknown="ignore"),
    )
    return make_pipeline(encoder, model)


def models(table: pd.DataFrame) -> dict[str, BaseEstimator]:
    choices = {"p": [1, 2], "weights": ["uniform", "distance"], "n_neighbors": [1, 3, 5, 9, 15, 25]}
    peers = {
        "Forest": RandomForestClassifier(n_jobs=-1, random_state=0),
        "Boosting": HistGradientBoostingClassifier(random_state=0),
        "Tuned k-NN": GridSearchCV(KNeighborsClassifier(), choices),
    }
    ours = {"nabe": nabe.AutoClassifier(random_state=0)}
    return ours | {name: behind_encoder(peer, table) for name, peer in peers.items()}


def main() -> None:
    # Some tables have classes with fewer rows than folds.
    warnings.simplefilter("ignore", UserWarning)
    splitter = StratifiedKFold(n_splits=5, random_state=0, shuffle=True)
    names = list(models(pd.DataFrame()))
    print_header("Table", names)
    accuracies, seconds = [], pd.Series(0.0, names)
    for title, table, labels in problems(sys.argv[1:]):
        row = {}
        for name, model in models(table).items():
            began = time.perf_counter()
            scores = cross_val_score(model, table, labels, cv=splitter, error_score="raise")
            seconds[name] += time.perf_counter() - began
            row[name] = 100 * scores.mean()
        accuracies.append(row)
        best = max(row.values())
        print_row(title, *[f"**{v:.1f}**" if v == best else f"{v:.1f}" for v in row.values()])
    print_row("Mean", *[f"{mean:.2f}" for mean in pd.DataFrame(accuracies).mean()])
    print_row("Total time", *[f"{total:.0f} s" for total in seconds])


if __name__ == "__main__":
    main()
