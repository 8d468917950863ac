import ast
import shutil
import subprocess
import sys
from configparser import ConfigParser
from functools import cache
from graphlib import TopologicalSorter
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[1]
# From the bottom up. A module may import from its own layer and from those below it.
LAYERS = [
    {"core", "metrics", "space"},
    {"operators"},
    {"problems", "evolution", "optimize"},
    {"estimators", "testing"},
    {"study", "report", "plot", "experiments"},
    {"cli", "__main__"},
]
HEIGHT = {name: height for height, layer in enumerate(LAYERS) for name in layer}
FRAMEWORK = {"core", "metrics", "operators", "problems", "optimize"}


def sources():
    """Each source file, with the part of the package that it belongs to."""
    for folder in ("evoframe", "operators", "problems"):
        for path in (ROOT / folder).rglob("*.py"):
            parts = path.relative_to(ROOT).with_suffix("").parts
            part = parts[1] if folder == "evoframe" else folder
            if part != "__init__" and path.resolve() == path:
                yield pytest.param(part, path, id="/".join(parts))


@cache
def imports(path):
    """Each imported name as a list of its parts, with whether only type checkers import it."""
    found = []
    for statement in ast.parse(path.read_text("utf-8")).body:
        for_types = getattr(getattr(statement, "test", None), "id", "") == "TYPE_CHECKING"
        for node in ast.walk(statement):
            if isinstance(node, ast.Import | ast.ImportFrom):
                home = f"{node.module}." if isinstance(node, ast.ImportFrom) else ""
                found += [((home + alias.name).split("."), for_types) for alias in node.names]
    return found


def may_import(part, other):
    is_helper = other.startswith("_") and other not in HEIGHT
    if other == part or is_helper:
        return True
    if other == "data":
        return HEIGHT.get(part, -1) >= HEIGHT["estimators"]
    # A name that evoframe itself exports would hide which layer it comes from.
    return HEIGHT.get(other, HEIGHT["cli"]) <= HEIGHT.get(part, -1)


def test_the_rule_tells_the_directions_apart():
    assert may_import("problems", "core") and may_import("cli", "data")
    assert not any(
        may_import(*pair)
        for pair in [("core", "operators"), ("data", "core"), ("problems", "data")]
    )


@pytest.mark.parametrize(("part", "path"), list(sources()))
def test_imports_point_one_way(part, path):
    for (package, *names), _ in imports(path):
        if package == "evoframe" and names:
            assert may_import(part, names[0]), f"{part} imports {names[0]}"
        assert part not in FRAMEWORK or package not in {"rich", "typer", "matplotlib"}


def test_there_is_no_circle_of_imports():
    """Imports within functions count too."""
    paths = {}
    for _, path in (source.values for source in sources()):
        parts = path.relative_to(ROOT).with_suffix("").parts
        name = ".".join(parts if parts[0] == "evoframe" else ("evoframe", *parts))
        paths[name.removesuffix(".__init__")] = path
    graph = {}
    for name, path in paths.items():
        # What follows `import` is a module of the package, or else a name that the module defines.
        names = [one for one, for_types in imports(path) if not for_types]
        pairs = ((".".join(one), ".".join(one[:-1])) for one in names)
        graph[name] = {whole if whole in paths else home for whole, home in pairs} - {name}
    assert "evoframe.core.loop" in graph["evoframe.evolution"]
    TopologicalSorter(graph).prepare()


def test_a_checkout_without_symlinks_imports(tmp_path):
    """Git then writes each link as a small text file."""
    for folder in ("evoframe", "operators", "problems"):
        shutil.copytree(ROOT / folder, tmp_path / folder, symlinks=True)
    for name in ("operators", "problems"):
        (link := tmp_path / "evoframe" / name).unlink()
        link.write_text(f"../{name}")
    code = "import evoframe.operators as o, evoframe.problems as p; print(o.__file__, p.__file__)"
    printed = subprocess.check_output([sys.executable, "-c", code], cwd=tmp_path, text=True)
    assert printed.strip() == " ".join(
        str(tmp_path / name / "__init__.py") for name in ("operators", "problems")
    )


def test_every_package_is_listed_for_the_wheel():
    (setup := ConfigParser()).read(ROOT / "setup.cfg", "utf-8")
    folders = {source.values[1].parent.relative_to(ROOT).parts for source in sources()}
    names = {".".join(one if one[0] == "evoframe" else ("evoframe", *one)) for one in folders}
    assert set(setup["options"]["packages"].split()) == names


def test_minimize_imports_nothing_of_the_table_models():
    code = (
        "import sys, evoframe; evoframe.minimize(sum, [(0, 1)], max_evaluations=9); "
        "print(*sys.modules)"
    )
    loaded = subprocess.check_output([sys.executable, "-c", code], cwd=ROOT, text=True).split()
    models = ("evoframe.problems.elm", "evoframe.problems.surface", "evoframe.estimators")
    assert "evoframe.problems" in loaded
    assert not [name for name in loaded if name.startswith((*models, "sklearn", "pandas"))]
