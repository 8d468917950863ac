"""Model files of earlier formats, brought up to the present one.

A field that a version only added has a default instead, which is what the earlier models did.
"""

from typing import Any

from evoframe.estimators.storage.values import Node

VERSION = 3


def migrate(root: Node) -> None:
    """Change a parsed file, of any version up to `VERSION`, into one of that version."""
    version = root["version"].of(int)
    root["version"].require(version >= 1, f"from 1 to {VERSION}")
    if version < 2 and "network" not in root:
        _add_forms(root)
    if version < 3:
        root.value["notes"] = []


def _add_forms(root: Node) -> None:
    """Version 1 held nothing, and a factor was a number's name, or a category's and a level."""
    centres = {one["name"].of(str): one.value.get("centre", 0) for one in root["columns"].entries()}
    is_paper = root["parameters"]["method"].value == "paper"
    link = "identity" if "classes" not in root["target"] else "score" if is_paper else "logit"

    def factor(node: Node) -> dict[str, Any]:
        name, *levels = node.read(list[str]) or [""]
        if levels:
            return {"column": name, "form": "levels", "levels": levels}
        return {"column": name, "form": "linear", "knot": centres.get(name)}

    for row in root["front"].entries():
        for term in (term for terms in row["polynomials"].entries() for term in terms.entries()):
            term.value["factors"] = [*map(factor, term["factors"].entries())]
        row.value |= {"link": link, "edges": {}, "limits": [None, None]}
