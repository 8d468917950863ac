"""The data sets known by name: the papers' own, and those that come with scikit-learn."""

import csv
import os
from collections.abc import Sequence
from functools import cache
from importlib.resources import files
from pathlib import Path

import pandas as pd

from evoframe._support.messages import suggest
from evoframe.data.grid import Grid, ReadOptions
from evoframe.data.read import as_grid, read_grid, read_table

_TIMEOUT = 10  # seconds without an answer

# Each name's loader in scikit-learn, and what its target is.
_BUNDLED = {
    "diabetes": ("load_diabetes", "progression"),
    "digits": ("load_digits", "digit"),
    "iris": ("load_iris", "species"),
    "wdbc": ("load_breast_cancer", "diagnosis"),
    "wine": ("load_wine", "cultivar"),
}
# Declared nominal, but the ELM paper counts it as one input.
_NUMBERS = {"haberman": ["Patients_year_of_operation"]}


def load_dataset(name: str) -> tuple[pd.DataFrame, pd.Series]:
    """Load a well-known data set by its name, as inputs and a target.

    ``iris``, ``wine``, ``wdbc``, ``digits`` and ``diabetes`` come with scikit-learn. The papers'
    sets are read from the folder that ``EVOFRAME_DATA`` names, if their file is there. Otherwise
    the file is downloaded once, checked, and kept in the user's cache (or ``EVOFRAME_CACHE``).

    Parameters
    ----------
    name : str
        One of those five, or ``breast-cancer``, ``cancer``, ``german``, ``german-numeric``,
        ``glass``, ``haberman``, ``heart``, ``heart-c``, ``hepatitis``, ``liver``, ``pima``,
        ``segmentation``, ``sick``, ``vehicle`` or ``vote``.

    Returns
    -------
    X : pandas.DataFrame
        The inputs, with nominal ones as categories and missing values as NaN.
    y : pandas.Series
        The classes that occur, as categories; for ``diabetes``, a quantity.

    Raises
    ------
    OSError
        If the file is needed and cannot be downloaded. The message says where to put it.
    ValueError
        If there is no set of that name.

    See Also
    --------
    read_table : Read a file of your own.

    Notes
    -----
    The papers' sets come from the UCI Machine Learning Repository; cite their donors if you
    publish results. The target of ``liver`` marks a split of its rows, and is not a diagnosis.

    Examples
    --------
    >>> from evoframe import load_dataset
    >>> X, y = load_dataset("iris")
    >>> X.shape, y.cat.categories.tolist()
    ((150, 4), ['setosa', 'versicolor', 'virginica'])
    """
    if name not in dataset_names():
        raise ValueError(f"There is no data set {name!r}. {suggest(name, dataset_names())}")
    if name in _BUNDLED:
        from sklearn import datasets

        loader, target = _BUNDLED[name]
        if name == "diabetes":
            X, y = datasets.load_diabetes(return_X_y=True, as_frame=True, scaled=False)
            return X, y.rename(target)
        bunch = getattr(datasets, loader)(as_frame=True)
        labels = pd.Categorical.from_codes(bunch.target, bunch.target_names.tolist())
        return bunch.data, pd.Series(labels, name=target)
    table = read_table(_fetch(name, **_catalogue()[name]), numbers=_NUMBERS.get(name, ()))
    y = table.pop(table.columns[-1]).astype("category")
    return table, y.rename("class") if name == "german-numeric" else y


def open_grid(source: str, options: ReadOptions, expected: Sequence[str] = ()) -> Grid:
    """Read a file as `read_grid` does. If there is none, present the set of that name."""
    path, names = Path(source).expanduser(), dataset_names()
    if source in names and not path.is_file():
        return as_grid(pd.concat(load_dataset(source), axis=1), "named set")
    if source.replace("-", "").isalpha() and not path.exists():
        hint = suggest(source, [*names, *map(str, Path().glob(f"{source}.*"))])
        raise FileNotFoundError(f"There is no file or named set {source!r}. {hint}")
    return read_grid(source, options, expected)


def dataset_names() -> list[str]:
    """Return the names that `load_dataset` knows."""
    return sorted([*_BUNDLED, *_catalogue()])


@cache
def _catalogue() -> dict[str, dict[str, str]]:
    lines = files("evoframe.data").joinpath("catalogue.tsv").read_text("utf-8").splitlines()
    return {row.pop("name"): row for row in csv.DictReader(lines, delimiter="\t")}


def _fetch(name: str, file: str, address: str, checksum: str) -> Path:
    folder = os.environ.get("EVOFRAME_DATA")
    if folder and (path := Path(folder, file).expanduser()).is_file():
        return path
    import pooch

    store = Path(os.environ.get("EVOFRAME_CACHE") or pooch.os_cache("evoframe")).expanduser()
    downloader = pooch.HTTPDownloader(timeout=_TIMEOUT)
    try:
        return Path(pooch.retrieve(address, checksum, file, store, downloader=downloader))
    except (OSError, ValueError) as error:
        cause = type(error).__name__ if isinstance(error, OSError) else "its checksum is wrong"
        raise OSError(
            f"Cannot download the data set {name!r} ({cause}). Save {address} as {store / file}, "
            f"or as {file} in a folder that EVOFRAME_DATA names."
        ) from error
