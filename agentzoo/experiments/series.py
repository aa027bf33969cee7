"""Read what runs logged, and bring several seeds' curves onto one axis."""

import collections
from array import array
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any, Literal

import numpy as np

from agentzoo.evaluation.statistics import student_quantile
from agentzoo.experiments.groups import Member
from agentzoo.training.run_folder import RunFolder, logged_rows

Axis = Literal["steps", "seconds"]
Band = Literal["interval", "range", "seeds"]
Series = tuple[np.ndarray, np.ndarray]

LEARNING_CURVE = "evaluation/mean"
MOST_POINTS = 200


@dataclass(frozen=True)
class Curve:
    """The mean over seeds of one metric, for one method in one environment."""

    name: str
    env: str
    metric: str
    seeds: int
    x: list[float]
    mean: list[float]
    low: list[float] | None  # the band; None for a lone seed
    high: list[float] | None
    each: list[list[float]]  # one list per seed


def read_metrics(member: Member, axis: Axis) -> dict[str, Series]:
    """By names such as `train/loss`. An agent without its run has only the learning curve, by steps."""
    points: dict[str, Any] = {}
    if member.run is None:
        if (provenance := member.manifest.provenance) and provenance.curve and axis == "steps":
            points[LEARNING_CURVE] = provenance.curve
    elif (path := RunFolder(member.run).metrics).is_file():
        with logged_rows(path) as rows:
            points = _points(rows, "step" if axis == "steps" else "seconds")
    arrays = {name: np.array(pairs, float) for name, pairs in points.items()}
    arrays = {name: pairs[np.isfinite(pairs).all(axis=1)] for name, pairs in arrays.items()}
    return {name: _thinned(*pairs.T) for name, pairs in arrays.items() if len(pairs)}


def _points(rows: Iterable[dict[str, Any]], x_key: str) -> dict[str, np.ndarray]:
    columns: dict[tuple[str, str], array[float]] = collections.defaultdict(lambda: array("d"))  # x and y by turns
    for row in rows:
        kind, x = row["kind"], row[x_key]
        for key, value in row.items():
            if key not in ("step", "seconds") and isinstance(value, (int, float)):
                columns[kind, key].extend((x, value))
    return {f"{kind}/{key}": np.frombuffer(column).reshape(-1, 2) for (kind, key), column in columns.items()}


def _thinned(x: np.ndarray, y: np.ndarray) -> Series:
    """Average the points that share a place or, if there are many, one of `MOST_POINTS` equal stretches."""
    places, bins = np.unique(x, return_inverse=True)
    if len(places) > MOST_POINTS:
        _, bins = np.unique(
            np.digitize(x, np.linspace(places[0], places[-1], MOST_POINTS + 1)[1:-1]), return_inverse=True
        )
    counts = np.bincount(bins)
    return np.bincount(bins, x) / counts, np.bincount(bins, y) / counts


def combine(
    name: str, env: str, metric: str, series: list[Series], band: Band, smooth: int, hold: bool
) -> Curve | None:
    """Over the stretch that every seed covers, so that none drops out of the mean part of the way along.

    With `hold`, a seed that ends sooner than another keeps its last value.
    """
    first, last = max(x[0] for x, _ in series), (max if hold else min)(x[-1] for x, _ in series)
    if first > last:
        return None
    grid = np.unique(np.concatenate([x for x, _ in series]).clip(first, last))
    if len(grid) > (most := max(len(x) for x, _ in series)):
        grid = np.linspace(first, last, most)
    each = np.array([_smoothed(np.interp(grid, x, y), smooth) for x, y in series])
    mean, low, high = each.mean(axis=0), None, None
    if len(each) > 1 and band == "interval":
        margin = student_quantile(0.975, len(each) - 1) * each.std(axis=0, ddof=1) / np.sqrt(len(each))
        low, high = (mean - margin).tolist(), (mean + margin).tolist()
    elif len(each) > 1 and band == "range":
        low, high = each.min(axis=0).tolist(), each.max(axis=0).tolist()
    return Curve(name, env, metric, len(each), grid.tolist(), mean.tolist(), low, high, each.tolist())


def _smoothed(values: np.ndarray, width: int) -> np.ndarray:
    """The mean of each point and those just before it."""
    return np.array([values[max(end - width, 0) : end].mean() for end in range(1, len(values) + 1)])
