"""Search for better settings, and check the winner on seeds that played no part in choosing it."""

import functools
import logging
import os
from collections.abc import Collection, Mapping, Sequence
from contextlib import closing
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Any, Literal

from pydantic import Field

from agentzoo.environments import EnvFactory
from agentzoo.errors import SettingsError, TrainingError, require_extra
from agentzoo.experiments.comparing import compare
from agentzoo.experiments.comparisons import Comparison
from agentzoo.experiments.pools import LocalPool
from agentzoo.experiments.ranges import choose_ranges, parse_range
from agentzoo.experiments.records import describe, flatten, without_seed
from agentzoo.experiments.setups import MAX_RUNS, RecipeName, Setup, claimed, read_tables, workers_for
from agentzoo.experiments.sweeping import Workers, run_sweep
from agentzoo.lazy import heavy_imports
from agentzoo.progress import hushed, progress_bar
from agentzoo.registry import Count, Recipe, Settings, Size, merge, validate
from agentzoo.registry.recipes import nest
from agentzoo.training.metrics import Callback
from agentzoo.zoo.files import write_file

log = logging.getLogger(__name__)

BEST_RECIPE = "best.toml"
FRESH = "fresh-seeds"


class Request(Settings):
    trials: Annotated[Size, Field(le=MAX_RUNS)]
    fresh_seeds: Annotated[Count, Field(le=1000)]
    seed: Annotated[Count, Field(le=2**31)]
    score: Literal["best", "curve"]
    workers: Workers | None


@dataclass(frozen=True)
class Trial:
    number: int
    state: Literal["finished", "pruned", "failed"]
    settings: dict[str, Any]
    score: float | None  # if it finished
    error: str | None
    run: Path


@dataclass(frozen=True)
class TuneResult:
    study: Path
    recipe: Path  # the best trial's, complete
    best: Trial  # its score is the luckiest of many, and so too high
    trials: list[Trial]
    ranges: dict[str, Any]
    fresh: Comparison | None  # the best recipe against the untuned one, on fresh seeds


def tune(
    recipe: RecipeName | None = None,
    *,
    out: str | os.PathLike[str],
    algo: str | None = None,
    env: str | EnvFactory | None = None,
    search: Mapping[str, Any] | None = None,
    settings: Mapping[str, Any] | None = None,
    steps: int | None = None,
    trials: int = 30,
    score: Literal["best", "curve"] = "best",
    prune: bool = True,
    fresh_seeds: int = 5,
    seed: int = 0,
    workers: int | None = None,
    device: str = "cpu",
    trust: Collection[str] = (),
    tensorboard: bool = False,
    callbacks: Sequence[Callback] = (),
    progress: bool = False,
) -> TuneResult:
    """Run trials until the study in `out` has that many, write the best one's recipe, and train it on fresh seeds.

    `search` maps dotted keys to "LOW..HIGH", "LOW..HIGH:log", a list of choices, or None for the plugin's own range.
    Without it, every range that the plugins supply is searched, other than for the keys in `settings`.
    """
    require_extra("Tuning", "tune", "optuna", "scipy")
    with heavy_imports():
        from agentzoo.experiments.trials import JOURNAL, STATES, Study

    asked = {"trials": trials, "fresh_seeds": fresh_seeds, "seed": seed, "score": score, "workers": workers}
    request = validate(Request, asked)
    setup = Setup(env if callable(env) else None, str(device), tensorboard, list(callbacks))
    options = {"algo.name": algo, "env.id": None if callable(env) else env, "steps": steps}
    fixed = dict(settings or {}) | {key: value for key, value in options.items() if value is not None}
    tables = read_tables(recipe, trust)
    plan = setup.plan(tables, fixed)
    tables = merge(tables, nest(fixed))
    given = choose_ranges(plan, search or {}, flatten(fixed))
    ranges = {key: parse_range(key, one) for key, one in given.items()}
    for key, span in ranges.items():
        for value in span.extremes:
            extreme = setup.plan(tables, {key: value}).recipe
            _require_score(extreme, score)
        ranges[key] = span.suiting(without_seed(extreme).get(key))
    pool = LocalPool(request.workers or workers_for([plan.recipe]))
    with claimed(out, JOURNAL) as folder, closing(pool), hushed("optuna"):
        study = Study(folder, setup, tables, ranges, score, request.seed, prune)
        terms = {f"the range of {key}": str(one) for key, one in given.items()}
        study.require_terms(without_seed(plan.recipe) | terms | {"score": score, "seed": request.seed})
        log.info("Searching %s.", describe(given))
        with progress_bar("Tuning", request.trials, progress, len(study.ended_trials())) as show:
            pool.run_all(study.jobs(request.trials), functools.partial(study.ended, show=show))

        states, ranks, ended = {theirs: ours for ours, theirs in STATES.items()}, {}, []
        for one in study.ended_trials():
            state, noted = states[one.state], one.user_attrs
            value = one.value if state == "finished" else None
            ended.append(Trial(one.number, state, noted["settings"], value, noted["error"], study.run_of(one.number)))
            if value is not None:
                ranks[len(ended) - 1] = value, noted["curve"]  # of equal scores, the one that learnt sooner wins
        if not ranks:
            raise TrainingError(
                f"No trial finished. Of trial {ended[0].number}: {ended[0].error} "
                "Once that is mended, raise --trials or give another --out."
            )
        best = ended[max(ranks, key=ranks.__getitem__)]
        tuned = setup.plan(tables, best.settings).recipe.model_copy(update={"seed": request.seed})
        write_file(folder / BEST_RECIPE, tuned.to_toml())

        fresh = None
        if seeds := range(request.seed, request.seed + request.fresh_seeds):
            recipes = [("untuned", plan.recipe), (f"trial {best.number}", tuned)]
            runs = run_sweep(folder / FRESH, recipes, seeds, setup, pool, progress).runs
            if not all(run.error for run in runs):
                fresh = compare(list(dict.fromkeys(run.run.parent for run in runs)), score=score)
    return TuneResult(folder, folder / BEST_RECIPE, best, ended, given, fresh)


def _require_score(recipe: Recipe, score: str) -> None:
    key = "every" if score == "curve" else "final_episodes"
    if not getattr(recipe.evaluation, key):
        raise SettingsError(f"With evaluation.{key} = 0 a trial has no score. Set it above 0.")
