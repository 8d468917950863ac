"""The processor time of `read_table` over that of `pandas.read_csv`, on large clean files."""

import tempfile
from pathlib import Path

from _common import print_table, quickest

# isort: split
import numpy as np
import pandas as pd

import evoframe

BLOCK = 100_000


def tables():
    """Return 100,000 rows of 30 numbers, and as many of numbers with gaps, labels and dates."""
    rng = np.random.default_rng(0)
    numbers = pd.DataFrame(rng.normal(50, 10, (BLOCK, 30)).round(4)).add_prefix("x")
    mixed = numbers.iloc[:, :24].mask(rng.random((BLOCK, 24)) < 0.01)
    for at in range(5):
        mixed[f"label{at}"] = rng.choice(["north", "south", "east", "west"], BLOCK)
    mixed["day"] = pd.Timestamp(2020, 1, 1) + pd.to_timedelta(rng.integers(0, 2000, BLOCK), "D")
    return {"numbers": numbers, "mixed": mixed}


def rows(path):
    readers = [lambda: len(pd.read_csv(path)), lambda: len(evoframe.read_table(path))]
    for name, table in tables().items():
        header, body = table.to_csv(index=False).split("\n", 1)
        for n_blocks in (1, 10):
            path.write_text(f"{header}\n{body * n_blocks}")
            (theirs, n_rows), (ours, n_read) = quickest(readers)
            assert n_read == n_rows
            yield name, f"{n_rows:,}", f"{theirs:.2f}", f"{ours:.2f}", f"{ours / theirs:.1f}"


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        header = ["Columns", "Rows", "pandas, s", "read_table, s", "Ratio"]
        print_table(header, rows(Path(folder, "table.csv")))
