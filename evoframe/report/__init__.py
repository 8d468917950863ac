"""Self-contained HTML pages."""

from typing import TYPE_CHECKING, Any

from evoframe._support import lazy

if TYPE_CHECKING:
    from evoframe.report.model import model_page

__all__ = ["model_page"]


def __getattr__(name: str) -> Any:
    # matplotlib loads only when a page is made, and not for the text that the terminal shares.
    return lazy.find(__name__, {"model": ("model_page",)}, name)


def __dir__() -> list[str]:
    return __all__
