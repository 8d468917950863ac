"""The data sets known by name: the papers' own, and those that come with scikit-learn."""

import csv
import os
from functools import cache
from importlib.resources import files
from pathlib import Path
from typing import NamedTuple

import pandas as pd

from evoframe._messages import suggest

_BUNDLED = {
    "diabetes": ("load_diabetes", "progression"),
    "digits": ("load_digits", "digit"),
    "iris": ("load_iris", "species"),
    "wdbc": ("load_breast_cancer", "diagnosis"),
    "wine": ("load_wine", "cultivar"),
}


def load_dataset(name: str) -> tuple[pd.DataFrame, pd.Series]:
    """Load a named data set."""
    if name in _BUNDLED:
        return _load_bundled(name)
    if name not in _catalogue():
        raise ValueError(f"There is no data set called {name!r}. {suggest(name, _catalogue())}")
    path = Path(os.environ["EVOFRAME_DATA"], _catalogue()[name].file)
    if name == "german-numeric":
        table = pd.read_csv(path, sep=r"\s+", header=None, names=[f"x{j + 1}" for j in range(25)])
        table = table.rename(columns={"x25": "class"})
    else:
        table = _read_arff(path)
    if name == "haberman":
        table["Patients_year_of_operation"] = table["Patients_year_of_operation"].astype(int)
    return table.iloc[:, :-1], table.iloc[:, -1].astype("category")


def _read_arff(path: Path) -> pd.DataFrame:
    def split(line: str) -> list[str]:
        cells = next(csv.reader([line], quotechar="'", skipinitialspace=True))
        return [cell.strip() for cell in cells]

    lines = [line.strip() for line in path.read_text("latin-1").splitlines()]
    lines = [line.replace("\t", " ") for line in lines if line and not line.startswith("%")]
    declared = [line[10:].strip() for line in lines if line.lower().startswith("@attribute")]
    rows = pd.DataFrame([split(line) for line in lines if not line.startswith("@")])
    columns = {}
    for j, line in enumerate(declared):
        name = line.split("'")[1] if line.startswith("'") else line.split()[0]
        cells = rows[j].where(rows[j] != "?")
        if "{" in line:
            levels = split(line[line.index("{") + 1 : line.rindex("}")])
            columns[name] = pd.Categorical(cells, levels).remove_unused_categories()
        else:
            columns[name] = pd.to_numeric(cells)
    return pd.DataFrame(columns)


class _Entry(NamedTuple):
    name: str
    file: str
    address: str
    checksum: str


@cache
def _catalogue() -> dict[str, _Entry]:
    lines = files("evoframe.data").joinpath("catalogue.tsv").read_text().splitlines()
    return {row["name"]: _Entry(**row) for row in csv.DictReader(lines, delimiter="\t")}


def _load_bundled(name: str) -> tuple[pd.DataFrame, pd.Series]:
    from sklearn import datasets

    loader, target = _BUNDLED[name]
    if name == "diabetes":
        bunch = datasets.load_diabetes(as_frame=True, scaled=False)
        return bunch.data, bunch.target.rename(target)
    bunch = getattr(datasets, loader)(as_frame=True)
    labels = pd.Categorical.from_codes(bunch.target, bunch.target_names.tolist())
    return bunch.data, pd.Series(labels, name=target)
