"""Tables from users' files, and the named data sets."""

from evoframe.data.read import load_dataset, read_table

__all__ = ["load_dataset", "read_table"]
