"""Tables from users' files, and the named data sets."""

from evoframe.data.datasets import load_dataset
from evoframe.data.read import read_table

__all__ = ["load_dataset", "read_table"]
