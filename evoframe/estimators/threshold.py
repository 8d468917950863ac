from evoframe.estimators.target import cutoff, rule  # noqa: F401
