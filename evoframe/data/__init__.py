"""Tables from users' files, and the named data sets."""

from evoframe.data.named import load_dataset

__all__ = ["load_dataset"]
