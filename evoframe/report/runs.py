"""Plots of runs: how they converged, the trade-offs that they found, and how they rank."""

from collections.abc import Mapping, Sequence
from typing import Any, Literal

import numpy as np
from matplotlib.axes import Axes
from matplotlib.collections import LineCollection
from matplotlib.patches import Polygon
from numpy.typing import ArrayLike
from sklearn.base import is_classifier

from evoframe._support.annotations import Array, check_value
from evoframe.core.result import Result, read_front
from evoframe.report import canvas

XAxis = Literal["generations", "evaluations", "seconds"]

_MOST_LABELS = 10  # as many as there are colours
_MOST_STEPS = 1000


def convergence(
    run: Any, *, label: str | None = None, x: XAxis = "generations", ax: Axes | None = None
) -> Axes:
    """Plot the best fitness so far, of one run or of several.

    A single run without a label is drawn with its population's mean. Runs that share a label are
    drawn as their median, in a band from the lower to the upper quartile. With constraints, a
    line starts when its runs have found a feasible solution.

    Parameters
    ----------
    run : run, list of runs, or mapping of labels to a run or to a list of runs
        A run is a result of `evolve` or `minimize`, an `Evolution`, a fitted estimator or a
        logbook. Each run of a list gets its own line, unless the list has a label.
    label : str, optional
        Names the run, or the list of runs, in the legend.
    x : {"generations", "evaluations", "seconds"}, default "generations"
        What the horizontal axis counts. Evaluations are the fair measure where strategies or
        population sizes differ. Seconds run from the start, and need the result of a run.

    Examples
    --------
    >>> from evoframe import evolve, problems
    >>> def run(strategy, seed):
    ...     toolbox = problems.sphere(5).toolbox(strategy)
    ...     return evolve(toolbox, population_size=20, generations=20, seed=seed)
    >>> runs = {name: [run(name, seed) for seed in range(5)] for name in ("de", "ga")}
    >>> convergence(runs, x="evaluations").set_yscale("log")
    """
    check_value("x", x, XAxis)
    column = "gen" if x == "generations" else x
    groups = _labelled(run, label)
    curves = {name: [_curve(one, column, "best") for one in runs] for name, runs in groups.items()}
    ax = canvas.prepared(ax)
    for name, group in curves.items():
        median_band(ax, group, label=name, index=len(ax.lines))
    if label is None and _is_run(run) and x != "seconds" and "mean" in _logbook(run)[0]:
        ax.step(*_curve(run, column, "mean"), where="post", c=canvas.FAINT, label="population mean")
    canvas.round_ticks(ax, whole=x != "seconds")
    ax.set(xlabel="Generation" if x == "generations" else x.capitalize(), ylabel="Fitness")
    if len(groups) <= _MOST_LABELS or isinstance(run, Mapping):
        canvas.legend(ax)
    return ax


