"""What each constructor parameter may be. They are checked in `fit`, and in a model file."""

import math
from collections.abc import Mapping, Sequence
from numbers import Integral, Real
from typing import Any, Literal

import numpy as np
from sklearn.utils import check_random_state

from evoframe._support.messages import suggest
from evoframe._support.parameters import Count, Natural, NonNegative, check_value
from evoframe.problems.surface.memetic import FullDegree, Link, check_shapes

_HINTS: dict[str, Any] = {
    "degree": Count | Literal["auto"],
    "simplicity": NonNegative,
    "max_terms": Count | None,
    "link": Link,
    "full_degree": FullDegree,
    "extrapolate": bool,
    "n_hidden": Count | None,
    "fairness": NonNegative,
    "objective": Literal["dispersion", "minimum_sensitivity"],
    "population_size": Count | None,
    "generations": Natural | None,
    "time_limit": NonNegative | None,
    "verbose": bool | int,
}
# Parameters that the papers' methods have no use for, with their defaults.
_NOT_IN_THE_PAPERS = {
    "max_terms": None,
    "shapes": None,
    "link": "auto",
    "force": None,
    "full_degree": None,
    "fairness": 1.0,
}
GENERATORS = (np.random.RandomState, np.random.Generator)


def check_parameters(parameters: Mapping[str, Any], methods: Sequence[str]) -> None:
    """Raise `ValueError` for the first parameter that is not what it may be."""
    method = parameters["method"]
    if not isinstance(method, str) or method not in methods:
        raise ValueError(f"Unknown method {method!r}. {suggest(method, methods)}")
    check_shapes(parameters.get("shapes"))
    _check_force(parameters.get("force"))
    for name, value in parameters.items():
        if name in _HINTS:
            check_value(name, value, _HINTS[name])
        if name in ("simplicity", "fairness"):
            _check_finite(name, value)
        if (
            method == "paper"
            and name in _NOT_IN_THE_PAPERS
            and not _is(value, _NOT_IN_THE_PAPERS[name])
        ):
            raise ValueError(
                f"{name} is no part of method='paper'. Leave it at {_NOT_IN_THE_PAPERS[name]!r}, "
                f"or use method={methods[0]!r}."
            )
    _check_threshold(parameters.get("threshold"))
    _check_class_weight(parameters.get("class_weight"))
    _check_parts(parameters["parts"])
    if not (isinstance(strategy := parameters.get("strategy"), str | None) or callable(strategy)):
        raise ValueError(f"strategy must be a name such as 'de', or a function; got {strategy!r}.")
    if not isinstance(parameters["random_state"], GENERATORS):
        check_value("random_state", parameters["random_state"], Natural | None)


def draw_seed(random_state: Any) -> int:
    """One seed for a whole fit. As in scikit-learn, None draws it from NumPy's global state."""
    if random_state is None:
        random_state = check_random_state(None)
    if isinstance(random_state, Integral):
        return int(random_state)
    if isinstance(random_state, np.random.RandomState):
        return int(random_state.randint(2**31 - 1))
    return int(random_state.integers(2**31 - 1))


def _is(value: Any, default: Any) -> bool:
    return value is None if default is None else bool(value == default)


def _check_force(force: Any) -> None:
    def is_list(value: Any) -> bool:
        return isinstance(value, list | tuple) or np.ndim(value) == 1

    def is_term(entry: Any) -> bool:
        columns = entry if is_list(entry) and len(entry) else [entry]
        return all(isinstance(column, str | Integral) for column in columns)

    if not (force is None or (is_list(force) and all(map(is_term, force)))):
        raise ValueError(f"force must be a list such as ['age', 'age*dose']; got {force!r}.")


def _check_finite(name: str, value: float) -> None:
    if value == math.inf:
        raise ValueError(f"{name} must be finite; got {value!r}.")


def _check_threshold(threshold: Any) -> None:
    is_probability = isinstance(threshold, Real) and 0 < float(threshold) < 1
    if not (is_probability or threshold is None or _is(threshold, "auto")):
        raise ValueError(
            f"threshold must be a probability between 0 and 1, 'auto' or None; got {threshold!r}."
        )


def _check_class_weight(class_weight: Any) -> None:
    if isinstance(class_weight, Mapping):
        for label, weight in class_weight.items():
            check_value(f"class_weight[{label!r}]", weight, NonNegative)
            _check_finite(f"class_weight[{label!r}]", weight)
    elif not (isinstance(class_weight, str | None) and class_weight in ("balanced", None)):
        raise ValueError(f"class_weight must be 'balanced', a dict or None; got {class_weight!r}.")


def _check_parts(parts: Any) -> None:
    if not (
        parts is None or (isinstance(parts, Mapping) and all(isinstance(s, str) for s in parts))
    ):
        raise ValueError(
            f"parts must be a dict such as {{'mate': 'sbx', 'mate.eta': 15}}; got {parts!r}."
        )
