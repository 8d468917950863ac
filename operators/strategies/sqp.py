"""A local search by sequential quadratic programming, with gradients from finite differences.

It is Han and Powell's method, as in Kraft's SLSQP (1988), but asks for points a generation at a
time and keeps its state in arrays. So it can be stopped, stored and resumed like any strategy.
Without constraints it is BFGS within bounds.
"""

import numpy as np

from evoframe._support.arrays import Array
from evoframe.core.context import Context
from evoframe.core.ordering import INFEASIBLE
from evoframe.core.population import CONSTRAINTS, Population
from evoframe.operators.strategies.quadratic import solve_qp

Memory = dict[str, Array]

_GRADIENT, _LINE = 0, 1
_FORWARD, _CENTRAL = 1e-8, 1e-6  # steps of the differences, as shares of a gene's size
_FIRST_STEP = 0.1  # as a share of the ranges
_MOST_TRIES = 8
_INSIDE = 1e-11  # steps aim this far within a constraint, so that the limit is feasible
_HOPELESS = 1e-3  # a gain in one step, as a share of the way to an earlier search's best


def begin(context: Context, origin: Array, free: Array, scale: Array) -> None:
    """Start from `origin`, over its `free` genes, each measured in units of its `scale`."""
    memory = context.memory
    memory.update(x=np.array(origin, float), free=free, scale=scale, converged=np.array(False))
    memory.update(mode=np.array(_GRADIENT), central=np.array(False), idle=np.array(0))


def sample(context: Context) -> Population:
    """Ask for the neighbours that give a gradient, or for the next point along the step."""
    memory, genome = context.memory, context.genome
    x, free, scale = memory["x"], memory["free"], memory["scale"]
    if memory["mode"] == _LINE:
        genes = x[None].copy()
        genes[0, free] += memory["length"] * memory["step"] * scale
    else:
        h = (_CENTRAL if memory["central"] else _FORWARD) * np.maximum(np.abs(x[free]), scale / 10)
        h = np.minimum(h, scale / 100)
        h = np.where(x[free] + h > genome.high[free], -h, h)
        shifts = np.concatenate([h, -h]) if memory["central"] else h
        genes = np.tile(x, (len(shifts) + ("values" not in memory), 1))
        genes[np.arange(len(shifts)), np.resize(free, len(shifts))] += shifts
    return Population.unevaluated(genome.repair(genes), len(context.goal.weights))


def learn(points: Population, context: Context, record: float) -> None:
    """Take in the points asked for, and note whether there is no more to gain beyond `record`."""
    memory = context.memory
    costs = -context.goal.score(points.objectives)
    values = np.column_stack([costs, points.columns.get(CONSTRAINTS, np.empty((len(costs), 0)))])
    with np.errstate(all="ignore"):
        if memory["mode"] == _LINE:
            going = _try_point(memory, points.genes[0], values[0], record)
        else:
            going = _differentiate(memory, points.genes, values) and _choose_step(memory, context)
    memory["converged"] = np.array(not going)


def _differentiate(memory: Memory, genes: Array, values: Array) -> bool:
    """Find the gradients of the cost and the constraints, and update the Hessian."""
    free, n = memory["free"], len(memory["free"])
    if len(genes) < n * (1 + memory["central"]) + ("values" not in memory):
        return False  # the budget has ended
    here = memory.setdefault("values", values[-1])
    if not np.isfinite(here).all() or len(here) != values.shape[1]:
        return False
    ahead, behind, others = genes[np.arange(n), free], memory["x"][free], here
    if memory["central"]:
        behind, others = genes[n + np.arange(n), free], values[n : 2 * n]
    slopes = ((values[:n] - others) * (memory["scale"] / (ahead - behind))[:, None]).T
    slopes = np.where(np.isfinite(slopes), slopes, 0)
    if "moved" in memory:
        weights = np.append(1, memory["multipliers"])
        _update_hessian(memory, memory.pop("moved"), weights @ (slopes - memory["slopes"]))
    memory["slopes"] = slopes
    return True


def _update_hessian(memory: Memory, s: Array, y: Array) -> None:
    """BFGS, with Powell's damping, which keeps the Hessian positive definite."""
    hessian = memory["hessian"]
    if memory.pop("unscaled", False) and s @ y > 0:
        hessian = np.eye(len(s)) * (s @ y) / (s @ s)
    bs = hessian @ s
    if s @ y < (0.2 if memory["multipliers"].any() else 1e-8) * (s @ bs):
        share = 0.8 * (s @ bs) / (s @ bs - s @ y)
        y = share * y + (1 - share) * bs
    memory["hessian"] = hessian + np.outer(y, y) / (s @ y) - np.outer(bs, bs) / (s @ bs)


