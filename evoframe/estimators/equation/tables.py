"""The tables in which a model describes its equation."""

import html
import textwrap
from typing import Any

import pandas as pd

from evoframe._support.printable import Text


class NotedTable(pd.DataFrame):
    """A DataFrame that prints in any encoding, above the sentences in ``attrs["notes"]``."""

    @property
    def _constructor(self) -> type["NotedTable"]:
        return NotedTable

    def __repr__(self) -> str:
        notes = [textwrap.fill(note, 100) for note in self.attrs.get("notes", ())]
        # pandas would cut the middle columns, which hold the errors and the intervals.
        body = self.to_string(float_format="{:.5g}".format) if notes else super().__repr__()
        return str(Text("\n".join([body, *notes])))

    def to_string(self, *arguments: Any, **options: Any) -> Any:
        text = super().to_string(*arguments, **options)
        return text and Text(text)

    def _repr_html_(self) -> str | None:
        notes = "".join(f"<p>{html.escape(note)}</p>" for note in self.attrs.get("notes", ()))
        table = super()._repr_html_()  # type: ignore[misc,unused-ignore]
        return table and table + notes
