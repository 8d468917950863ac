"""The plots that `evoframe.plot` offers."""