def _choose_step(memory: Memory, context: Context) -> bool:
    gradient, jacobian, limits = memory["slopes"][0], memory["slopes"][1:], memory["values"][1:]
    free, genome = memory["free"], context.genome
    low, high = (
        (end[free] - memory["x"][free]) / memory["scale"] for end in (genome.low, genome.high)
    )
    aimed = limits + _INSIDE * np.linalg.norm(jacobian, axis=1)
    for fresh in ("hessian" not in memory, True):
        if fresh:
            curvature = (np.linalg.norm(gradient) or 1) / _FIRST_STEP
            memory.update(hessian=np.eye(len(free)) * curvature, unscaled=np.array(True))
        # Where the linearised constraints contradict each other, mend only a share of them.
        for share in (1, 0.5, 0.1, 0.01) if aimed.max(initial=0) > 0 else (1,):
            relaxed = np.minimum(aimed, share * aimed)
            solved = solve_qp(memory["hessian"], gradient, jacobian, relaxed, low, high)
            if solved is not None:
                return _set_out(memory, *solved, share)
    return False


def _set_out(memory: Memory, step: Array, multipliers: Array, mended: float) -> bool:
    prices = np.maximum(1.1 * multipliers, (memory.get("prices", 0) + multipliers) / 2)
    excess = np.maximum(memory["values"][1:], 0)
    slope = memory["slopes"][0] @ step - mended * prices @ excess
    memory.update(step=step, multipliers=multipliers, prices=prices, slope=slope)
    memory.update(mode=np.array(_LINE), length=np.array(1.0), tries=np.array(0))
    return bool(np.abs(step).max() > 1e-15) and bool(slope < 0 or excess.any())


def _try_point(memory: Memory, genes: Array, values: Array, record: float) -> bool:
    """Search along the step for a lower penalised cost, by fitting a parabola to each try."""
    before, length, slope = memory["values"], float(memory["length"]), float(memory["slope"])
    change = np.inf
    if len(values) == len(before) and np.isfinite(values).all():
        excess = np.maximum(values[1:], 0) - np.maximum(before[1:], 0)
        change = values[0] - before[0] + memory["prices"] @ excess
    rounding = 4e-16 * abs(before[0])
    # The last step into the feasible region may cost less than the rounding of the cost.
    mends = change <= rounding and before[1:].max(initial=0) > 0 >= values[1:].max(initial=0)
    better = mends or change < min(1e-4 * length * slope, memory.get("change", 0))
    if better:
        memory.update(change=np.array(change), found=np.array(genes, float), found_values=values)
    bend = change - slope * length
    ratio = min(max(-slope * length / (2 * bend), 0.1), 10) if bend > 0 else 10
    memory["tries"] = memory["tries"] + 1
    may_try = memory["tries"] < _MOST_TRIES and -slope * length > rounding
    if "found" in memory:
        # A try costs far less than a gradient, and BFGS learns best from the line's true minimum.
        if may_try and better and not memory["multipliers"].any() and not 0.8 < ratio < 1.25:
            memory["length"] = np.array(length * ratio)
            return True
        return _move(memory, record)
    memory["length"] = np.array(length * min(ratio, 0.5))
    return may_try or (not _is_hopeless(-slope, before, record) and _refine(memory))


def _move(memory: Memory, record: float) -> bool:
    gain, genes, values = (
        -float(memory.pop("change")),
        memory.pop("found"),
        memory.pop("found_values"),
    )
    memory["moved"] = moved = (genes - memory["x"])[memory["free"]] / memory["scale"]
    memory.update(x=genes, values=values, mode=np.array(_GRADIENT))
    hopeless = _is_hopeless(gain, values, record)
    idle = hopeless or gain <= 1e-14 * abs(values[0]) or np.abs(moved).max() < 1e-13
    memory["idle"] = memory["idle"] + 1 if idle else np.array(0)
    if np.abs(moved).max() < 100 * _FORWARD:
        _refine(memory)
    return bool(memory["idle"] < 3)


def _refine(memory: Memory) -> bool:
    """Go over to central differences, unless that is done."""
    was_coarse = not memory["central"]
    memory.update(central=np.array(True), mode=np.array(_GRADIENT))
    return was_coarse


def _is_hopeless(gain: float, values: Array, record: float) -> bool:
    return record >= INFEASIBLE and gain < _HOPELESS * (values[0] + record)
