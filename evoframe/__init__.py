"""A pluggable evolutionary framework on DEAP, with readable and class-fair models."""

from importlib import import_module
from pathlib import Path
from typing import TYPE_CHECKING, Any

from evoframe._support import lazy
from evoframe._version import __version__ as __version__

# A checkout made without symlinks has `operators` and `problems` only beside this package.
if not Path(__file__).with_name("operators").is_dir():
    __path__.append(str(Path(__file__).parents[1]))

if TYPE_CHECKING:
    from evoframe import metrics, operators, plot, problems, space, study, testing
    from evoframe.core import (
        Block,
        Context,
        Evaluations,
        Genome,
        Goal,
        Population,
        Progress,
        Result,
        register_encoder,
    )
    from evoframe.data import load_dataset, read_table
    from evoframe.estimators import (
        EvolutionaryELMClassifier,
        ResponseSurfaceClassifier,
        ResponseSurfaceRegressor,
        load,
        save,
    )
    from evoframe.evolution import Evolution, evolve
    from evoframe.experiments import suggest
    from evoframe.optimize import Optimizer, minimize

# Names load on first use, so that `evoframe --help` imports no numeric library.
_MODULES = ("metrics", "operators", "plot", "problems", "space", "study", "testing")
_HOMES = {
    "evolution": ("Evolution", "evolve"),
    "optimize": ("Optimizer", "minimize"),
    "core": (
        "Block",
        "Context",
        "Evaluations",
        "Genome",
        "Goal",
        "Population",
        "Progress",
        "Result",
        "register_encoder",
    ),
    "experiments": ("suggest",),
    "data": ("load_dataset", "read_table"),
    "estimators": (
        "EvolutionaryELMClassifier",
        "ResponseSurfaceClassifier",
        "ResponseSurfaceRegressor",
        "load",
        "save",
    ),
}

__all__ = [
    "Block",
    "Context",
    "Evaluations",
    "Evolution",
    "EvolutionaryELMClassifier",
    "Genome",
    "Goal",
    "Optimizer",
    "Population",
    "Progress",
    "ResponseSurfaceClassifier",
    "ResponseSurfaceRegressor",
    "Result",
    "evolve",
    "load",
    "load_dataset",
    "metrics",
    "minimize",
    "operators",
    "plot",
    "problems",
    "read_table",
    "register_encoder",
    "save",
    "space",
    "study",
    "suggest",
    "testing",
]


def __getattr__(name: str) -> Any:
    if name in _MODULES:
        return import_module(f"evoframe.{name}")
    return lazy.find(__name__, _HOMES, name)


def __dir__() -> list[str]:
    return [*__all__, "__version__"]
