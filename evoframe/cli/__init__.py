"""The ``evoframe`` command."""

from evoframe.cli.app import main

__all__ = ["main"]
