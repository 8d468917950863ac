"""Write the reference of the public names, from their docstrings, as HTML in the given folder."""

import sys
from importlib import import_module
from pathlib import Path
from types import ModuleType

import pdoc

from evoframe.core.operator import Operator

MODULES = "operators problems space metrics plot study testing estimators report"


def public(name):
    """Copy a module's public names, with each operator as its kernel, whose signature it has."""
    real = import_module(name)
    module = ModuleType(name, real.__doc__)
    for member in real.__all__:
        value = getattr(real, member)
        if not isinstance(value, ModuleType):
            setattr(module, member, value.kernel if isinstance(value, Operator) else value)
    module.__all__ = [member for member in real.__all__ if hasattr(module, member)]
    page = pdoc.doc.Module(module)
    for member in page.members.values():
        if isinstance(member, pdoc.doc.Class):  # pdoc would leave out what private bases define
            member.own_members = list(filter(is_ours, member.members.values()))
    return page


def is_ours(member):
    added_by_sklearn = member.name.endswith("_request")
    described = member.docstring or member.name == "__init__"
    return member.taken_from[0].startswith("evoframe") and described and not added_by_sklearn


def main(folder):
    names = ["evoframe", *(f"evoframe.{name}" for name in MODULES.split())]
    modules = {name: public(name) for name in names}
    pdoc.render.configure(docformat="numpy", show_source=False)
    pages = {
        f"{name.replace('.', '/')}.html": pdoc.render.html_module(module, modules)
        for name, module in modules.items()
    }
    pages["index.html"] = pdoc.render.html_index(modules)
    pages["search.js"] = pdoc.render.search_index(modules)
    for name, text in pages.items():
        (path := Path(folder, name)).parent.mkdir(parents=True, exist_ok=True)
        path.write_text(text, "utf-8")
    print(f"Open {Path(folder, 'evoframe.html')}")


if __name__ == "__main__":
    main(sys.argv[1])
