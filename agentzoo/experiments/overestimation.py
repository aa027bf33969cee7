"""Why Q-learning overestimates, and what a second estimator does about it: from bare noise to deep networks."""

import json
import logging
import os
from typing import Any

import numpy as np

from agentzoo.errors import require_extra
from agentzoo.experiments.estimators import APPROXIMATIONS, bias_under_normal_errors
from agentzoo.experiments.logged import RESULTS, rows_of_run
from agentzoo.experiments.simulation import Simulation
from agentzoo.progress import progress_bar
from agentzoo.zoo.files import require_vacant, write_file

log = logging.getLogger(__name__)

REPETITIONS = 2_000
EPISODES = 300

DEEP_ALGORITHMS = ("dqn-2013", "dqn", "ddqn")
DEEP_ENV = "FrozenLake-v1"
# All written out, so that the three differ in their targets alone, whatever becomes of their defaults.
DEEP_SETTINGS = {
    "steps": 50_000,
    "average_steps": 0,
    # Under the usual limit of 100 steps, too much of each discounted return would go unseen.
    "env": {"copies": 10, "kwargs": {"max_episode_steps": 400}},
    "algo": {
        "gamma": 0.99,
        "lr": 2e-3,
        "batch_size": 32,
        "buffer_size": 50_000,
        "learning_starts": 1_000,
        "train_every": 10,
        "gradient_steps": 1,
        "n_step": 1,
        "target_every": 200,
        "dueling": False,
        "priority_exponent": 0,
    },
    "network": {"name": "mlp", "hidden": [64, 64], "layer_norm": False, "normalise": False},
    "exploration": {"name": "epsilon-greedy", "epsilon": {"name": "linear", "start": 1, "end": 0.1, "steps": 3_000}},
    "evaluation": {"every": 5_000, "episodes": 60, "final_episodes": 0},
    "checkpoint.seconds": 0,
}


def share_going_left(algorithm: str, runs: int, seed: int = 0) -> list[float]:
    """In each episode of the maximisation-bias task, where going left is the mistake."""
    recipe = {
        "env": {"id": "MaximisationBias-v0"},
        "algo": {"name": algorithm, "lr": 0.1, "gamma": 1.0},
        "exploration": {"name": "epsilon-greedy", "epsilon": 0.1},
    }
    _, lengths = Simulation(recipe, runs, seed).episodes(EPISODES)
    return (lengths == 2).mean(axis=0).tolist()


def values_in_training(algorithm: str, seed: int) -> dict[str, Any]:
    """At each of a run's checks: the value that it predicts, the discounted return that it earns, and its score."""
    rows = rows_of_run(algo=algorithm, env=DEEP_ENV, seed=seed, settings=DEEP_SETTINGS)
    checks = [row for row in rows if row["kind"] == "evaluation"]
    columns = {"steps": "step", "predicted": "predicted_value", "earned": "earned_value", "score": "mean"}
    return {"seed": seed} | {name: [check[key] for check in checks] for name, key in columns.items()}


def _deep_runs(seeds: range, progress: bool) -> dict[str, list[dict[str, Any]]]:
    jobs = [(algorithm, seed) for algorithm in DEEP_ALGORITHMS for seed in seeds]
    runs: dict[str, list[dict[str, Any]]] = {}
    with progress_bar("Training", len(jobs), progress) as show:
        for done, (algorithm, seed) in enumerate(jobs):
            show(done, f"{algorithm}, seed {seed}")
            runs.setdefault(algorithm, []).append(values_in_training(algorithm, seed))
    return runs


def study(
    out: str | os.PathLike[str], *, seed: int = 0, runs: int = 10_000, seeds: int = 6, progress: bool = False
) -> dict[str, Any]:
    """Write the plots and `results.json` into `out`, and return what that file holds.

    `runs` is the number of tabular runs. `seeds` is that of each deep algorithm; 0 leaves figure 3 out.
    """
    require_extra("A study", "plots", "matplotlib")
    from agentzoo.experiments import figures

    folder = require_vacant(out)
    folder.mkdir(parents=True, exist_ok=True)

    rng = np.random.default_rng(seed)
    left = {algorithm: share_going_left(algorithm, runs, seed) for algorithm in ("q-learning", "double-q")}
    results: dict[str, Any] = {
        "seed": seed,
        "figure1": [bias_under_normal_errors(2**power, REPETITIONS, rng) for power in range(1, 11)],
        "figure2": [approximation.summary() for approximation in APPROXIMATIONS],
        "maximisation_bias": {"runs": runs, "share_left": left},
    }
    if seeds:
        log.info("Training %d agents for figure 3. To leave it out, give --seeds 0.", seeds * len(DEEP_ALGORITHMS))
        deep = _deep_runs(range(seed, seed + seeds), progress)
        results["figure3"] = {"env": DEEP_ENV, "settings": DEEP_SETTINGS, "runs": deep}
    write_file(folder / RESULTS, json.dumps(results, indent=1) + "\n")
    figures.draw_all(results, folder)
    return results
