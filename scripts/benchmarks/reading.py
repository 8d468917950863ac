"""The processor time of `read_table` over that of `pandas.read_csv`, on large clean files."""

import argparse
import tempfile
import time
from pathlib import Path

import numpy as np
import pandas as pd

import evoframe

BLOCK = 100_000


def tables():
    """Return 100,000 rows of 30 numbers, and as many of numbers, labels and dates."""
    rng = np.random.default_rng(0)
    numbers = pd.DataFrame(rng.normal(50, 10, (BLOCK, 30)).round(4)).add_prefix("x")
    mixed = numbers.iloc[:, :24].mask(rng.random((BLOCK, 24)) < 0.01)
    for at in range(5):
        mixed[f"label{at}"] = rng.choice(["north", "south", "east", "west"], BLOCK)
    mixed["day"] = pd.Timestamp(2020, 1, 1) + pd.to_timedelta(rng.integers(0, 2000, BLOCK), "D")
    return {"numbers": numbers, "mixed": mixed}


def seconds(read, path):
    start = time.process_time()
    read(path)
    return time.process_time() - start


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--quick", action="store_true", help="only the 100,000 rows")
    sizes = {1: 3} if parser.parse_args().quick else {1: 3, 10: 1}
    print("| Columns | Rows | pandas, s | read_table, s | Ratio |\n|---|--:|--:|--:|--:|")
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "table.csv")
        for name, table in tables().items():
            header, body = table.to_csv(index=False).split("\n", 1)
            for n_blocks, repeats in sizes.items():
                path.write_text(f"{header}\n{body * n_blocks}")
                theirs, ours = (
                    min(seconds(read, path) for _ in range(repeats))
                    for read in (pd.read_csv, evoframe.read_table)
                )
                figures = f"{theirs:.2f} | {ours:.2f} | {ours / theirs:.1f}"
                print(f"| {name} | {n_blocks * BLOCK:,} | {figures} |", flush=True)


if __name__ == "__main__":
    main()
