"""An ELM's own fields in a model file."""

from typing import Any

import numpy as np

from evoframe.estimators.elm import ARRAYS, EvolutionaryELMClassifier
from evoframe.estimators.storage.values import Node
from evoframe.problems import Network


def write_network(model: EvolutionaryELMClassifier) -> dict[str, Any]:
    return {
        "network": {name: getattr(model._network, name).tolist() for name in ARRAYS},
        "front": model._trade_offs.tolist(),
    }


def restore_network(model: EvolutionaryELMClassifier, root: Node) -> None:
    node, n_classes = root["network"], len(model.classes_)
    biases = node["biases"].array(None)
    root["parameters"]["n_hidden"].require(
        (model.n_hidden or 1) <= len(biases), f"at most the network's {len(biases)} units"
    )
    model._network = Network(
        node["weights"].array(len(model._encoding.features), len(biases)),
        biases,
        node["readout"].array(len(biases), n_classes),
        node["intercept"].array(n_classes),
        np.arange(n_classes),
    )
    model._trade_offs = root["front"].array(None, 2)
