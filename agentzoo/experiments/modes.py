"""What a mode-switching run logged about its modes, and a figure of it."""

import os
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from agentzoo.errors import AgentZooError, require_extra
from agentzoo.experiments.outputs import FIGURES, output_file
from agentzoo.training.run_folder import RunFolder, logged_rows
from agentzoo.zoo.store import RUN_FILE

MOST_STRIPS, MOST_POINTS = 40, 20


@dataclass(frozen=True)
class Modes:
    episodes: list[tuple[int, list[int]]]  # the step at which each was logged, and its periods: G first, then by turns
    trace: list[list[float]]  # step, pX and rmedX, each a mean over one stretch of training

    @classmethod
    def of(cls, rows: Iterable[dict[str, Any]]) -> "Modes":
        """From the rows of a run's log, thinned evenly."""
        episodes, points = [], []
        for row in rows:
            if row["kind"] == "modes":
                episodes.append((int(row["step"]), [int(length) for length in row["periods"]]))
            elif "pX" in row:
                # With no period of X there is no length to take the median of.
                points.append([row["step"], row["pX"], row["rmedX"] or np.nan])
        picks = np.linspace(0, len(episodes) - 1, min(len(episodes), MOST_STRIPS)).round().astype(int)
        stretches = np.array_split(np.array(points, float), min(len(points), MOST_POINTS)) if points else []
        trace = [np.nanmean(stretch, axis=0).tolist() for stretch in stretches if stretch[:, 1].any()]
        return cls([episodes[pick] for pick in picks], trace)


def plot_modes(run: str | os.PathLike[str], *, out: str | os.PathLike[str]) -> Path:
    """Write a .png, .svg or .pdf of a run's modes through some episodes, and of pX against rmedX over training."""
    require_extra("Plotting", "plots", "matplotlib")
    from agentzoo.experiments import charts, mode_figures

    path, folder = output_file(out, FIGURES), RunFolder(Path(run))
    if not (folder.path / RUN_FILE).exists():
        raise AgentZooError(f"{run} is not a run. Give the folder that `train` made, which holds {RUN_FILE}.")
    with logged_rows(folder.metrics) as rows:
        modes = Modes.of(rows)
    if not (modes.episodes or modes.trace):
        raise AgentZooError(
            f"{run} has logged no modes. Give a run that went on with mode-switching past algo.learning_starts."
        )
    charts.save(mode_figures.one_run(modes), path)
    return path
