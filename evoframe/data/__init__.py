"""Tables from users' files, and the named data sets."""

from evoframe.data.named import load_dataset
from evoframe.data.table import read_table

__all__ = ["load_dataset", "read_table"]
