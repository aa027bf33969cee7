"""When should agents explore? The comparisons of Pîslar et al. 2022, on small tasks with sparse rewards."""

import dataclasses
import hashlib
import json
import logging
import os
import statistics
import time
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from agentzoo.errors import AgentZooError, UnknownNameError, require_extra
from agentzoo.experiments import verdicts
from agentzoo.experiments.logged import RESULTS, rows_of_run
from agentzoo.experiments.modes import Modes
from agentzoo.experiments.sparse_tasks import NOVELTY, TASKS, TUNED, Tables
from agentzoo.progress import Show, progress_bar
from agentzoo.registry import merge
from agentzoo.training.signals import Interrupted
from agentzoo.zoo.files import require_vacant, write_file

log = logging.getLogger(__name__)

KEPT = "finished-runs"
CHECKS = 10
TUNING_SEEDS, TUNING_OFFSET = 5, 1_000_000  # far from the seeds that are scored
SHOWN = [
    "step-level-0.01",
    "episode-level-*",
    "XU-intra(10,blind,n*,G)",
    "XU-intra(10,informed,p*,G)",
    "XU-intra(100,blind,p*,G)",
    "XU-intra(100,informed,p*,X)",
]


@dataclasses.dataclass
class Runs:
    """Trains each recipe once. What the study needs of a run is kept in a file, so that it can be stopped and go on."""

    folder: Path
    show: Show
    done: int = 0
    cpu_seconds: float = 0.0

    def get(self, task: str, exploration: Tables, seed: int) -> dict[str, Any]:
        recipe, seed = TASKS[task].recipe, seed + TASKS[task].seed_offset
        checks = {"every": recipe["steps"] // CHECKS, "episodes": TASKS[task].episodes, "final_episodes": 0}
        own = {"seed": seed, "average_steps": 0, "evaluation": checks, "checkpoint": {"seconds": 0}}
        recipe = merge(recipe, own, {"exploration": exploration})
        path = self.folder / f"{task}-{hashlib.sha256(json.dumps(recipe).encode()).hexdigest()[:16]}.json"
        self.show(self.done, f"{task}, {exploration['name']}, seed {seed}")
        if not path.exists():
            write_file(path, json.dumps(_train(recipe)))
        try:
            run = json.loads(path.read_bytes())
            run["modes"], seconds = Modes(**run["modes"]), float(run["cpu_seconds"])
        except (ValueError, LookupError, TypeError):
            raise AgentZooError(f"{path} is damaged. Delete it, and give the same command again.") from None
        self.done, self.cpu_seconds = self.done + 1, self.cpu_seconds + seconds
        return run


def _train(recipe: Tables) -> dict[str, Any]:
    began = time.process_time()
    try:
        rows = rows_of_run(settings=recipe)
    except Interrupted as stop:
        raise Interrupted("Stopped. To go on, give the same command again.", stop.exit_status - 128) from None
    shares = [row["pX"] for row in rows if "pX" in row]
    return {
        "recipe": recipe,
        "curve": [row["mean"] for row in rows if row["kind"] == "evaluation"],
        "pX": statistics.fmean(shares) if shares else None,
        "modes": dataclasses.asdict(Modes.of(rows)),
        "cpu_seconds": time.process_time() - began,
    }


def _study_task(name: str, runs: Runs, seeds: range, tuning_seeds: range) -> tuple[dict[str, Any], dict[str, Modes]]:
    task = TASKS[name]
    tuning = {
        label: verdicts.late_score([runs.get(name, candidate, seed)["curve"] for seed in tuning_seeds])
        for label, candidate in task.candidates.items()
    }
    tuned = max(tuning, key=tuning.__getitem__)
    explorations = {method: {"name": method} | (NOVELTY if method.startswith("XI") else {}) for method in task.methods}
    methods, modes = {}, {}
    for method, exploration in ({TUNED: task.candidates[tuned]} | explorations).items():
        each = [runs.get(name, exploration, seed) for seed in seeds]
        share = None if each[0]["pX"] is None else statistics.fmean(run["pX"] for run in each)
        methods[method] = verdicts.summarise([run["curve"] for run in each]) | {"pX": share}
        modes[method] = each[0]["modes"]
    result = {
        "title": task.title,
        "recipe": task.recipe,
        "seed_offset": task.seed_offset,
        "checks": [task.recipe["steps"] // CHECKS * (check + 1) for check in range(CHECKS)],
        "tuning": tuning,
        "tuned": tuned,
        "methods": methods,
        "comparisons": verdicts.comparisons(methods),
        "twice_as_quick": verdicts.twice_as_quick(methods),
    }
    return result, {method: modes[method] for method in SHOWN if method in modes}


def study(
    out: str | os.PathLike[str], *, seed: int = 0, seeds: int = 10, tasks: Sequence[str] = (), progress: bool = False
) -> dict[str, Any]:
    """Write the plots and `results.json` into `out`, and return what that file holds. Runs already there are reused.

    `seeds` is the number for each method. `tasks` names some of the tasks; by default all are run.
    """
    require_extra("A study", "plots", "matplotlib")
    from agentzoo.experiments import charts, mode_figures

    names = list(dict.fromkeys(tasks or TASKS))
    if unknown := [name for name in names if name not in TASKS]:
        raise UnknownNameError("task", unknown[0], TASKS)
    if seeds < 2:
        raise AgentZooError("An interval needs two seeds or more. Raise --seeds.")
    folder, scored = require_vacant(out, KEPT), range(seed, seed + seeds)
    (folder / KEPT).mkdir(parents=True, exist_ok=True)
    tuning = range(seed + TUNING_OFFSET, seed + TUNING_OFFSET + min(seeds, TUNING_SEEDS))
    total = sum(len(TASKS[name].candidates) * len(tuning) + (len(TASKS[name].methods) + 1) * seeds for name in names)
    log.info("This takes %d runs of a few seconds each. If it is stopped, the same command goes on.", total)
    found, modes = {}, {}
    with progress_bar("Training", total, progress) as show:
        runs = Runs(folder / KEPT, show)
        for name in names:
            found[name], modes[TASKS[name].title] = _study_task(name, runs, scored, tuning)
    cost = {"runs": total, "cpu_seconds": round(runs.cpu_seconds)}
    results = {"seeds": list(scored), "tuning_seeds": list(tuning), **cost, "tasks": found}
    write_file(folder / RESULTS, json.dumps(results, indent=1) + "\n")
    figures = {
        "scores": mode_figures.scores(found),
        "curves": mode_figures.curves(found),
        "strips": mode_figures.strips(*next(iter(modes.items()))),
        "px-rmedx": mode_figures.traces(modes),
    }
    for name, figure in figures.items():
        charts.save(figure, folder / f"{name}.png")
    return results
