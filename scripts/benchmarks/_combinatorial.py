"""Quadratic assignments and job shops from their usual files, and the textbook (1+1) EA."""

import numpy as np

OPTIMA = {
    "nug30": 6124,
    "chr25a": 3796,
    "tai25b": 344355646,
    "ft10": 930,
    "la21": 1046,
    "la36": 1268,
}


def read(path):
    """Return the cost of each row of orders, and their length."""
    lines = [line for line in path.read_text().splitlines() if not line.startswith("#")]
    numbers = np.array(" ".join(lines).split(), int)
    if path.suffix == ".dat":
        flows, distances = numbers[1:].reshape(2, n := numbers[0], n)
        return lambda p: (flows * distances[p[:, :, None], p[:, None]]).sum(axis=(1, 2)), n
    jobs, steps = numbers[:2].tolist()
    plans = numbers[2:].reshape(jobs, steps, 2).tolist()

    def makespan(order):
        """The k-th mention of a job is its k-th step."""
        ahead, job_ends, machine_ends = [iter(plan) for plan in plans], [0] * jobs, [0] * steps
        for job in order:
            machine, time = next(ahead[job])
            job_ends[job] = machine_ends[machine] = max(job_ends[job], machine_ends[machine]) + time
        return max(job_ends)

    return lambda p: np.array([makespan(order) for order in (p // steps).tolist()]), jobs * steps


def one_plus_one(cost, start, mutated, budget, rng):
    x, best = start, cost(start[None])[0]
    for _ in range(budget - 1):
        if (value := cost((y := mutated(x, rng))[None])[0]) <= best:
            x, best = y, value
    return best


def reordered(order, rng):
    """Make one swap or insertion, and a Poisson number more."""
    order = order.tolist()
    for _ in range(1 + rng.poisson(1)):
        i, j = rng.integers(len(order), size=2).tolist()
        if rng.random() < 0.5:
            order[i], order[j] = order[j], order[i]
        else:
            order.insert(j, order.pop(i))
    return np.array(order)


def flipped(bits, rng):
    """Flip each bit with a chance of 1/n. A draw that flips none is repeated, and costs nothing."""
    while not (flips := rng.random(len(bits)) < 1 / len(bits)).any():
        pass
    return bits ^ flips
