"""The check of an estimator's parameters, in `fit` and in a model file."""

import inspect
import math
from collections.abc import Mapping, Sequence
from numbers import Integral, Real
from typing import Any, Literal, get_type_hints

import numpy as np
from sklearn.utils import check_random_state

from evoframe._support.messages import suggest
from evoframe._support.parameters import Natural, NonNegative, check_value
from evoframe.problems.surface.memetic import check_shapes

GENERATORS = (np.random.RandomState, np.random.Generator)

_NOT_IN_THE_PAPERS = ("max_terms", "shapes", "link", "force", "full_degree", "fairness")


def check_parameters(kind: type, parameters: Mapping[str, Any], methods: Sequence[str]) -> None:
    """Raise `ValueError` for the first parameter that its annotation or its method rules out."""
    method = parameters["method"]
    if not isinstance(method, str) or method not in methods:
        raise ValueError(f"Unknown method {method!r}. {suggest(method, methods)}")
    ours = next(base for base in kind.__mro__ if base.__module__.startswith("evoframe."))
    hints = get_type_hints(inspect.getattr_static(ours, "__init__"), include_extras=True)
    for name, declared in inspect.signature(ours).parameters.items():
        value = parameters[name]
        if value is not None and name in _FORMS and not _FORMS[name][0](value):
            raise ValueError(f"{name} must be {_FORMS[name][1]}; got {value!r}.")
        check_value(name, value, hints[name])
        is_unused = method == "paper" and name in _NOT_IN_THE_PAPERS
        if is_unused and not np.array_equal(value, declared.default):
            raise ValueError(
                f"{name} is no part of method='paper'. Leave it at {declared.default!r}, "
                f"or use method={methods[0]!r}."
            )
    check_shapes(parameters.get("shapes"))
    if isinstance(weights := parameters.get("class_weight"), Mapping):
        for label, weight in weights.items():
            check_value(f"class_weight[{label!r}]", weight, NonNegative)
    else:
        check_value("class_weight", weights, Literal["balanced"] | None)
    if not isinstance(parameters["random_state"], GENERATORS):
        check_value("random_state", parameters["random_state"], Natural | None)


def draw_seed(random_state: Any) -> int:
    """One seed for a whole fit. As in scikit-learn, None draws it from NumPy's global state."""
    if isinstance(random_state, Integral):
        return int(random_state)
    if isinstance(random_state, np.random.Generator):
        return int(random_state.integers(2**31 - 1))
    return int(check_random_state(random_state).randint(2**31 - 1))


def _are_columns(value: Any) -> bool:
    """Whether it lists names or positions of columns, or lists of those."""
    is_list = isinstance(value, list | tuple) or np.ndim(value) == 1
    return is_list and all(
        isinstance(entry, str | Integral) or (_are_columns(entry) and len(entry)) for entry in value
    )


# What an annotation cannot say: a test of the value, and its description.
_FORMS: dict[str, tuple[Any, str]] = {
    **dict.fromkeys(["simplicity", "fairness"], (lambda value: value != math.inf, "finite")),
    "threshold": (
        lambda value: value == "auto" or (isinstance(value, Real) and 0 < float(value) < 1),
        "a probability between 0 and 1, 'auto' or None",
    ),
    "force": (_are_columns, "a list such as ['age', 'age*dose']"),
    "keep": (_are_columns, "a list such as ['store_id']"),
    "parts": (
        lambda parts: isinstance(parts, Mapping) and all(isinstance(slot, str) for slot in parts),
        "a dict such as {'mate': 'sbx', 'mate.eta': 15}",
    ),
    "strategy": (
        lambda strategy: isinstance(strategy, str) or callable(strategy),
        "a name such as 'de', or a function",
    ),
}
