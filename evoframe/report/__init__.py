"""Self-contained HTML pages."""

from evoframe.report.model import model_page

__all__ = ["model_page"]
