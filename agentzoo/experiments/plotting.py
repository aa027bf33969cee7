"""Draw learning curves, or any logged metric, with bands over seeds."""

import logging
import os
from collections.abc import Collection, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated

from pydantic import Field

from agentzoo.errors import AgentZooError, UnknownNameError, require_extra
from agentzoo.experiments.groups import Sources, find_groups
from agentzoo.experiments.outputs import FIGURES, output_file
from agentzoo.experiments.series import LEARNING_CURVE, MOST_POINTS, Axis, Band, Curve, combine, read_metrics
from agentzoo.registry import Settings, Size, validate

log = logging.getLogger(__name__)

MAX_PANELS = 120


class Request(Settings):
    x: Axis
    band: Band
    smooth: Annotated[Size, Field(le=MOST_POINTS)]


@dataclass(frozen=True)
class Plot:
    path: Path
    x: str
    band: str
    curves: list[Curve]


def plot(
    sources: Sources,
    *,
    out: str | os.PathLike[str],
    y: str | Sequence[str] = LEARNING_CURVE,
    x: Axis = "steps",
    band: Band = "interval",
    smooth: int = 1,
    title: str = "",
) -> Plot:
    """Write a .png, .svg or .pdf with a panel for each environment and metric, and a line for each method.

    A metric is named like `train/loss`, or just `loss`. `smooth` is the number of points in a trailing mean.
    """
    require_extra("Plotting", "plots", "matplotlib")
    from agentzoo.experiments import charts

    path, request = output_file(out, FIGURES), validate(Request, {"x": x, "band": band, "smooth": smooth})
    groups = find_groups(sources)
    logs = [[read_metrics(member, x) for member in group.members] for group in groups]
    if not (logged := {name for group in logs for metrics in group for name in metrics}):
        raise AgentZooError(f"Nothing here has logged anything by {x}. Give a sweep or run that has started.")
    curves = []
    for metric in dict.fromkeys(_full_name(name, logged) for name in ([y] if isinstance(y, str) else y)):
        for group, own in zip(groups, logs, strict=True):
            series = [metrics[metric] for metrics in own if metric in metrics]
            unfinished = sum(not member.finished for member in group.members)
            hold = x == "seconds" and not unfinished
            curve = combine(group.name, group.env, metric, series, band, request.smooth, hold) if series else None
            if curve is None:
                cause = "no stretch that all its runs cover" if series else f"logged none against {x}"
                log.warning("%s is left out of %s: it has %s.", group.title, metric, cause)
                continue
            curves.append(curve)
            if unfinished:
                log.warning("%s has %d unfinished runs, and its curve ends with the shortest.", group.title, unfinished)
    if not 0 < (panels := len({(curve.env, curve.metric) for curve in curves})) <= MAX_PANELS:
        raise AgentZooError(
            f"That makes {panels} panels, and a figure holds 1 to {MAX_PANELS}. Choose other runs or --y."
        )
    charts.save(charts.curves(curves, [group.name for group in groups], x, band, request.smooth, title), path)
    return Plot(path, x, band, curves)


def _full_name(name: str, logged: Collection[str]) -> str:
    matches = sorted(full for full in logged if name in (full, full.partition("/")[2]))
    if len(matches) != 1:
        raise UnknownNameError("metric", name, (), f"These runs logged: {', '.join(matches or sorted(logged))}.")
    return matches[0]