def median_band(
    ax: Axes, curves: Sequence[tuple[ArrayLike, ArrayLike]], *, label: object, index: int = 0
) -> None:
    """Draw the median and the quartiles of step curves (x, y), from where all have a value."""
    pairs = [(np.asarray(x, dtype=float), np.asarray(y, dtype=float)) for x, y in curves]
    grid = np.unique(np.concatenate([x for x, _ in pairs]))
    grid = grid[grid >= max(x[0] for x, _ in pairs)]
    if len(grid) > _MOST_STEPS:
        # Spaced both ways, so that a logarithmic axis is as smooth as a linear one.
        places = [space(1, len(grid), _MOST_STEPS // 2) for space in (np.linspace, np.geomspace)]
        grid = grid[np.unique(np.rint(places).astype(int)) - 1]
    low, median, high = quartiles([y[np.searchsorted(x, grid, "right") - 1] for x, y in pairs])
    colour = canvas.look(index)["color"]
    ax.fill_between(grid, low, high, step="post", color=colour, alpha=0.18, linewidth=0)
    style: canvas.Style = {"color": colour, "marker": "o" if len(grid) == 1 else "", "zorder": 3}
    ax.step(grid, median, where="post", linewidth=1.8, label=canvas.plain(label), **style)


def quartiles(values: ArrayLike) -> tuple[Array, Array, Array]:
    """Return the lower quartile, the median and the upper quartile along the first axis.

    Unlike NumPy's, they are not NaN beside an infinite value.
    """
    ordered = np.sort(np.asarray(values, dtype=float), axis=0)
    shares, below = np.modf(np.array([0.25, 0.5, 0.75]) * (len(ordered) - 1))
    with np.errstate(invalid="ignore"):
        low, median, high = (
            (1 - share) * ordered[row] + share * ordered[row + 1] if share else ordered[row]
            for share, row in zip(shares, below.astype(int), strict=True)
        )
    return low, median, high


def front(model: Any, *, ax: Axes | None = None) -> Axes:
    """Plot the trade-offs that a run or a response surface found.

    A run with two objectives is drawn as a scatter. With more, it is drawn in parallel
    coordinates: each objective has a vertical axis from its least to its greatest value, and
    each solution is a line across them, coloured by its first objective. A response surface is
    drawn as its training error at each number of terms.

    Parameters
    ----------
    model : run, array of shape (solutions, objectives), or fitted response surface
        A run is a result of `evolve` or `minimize`, or an `Evolution`. Its ``front`` will do too.
        Solutions that are infeasible, or have an objective that is not finite, are left out.

    Examples
    --------
    >>> from evoframe import evolve, problems
    >>> result = evolve(problems.zdt1().toolbox(), population_size=40, generations=20, seed=0)
    >>> front(result).get_xlabel()
    'f1'
    """
    if hasattr(model, "fit"):
        return _errors_by_size(model, ax)
    points, names = _objectives(model)
    if len(names) > 2:
        return _parallel_coordinates(points, names, canvas.prepared(ax, grid=False))
    ax = canvas.prepared(ax)
    ax.scatter(points[:, 0], points[:, 1], 18, lw=0, zorder=3, **canvas.look(len(ax.collections)))
    ax.set(xlabel=names[0], ylabel=names[1])
    return ax


def critical_difference(ranking: Any, *, ax: Axes | None = None) -> Axes:
    """Plot mean ranks, with a bar across models that the tests do not tell apart.

    Parameters
    ----------
    ranking : Ranking
        From `evoframe.study.Study.ranking`.
    """
    ax = canvas.prepared(ax, grid=False)
    ranks, count = ranking.ranks, len(ranking.ranks)
    overhang = 0.05 * (count - 1)
    for line, group in enumerate(ranking.groups, start=1):
        ends = [ranks[group[0]] - overhang / 5, ranks[group[-1]] + overhang / 5]
        ax.plot(ends, [line / 2] * 2, color=canvas.BLUE, lw=4, solid_capstyle="round", zorder=3)
    first_row, on_left = len(ranking.groups) / 2 + 1, (count + 1) // 2
    for place, (name, rank) in enumerate(ranks.items()):
        left = place < on_left
        depth = first_row + (place if left else count - 1 - place)
        edge = 1 - overhang if left else count + overhang
        ax.plot([rank, rank, edge], [0, depth, depth], color=canvas.SOFT, lw=1, clip_on=False)
        text, offset = f"{canvas.plain(name, 32)} ({rank:.2f})", (-5 if left else 5, 0)
        style: Any = {"ha": "right" if left else "left", "va": "center", "annotation_clip": False}
        ax.annotate(text, (edge, depth), offset, textcoords="offset points", **style)
    ax.set(xlim=(1, count), ylim=(first_row + on_left - 0.5, 0), yticks=[])
    ax.xaxis.set(label_text="Mean rank (1 is best)", ticks_position="top", label_position="top")
    canvas.round_ticks(ax, whole=True)
    ax.spines[["left", "bottom"]].set_visible(False)
    ax.spines["top"].set_visible(True)
    return ax


def fitted(source: Any, *names: str) -> Any:
    """Return the first of these attributes that `source` has, or say that it cannot be drawn."""
    for name in names:
        if hasattr(source, name):
            return getattr(source, name)
    raise TypeError(
        f"This {type(source).__name__} has no {names[-1]} to plot. "
        "Give a run, or a fitted evoframe model of a kind that has."
    )


def _is_run(source: Any) -> bool:
    """A logbook is a list and `minimize`'s result is a mapping, as several runs are."""
    if isinstance(source, list | tuple):
        return bool(source) and isinstance(source[0], Mapping) and not _is_run(source[0])
    return not isinstance(source, Mapping) or hasattr(source, "history")


def _labelled(run: Any, label: str | None) -> dict[Any, list[Any]]:
    if not isinstance(run, Mapping) or _is_run(run):
        named = {label or "best so far": run}
        if label is None and not _is_run(run):
            named = {f"run {number}": one for number, one in enumerate(run, 1)}
    elif label is None:
        named = dict(run)
    else:
        raise ValueError("The mapping's keys label its runs: leave `label` out.")
    groups = {name: [runs] if _is_run(runs) else list(runs) for name, runs in named.items()}
    if not groups or not all(groups.values()):
        raise ValueError("There is nothing to plot: give at least one run for each label.")
    return groups


def _logbook(run: Any) -> Sequence[Mapping[str, Any]]:
    return run if isinstance(run, list | tuple) else fitted(run, "logbook", "history", "logbook_")


def _improvements(run: Any) -> list[dict[str, float]]:
    """A log of the evaluations that beat all that ended before them, up to the last moment."""
    record = fitted(run.result() if hasattr(run, "tell") else run, "evaluations")
    order = np.argsort(times := record.times, kind="stable")
    rows = record.finished()[order]
    best = np.maximum.accumulate(rows.score)
    leaders = np.flatnonzero(best > np.r_[-np.inf, best[:-1]])
    values = rows.objectives[:, 0] * (1 if rows.objectives.shape[1] == 1 else np.nan)
    log = [
        {"seconds": times[order[at]], "best": values[at], "violation": rows.violation[at]}
        for at in leaders
    ]
    return log + [entry | {"seconds": times.max()} for entry in log[-1:]]


def _curve(run: Any, across: str, up: str) -> tuple[Array, Array]:
    log = _improvements(run) if across == "seconds" else _logbook(run)
    if not len(log):
        raise ValueError("This run has no generation to plot yet. Evaluate its first population.")
    if not (log := [entry for entry in log if not entry.get("violation")]):
        raise ValueError("A run never met its constraints, so it has no best fitness to plot.")
    x, y = (np.array([entry.get(name) for entry in log], dtype=float) for name in (across, up))
    if up == "best" and np.isnan(y).all():
        raise ValueError("This log has no single best fitness to plot. Use plot.front for the run.")
    if np.isnan(x).any():
        raise ValueError(f"This log has no column {across!r} to plot against.")
    return x, y


def _objectives(run: Any) -> tuple[Array, list[str]]:
    """Return the finite points of a run's front, and the names of their objectives."""
    names = list(getattr(run, "columns", ()))
    run = run.result() if callable(getattr(run, "result", None)) else run
    if isinstance(run, Result):
        names = list(run._representation.goal.names)
    try:
        points, feasible, _ = read_front(run)
    except (TypeError, ValueError):
        raise TypeError(
            f"This {type(run).__name__} has no front to plot. Give a run, an array of shape "
            "(solutions, objectives) or a fitted response surface."
        ) from None
    if points.ndim != 2:
        raise ValueError(f"The front has shape {points.shape}: give a row for each solution.")
    if points.shape[1] < 2:
        raise ValueError("A front needs two objectives or more. For one, use plot.convergence.")
    if feasible is not None and not len(points := points[feasible]):
        raise ValueError("No solution met the constraints, so there is no front to plot.")
    if not len(points := points[np.isfinite(points).all(axis=1)]):
        raise ValueError("There is nothing to plot: no solution has finite objectives.")
    names = names or [f"f{number + 1}" for number in range(points.shape[1])]
    return points, [canvas.plain(name) for name in names]


def _parallel_coordinates(points: Array, names: Sequence[str], ax: Axes) -> Axes:
    least, most = points.min(axis=0), points.max(axis=0)
    points = points[canvas.some_rows(len(points))]
    heights = np.divide(points - least, most - least, np.full_like(points, 0.5), where=most > least)
    places = np.arange(len(names))
    lines = np.stack(np.broadcast_arrays(places, heights), axis=-1)
    alpha = float(np.clip(7 / np.sqrt(len(points)), 0.15, 0.9))
    style: canvas.Style = {"cmap": "viridis", "clim": (0, 1.15), "linewidths": 1, "alpha": alpha}
    ax.add_collection(LineCollection(list(lines), array=heights[:, 0], **style))
    ax.vlines(places, 0, 1, color=canvas.SOFT, linewidth=1, zorder=3)
    crowded = len(names) > 8
    text: canvas.Style = {"ha": "center", "fontsize": 8, "rotation": 90 * crowded}
    for place, (low, high) in enumerate(zip(least, most, strict=True)):
        ax.text(place, -0.02, _end_label(low, high - low), va="top", color=canvas.SOFT, **text)
        ax.text(place, 1.02, _end_label(high, high - low), va="bottom", color=canvas.SOFT, **text)
    canvas.name_ticks(ax, places, names, 45)
    margin = 0.22 if crowded else 0.07
    ax.set(xlim=(-0.3, len(names) - 0.7), ylim=(-margin, 1 + margin), yticks=[])
    ax.spines[["left", "bottom"]].set_visible(False)
    ax.tick_params(length=0, labelsize=10)
    return ax


def _end_label(value: float, extent: float) -> str:
    """As many digits as an axis of this extent can show."""
    if not 0 < extent < np.inf:
        return f"{value:.3g}"
    return f"{round(float(value), 2 - int(np.floor(np.log10(extent)))) + 0.0:.10g}"


def _errors_by_size(model: Any, ax: Axes | None) -> Axes:
    table = fitted(model, "front_")
    if "n_terms" not in table:
        raise TypeError("Only a response surface has terms. For an ELM, use dispersion_plane.")
    ax = draw_choice(table, "n_terms", "error", ax=ax)
    canvas.round_ticks(ax, whole=True)
    error = "Error rate" if is_classifier(model) else "Error"
    ax.set(xlabel="Number of terms", ylabel=f"{error} on the training rows")
    return ax


def draw_choice(table: Any, x: str, y: str, *, ax: Axes | None) -> Axes:
    """Draw two columns of a model's front, with a ring around the chosen row."""
    ax, chosen = canvas.prepared(ax), table[table["chosen"]]
    ax.plot(table[x], table[y], "o-", color=canvas.BLUE, ms=5, label="the best found")
    ax.scatter(chosen[x], chosen[y], 170, fc="none", ec=canvas.ORANGE, lw=2, label="in use")
    ax.set(xlabel=x, ylabel=y, xmargin=0.07, ymargin=0.07)
    return canvas.top_legend(ax)


def dispersion_plane(
    points: Any = None,
    *,
    around: tuple[float, float] | None = None,
    radius: bool = False,
    zoom: bool = False,
    ax: Axes | None = None,
) -> Axes:
    """Plot classifiers in the (C, S²) plane, under the bound C − C². Lower right is better.

    Parameters
    ----------
    points : optional
        A fitted ELM classifier, whose trade-offs are drawn; a result of `evolve` or its
        population; an array of (C, S²) rows; or a dict of names to any of these or to pairs.
    around : (float, float), optional
        A parent's (C, S²). The regions (a), (b) and (c) in which a trial replaces it are shaded.
    radius : bool, default False
        Draw the regions with the rule's r read as a radius, not as a squared distance.
    zoom : bool, default False
        Show only the part of the plane that holds the points.
    """
    ax = canvas.prepared(ax)
    accuracy = np.linspace(0, 1, 401)
    bound = accuracy - accuracy**2
    ax.fill_between(accuracy, bound, 1, color=canvas.WASH, linewidth=0)
    ax.plot(accuracy, bound, color=canvas.SOFT, linewidth=1, label="bound, C − C²")
    ax.set(xlim=(0, 1.01), ylim=(-0.004, 0.27))
    ax.set(xlabel="Accuracy, C", ylabel="Sensitivity dispersion, S²")
    shown = [] if around is None else [np.array([around])]
    if around is not None:
        regions = acceptance_regions(around, radius)
        for name, colour in zip(regions, (canvas.GREEN, canvas.BLUE, canvas.ORANGE), strict=True):
            patch = ax.add_patch(Polygon(regions[name], facecolor=colour, alpha=0.25, label=name))
            patch.set_clip_path(Polygon(np.c_[accuracy, bound], transform=ax.transData))
        ax.scatter(*around, marker="*", s=130, color=canvas.INK, lw=0, zorder=4, label="parent")
    named = points if isinstance(points, Mapping) else {} if points is None else {"": points}
    for index, (name, source) in enumerate(named.items()):
        shown.append(pairs := _pairs(source))
        size, alpha = (60, 1) if len(pairs) == 1 else (24, 0.75)
        style: Any = canvas.look(index) | {"edgecolors": "white", "linewidths": 0.5, "zorder": 3}
        ax.scatter(pairs[:, 0], pairs[:, 1], s=size, alpha=alpha, label=canvas.plain(name), **style)
    if zoom and shown:
        frame(ax, np.vstack(shown))
    canvas.side_legend(ax)
    return ax


def frame(ax: Axes, pairs: np.ndarray) -> None:
    """Narrow the view to the given points."""
    if len(pairs := pairs[np.isfinite(pairs).all(axis=1)]):
        margin = np.maximum(0.12 * np.ptp(pairs, axis=0), (0.005, 0.001))
        (left, _), (right, top) = pairs.min(axis=0) - margin, pairs.max(axis=0) + margin
        ax.set(xlim=(left, min(right, 1.01)), ylim=(-0.03 * top, top))
        ax.locator_params(nbins=5)


def acceptance_regions(parent: tuple[float, float], radius: bool) -> dict[str, np.ndarray]:
    """The outline of each region in which a trial replaces `parent`."""
    accuracy, dispersion = parent

    def sector(limit: float, start: float) -> np.ndarray:
        angles = np.radians(np.linspace(start, start + 45, 46))
        reach = limit if radius else np.sqrt(limit)
        return np.vstack([parent, parent + reach * np.c_[np.cos(angles), np.sin(angles)]])

    return {
        "(a) better in both": np.array([parent, (1, dispersion), (1, 0), (accuracy, 0)]),
        "(b) trades C for S²": sector(accuracy / 10, 225),
        "(c) trades S² for C": sector(dispersion / 10, 0),
    }


def _pairs(source: Any) -> np.ndarray:
    source = getattr(source, "front_", source)
    if hasattr(source, "columns") and {"C", "S2"} <= set(source.columns):
        source = source[["C", "S2"]]
    source = getattr(source, "population", source)
    if isinstance(source, list):
        source = [one.fitness.values if hasattr(one, "fitness") else one for one in source]
    pairs = np.atleast_2d(source)
    if pairs.shape[1:] != (2,) or pairs.dtype.kind not in "iuf":
        raise ValueError(
            "The plane shows (C, S²) pairs. Give pairs, a fitted EvolutionaryELMClassifier, or "
            "the result of evolving an ELMProblem."
        )
    return pairs
