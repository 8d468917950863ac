"""What both the terminal and the page say of a model. Nothing here loads matplotlib."""

from typing import Any

_SMALL_PRINT = ("Values are held within", "Missing values are imputed")


def split_summary(model: Any) -> tuple[str, str]:
    """Return a model's summary without its long lists of held and imputed values, and those."""
    paragraphs = model.summary().split("\n\n")
    lists = [text for text in paragraphs if text.startswith(_SMALL_PRINT)]
    return "\n\n".join(text for text in paragraphs if text not in lists), "\n\n".join(lists)
