from evoframe.estimators.encoding.columns import CYCLES, DAY, DatePart, read_times  # noqa: F401
