"""Reference directions: points spread evenly over the unit simplex."""

from itertools import combinations
from math import comb

import numpy as np

from evoframe._support.arrays import Array
from evoframe._support.parameters import Count, check_value
from evoframe._support.randomness import generator


def reference_directions(n_directions: int, n_objectives: int) -> Array:
    """Spread any number of directions evenly among the objectives, as NSGA-III needs them.

    They are the finest lattice of Das and Dennis (1998) that fits. If all of it lies on the
    simplex's boundary, a second lattice of half the size goes inside it, as in Deb and Jain
    (2014). Any directions still missing go into the widest gaps.

    Parameters
    ----------
    n_directions, n_objectives : int

    Returns
    -------
    ndarray of shape (n_directions, n_objectives)
        No number is negative, and each row sums to 1.

    Examples
    --------
    >>> reference_directions(3, 2).tolist()
    [[0.0, 1.0], [0.5, 0.5], [1.0, 0.0]]
    """
    check_value("n_directions", n_directions, Count)
    check_value("n_objectives", n_objectives, Count)
    if n_objectives == 1:
        return np.ones((n_directions, 1))
    directions = _lattice(n_directions, n_objectives)
    room = n_directions - len(directions)
    if room and not directions.all(axis=1).any():
        inner = (_lattice(room, n_objectives) + 1 / n_objectives) / 2
        directions = np.concatenate([directions, inner])
    return _filled(directions, n_directions)


def _lattice(most: int, n_objectives: int) -> Array:
    """The finest lattice with no more points than `most`; the coarsest is just the centre."""
    bars, divisions = n_objectives - 1, 0
    while comb(divisions + 1 + bars, bars) <= most:
        divisions += 1
    if not divisions:
        return np.full((1, n_objectives), 1 / n_objectives)
    # Each way to set the bars among the divisions shares those out among the objectives.
    places = np.array(list(combinations(range(divisions + bars), bars)))
    return (np.diff(places, prepend=-1, append=divisions + bars) - 1) / divisions


def _filled(directions: Array, size: int) -> Array:
    """Add, one at a time, the candidate that is farthest from all directions so far."""
    missing, n_objectives = size - len(directions), directions.shape[1]
    if not missing:
        return directions
    from scipy.spatial import KDTree  # slow to import, and seldom needed

    ends = np.concatenate([directions, np.eye(n_objectives)])
    pairs = generator(0).integers(len(ends), size=(2, 1000 + 10 * missing))
    candidates = ends[pairs].mean(axis=0)
    gaps = KDTree(directions).query(candidates)[0]
    chosen = []
    for _ in range(missing):
        # Rounded, so that ties fall alike on every machine.
        chosen.append(candidates[gaps.round(9).argmax()])
        gaps = np.minimum(gaps, np.linalg.norm(candidates - chosen[-1], axis=1))
    return np.concatenate([directions, chosen])
