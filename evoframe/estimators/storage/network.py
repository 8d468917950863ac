"""An ELM's own fields in a model file."""

from dataclasses import replace
from typing import Any

import numpy as np

from evoframe.estimators.elm import ARRAYS, EvolutionaryELMClassifier
from evoframe.estimators.storage.values import Node
from evoframe.problems import Network
from evoframe.problems.elm.front import NetworkFront, RatedNetwork


def write_network(model: EvolutionaryELMClassifier) -> dict[str, Any]:
    """Return the network in use and the fronts. A row holds only the arrays in which it differs."""
    network, front = model._network, model._front
    fields = {
        "network": {name: getattr(network, name).tolist() for name in ARRAYS},
        "front": front.trade_offs.tolist(),
    }
    rows = [
        {
            "C": row.accuracy,
            "S2": row.dispersion,
            "sensitivities": row.rates.tolist(),
            **{
                name: getattr(row.network, name).tolist()
                for name in ARRAYS
                if not np.array_equal(getattr(row.network, name), getattr(network, name))
            },
        }
        for row in front.rows
    ]
    return {**fields, "chosen": front.chosen, "sensitivity_front": rows} if rows else fields


def restore_network(model: EvolutionaryELMClassifier, root: Node) -> None:
    """Give `model` what `write_network` wrote."""
    node, n_classes = root["network"], len(model.classes_)
    n_units = len(node["biases"].array(None))
    root["parameters"]["n_hidden"].require(
        (model.n_hidden or 1) <= n_units, f"at most the network's {n_units} units"
    )
    shapes = {
        "weights": (len(model._encoding.features), n_units),
        "biases": (n_units,),
        "readout": (n_units, n_classes),
        "intercept": (n_classes,),
    }
    arrays = {name: node[name].array(*shape) for name, shape in shapes.items()}
    network = Network(**arrays, classes=np.arange(n_classes))

    def rated(row: Node) -> RatedNetwork:
        own = {name: row[name].array(*shapes[name]) for name in ARRAYS if name in row.of(dict)}
        figures = row["C"].number(), row["S2"].number(), row["sensitivities"].array(n_classes)
        return RatedNetwork(replace(network, **own), *figures)

    rows, chosen = [], 0
    if "sensitivity_front" in root.value:
        rows, chosen = [*map(rated, root["sensitivity_front"].entries())], root["chosen"].of(int)
        root["chosen"].require(0 <= chosen < len(rows), "a position in sensitivity_front")
    model._network = network
    model._front = NetworkFront(rows, chosen, root["front"].array(None, 2))
