"""The plots of the overestimation study. They use no `pyplot`, so they need no screen and leave no global state."""

from pathlib import Path
from typing import Any

import numpy as np
from matplotlib.figure import Figure

from agentzoo.experiments.estimators import APPROXIMATIONS, STATES

SINGLE, DOUBLE, THIRD, FITS = "#d55e00", "#0072b2", "#8e5fa8", "#009e73"  # told apart by colour-blind readers too
COLOURS = {"q-learning": SINGLE, "double-q": DOUBLE, "dqn-2013": THIRD, "dqn": SINGLE, "ddqn": DOUBLE}


def bias_by_actions(bars: list[dict[str, Any]]) -> Figure:
    figure = Figure((7, 3.4), layout="constrained")
    axes, places = figure.subplots(), np.arange(len(bars))
    for key, label, shift, colour in (
        ("single", r"$\max_a Q(s,a) - V(s)$", -0.2, SINGLE),
        ("double", r"$Q'(s, \mathrm{argmax}_a\, Q(s,a)) - V(s)$", 0.2, DOUBLE),
    ):
        margins = [2 * bar[f"{key}_standard_error"] for bar in bars]
        axes.bar(places + shift, [bar[key] for bar in bars], 0.4, yerr=margins, color=colour, label=label)
    axes.plot(places - 0.2, [bar["single_exact"] for bar in bars], "k_", markersize=14, label="exact")
    axes.axhline(0, color="grey", linewidth=0.5)
    axes.set_xticks(places, [bar["actions"] for bar in bars])
    axes.set(xlabel="actions", ylabel="error", title="Bias under standard normal errors")
    axes.legend(frameon=False)
    return figure


def bias_of_fits() -> Figure:
    figure = Figure((11, 7), layout="constrained")
    grid = figure.subplots(len(APPROXIMATIONS), 3, sharex=True)
    for approximation, (one, every, errors) in zip(APPROXIMATIONS, grid, strict=True):
        fits, samples = approximation.fits(), approximation.samples(0)
        one.plot(STATES, approximation.truth(STATES), color=THIRD, label="true value")
        one.plot(STATES, fits[:, 0], color=FITS, label="fit")
        one.plot(samples, approximation.truth(samples), "o", color=FITS, markersize=4)
        one.set_ylabel(f"{approximation.name}, degree {approximation.degree}")
        every.plot(STATES, fits, color=FITS, linewidth=0.6)
        every.plot(STATES, fits.max(axis=1), "k--")
        for error, name, colour in zip(approximation.errors(), ("single", "double"), (SINGLE, DOUBLE), strict=True):
            errors.plot(STATES, error, color=colour, label=f"{name}: mean {error.mean():+.2f}")
        errors.axhline(0, color="grey", linewidth=0.5)
        errors.set_ylim(top=1.5 * errors.get_ylim()[1])  # room for the legend
        errors.legend(frameon=False, loc="upper center")
    grid[0, 0].legend(frameon=False)
    for top, bottom, title in zip(grid[0], grid[-1], ("One action", "All, and their maximum", "Error"), strict=True):
        top.set_title(title)
        bottom.set_xlabel("state")
    return figure


def mistakes(result: dict[str, Any]) -> Figure:
    figure = Figure((7, 3.4), layout="constrained")
    axes = figure.subplots()
    for algorithm, shares in result["share_left"].items():
        axes.plot(np.arange(len(shares)) + 1, 100 * np.array(shares), color=COLOURS[algorithm], label=algorithm)
    axes.axhline(5, color="grey", linestyle="--", label="the least that exploration allows")
    axes.set(xlabel="episode", ylabel="runs that go left (%)", ylim=(0, 100))
    axes.set_title(f"Maximisation bias, {result['runs']:,} runs")
    axes.legend(frameon=False)
    return figure


def values_against_returns(result: dict[str, Any]) -> Figure:
    figure = Figure((11, 5.5), layout="constrained")
    grid = figure.subplots(2, len(result["runs"]), sharex=True, sharey="row")
    for (algorithm, runs), (values, scores) in zip(result["runs"].items(), grid.T, strict=True):
        for axes, key in ((values, "predicted"), (scores, "score")):
            low, median, high = np.percentile([run[key] for run in runs], [10, 50, 90], axis=0)
            axes.plot(runs[0]["steps"], median, color=COLOURS[algorithm], label=key)
            axes.fill_between(runs[0]["steps"], low, high, color=COLOURS[algorithm], alpha=0.2, linewidth=0)
        earned = np.median([run["earned"][-1] for run in runs])
        values.axhline(earned, color="black", linestyle="--", label="earned after training")
        values.set_title(algorithm)
        values.legend(frameon=False)
        scores.set_xlabel("steps")
    grid[0, 0].set_ylabel("value")
    grid[1, 0].set_ylabel("score")
    figure.suptitle(f"{result['env']}: median of {len(runs)} seeds, with the 10% to 90% band")
    return figure


def draw_all(results: dict[str, Any], folder: Path) -> None:
    drawn = {
        "figure1": bias_by_actions(results["figure1"]),
        "figure2": bias_of_fits(),
        "maximisation-bias": mistakes(results["maximisation_bias"]),
    }
    if "figure3" in results:
        drawn["figure3"] = values_against_returns(results["figure3"])
    for name, figure in drawn.items():
        figure.savefig(folder / f"{name}.png", dpi=100)
