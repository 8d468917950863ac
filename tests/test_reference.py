import inspect
import re
import runpy
from importlib import import_module
from pathlib import Path

import pytest

import evoframe
from evoframe.core.operator import Operator

ROOT = Path(__file__).parents[1]
NAMES = "operators problems space metrics plot study testing estimators report"
MODULES = [
    evoframe,
    *(import_module(f"evoframe.{name}") for name in NAMES.split()),
]


def members(module):
    found = {name: getattr(module, name) for name in module.__all__}
    return {name: one for name, one in found.items() if not inspect.ismodule(one)}


@pytest.mark.parametrize("module", MODULES, ids=lambda module: module.__name__)
def test_every_public_name_has_a_docstring_and_every_operator_names_its_parameters(module):
    for name, member in members(module).items():
        assert member.__doc__ or name.endswith("_scorer"), name
        for parameter in member.parameters if isinstance(member, Operator) else ():
            assert re.search(rf"\b{parameter}\b", member.__doc__), (name, parameter)


@pytest.mark.slow
def test_the_reference_has_every_public_name(tmp_path):
    runpy.run_path(str(ROOT / "docs/build_reference.py"))["main"](tmp_path)
    for module in MODULES:
        page = (tmp_path / f"{module.__name__.replace('.', '/')}.html").read_text("utf-8")
        assert not [name for name in members(module) if f'id="{name}"' not in page]
    assert 'id="Evolution.tell"' in (tmp_path / "evoframe.html").read_text("utf-8")
    assert "Simulated binary crossover" in (tmp_path / "evoframe/operators.html").read_text("utf-8")
