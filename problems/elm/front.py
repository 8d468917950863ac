"""The networks that a run offers, from the most accurate to the best for the worst class."""

from collections.abc import Callable
from typing import NamedTuple

import moocore
import numpy as np

from evoframe._support.arrays import Array
from evoframe.metrics import _accuracy_and_dispersion
from evoframe.problems.elm.labelled import LabelledRows
from evoframe.problems.elm.network import Network

_LEAST_GAIN = 0.03  # in the worst class rate, from one row of a front to the next


class RatedNetwork(NamedTuple):
    """A network with its accuracy C, its dispersion S² and the rate of each class."""

    network: Network
    accuracy: float
    dispersion: float
    rates: Array

    @property
    def minimum_sensitivity(self) -> float:
        """The worst class rate."""
        return float(np.nanmin(self.rates))


class NetworkFront(NamedTuple):
    """Networks by rising worst class rate, which is the answer, and the front of C against S²."""

    rows: list[RatedNetwork]
    chosen: int
    trade_offs: Array


def front_among(
    rates: Array, rows: LabelledRows, network: Callable[[int], Network]
) -> NetworkFront:
    """Pick the front from candidates' class rates on `rows`. The first is the answer, and stays.

    `network` makes the candidate of a given number.
    """
    accuracy, dispersion = _accuracy_and_dispersion(rates, rows.shares)
    # Rounded, because equal counts of hits summed in another order differ in the last bit.
    pairs = np.column_stack([np.nanmin(rates, axis=1), accuracy]).round(12)
    best = np.flatnonzero(moocore.is_nondominated(pairs, maximise=True))
    kept: list[int] = []
    for index in (best := best[pairs[best, 0].argsort()]):
        if not kept or pairs[index, 0] >= pairs[kept[-1], 0] + _LEAST_GAIN or index == best[-1]:
            kept.append(index)
    kept = [0, *(index for index in kept if (pairs[index] != pairs[0]).any())]
    kept.sort(key=lambda index: (pairs[index, 0], -pairs[index, 1]))
    rated = [
        RatedNetwork(network(i), float(accuracy[i]), float(dispersion[i]), rates[i]) for i in kept
    ]
    return NetworkFront(rated, kept.index(0), rows.trade_offs(rates[kept]))
