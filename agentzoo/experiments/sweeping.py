"""Train recipes over seeds and a grid of settings."""

import itertools
import logging
import math
import os
import time
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from contextlib import closing, contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Any

from pydantic import Field

from agentzoo.environments import EnvFactory
from agentzoo.errors import SettingsError
from agentzoo.experiments.jobs import Ending, Job
from agentzoo.experiments.pools import LocalPool, Pool
from agentzoo.experiments.records import (
    SweepRecord,
    Variant,
    describe,
    free_folder,
    read_variants,
    without_seed,
)
from agentzoo.experiments.remote import cluster_pool
from agentzoo.experiments.setups import (
    MAX_RUNS,
    RecipeName,
    Setup,
    claimed,
    read_tables,
    require_same,
    workers_for,
)
from agentzoo.progress import progress_bar
from agentzoo.registry import Count, Recipe, Settings, Size, validate
from agentzoo.training.metrics import Callback
from agentzoo.training.run_folder import Outcome, RunFolder
from agentzoo.training.trackers import TENSORBOARD, TensorBoard
from agentzoo.zoo.files import remove_leftovers, write_file
from agentzoo.zoo.manifest import RECIPE
from agentzoo.zoo.store import RUN_FILE, SWEEP_FILE

log = logging.getLogger(__name__)

Workers = Annotated[Size, Field(le=1024)]


class Request(Settings):
    seeds: list[Count] = Field(min_length=1)
    workers: Workers | None


@dataclass(frozen=True)
class SweepRun:
    name: str
    env: str
    seed: int
    run: Path
    mean: float | None  # its best agent's score
    error: str | None  # None if it has finished


@dataclass(frozen=True)
class SweepResult:
    sweep: Path
    runs: list[SweepRun]
    trained: int  # how many this call finished; the others had finished before, or have failed
    seconds: float

    @property
    def failed(self) -> list[SweepRun]:
        return [run for run in self.runs if run.error]

    def __fspath__(self) -> str:
        """So that `compare` and `plot` take it as they take its folder."""
        return os.fspath(self.sweep)


def sweep(
    recipe: RecipeName | Sequence[RecipeName] | None = None,
    *,
    out: str | os.PathLike[str],
    algo: str | Sequence[str] | None = None,
    env: str | Sequence[str] | EnvFactory | None = None,
    grid: Mapping[str, Sequence[Any]] | None = None,
    settings: Mapping[str, Any] | None = None,
    steps: int | None = None,
    seeds: int | Iterable[int] = 10,
    workers: int | None = None,
    address: str | None = None,
    device: str = "cpu",
    trust: Collection[str] = (),
    tensorboard: bool = False,
    callbacks: Sequence[Callback] = (),
    progress: bool = False,
) -> SweepResult:
    """Train every combination of recipe, algorithm, environment and `grid` values once for each seed.

    Runs that have finished in `out` are kept and others go on from their checkpoints. A run that fails stops no other:
    see `failed`. `address` is that of a Ray cluster. Each run calls its own copy of the callbacks, in its own
    process, and adds its name to each row as "run".
    """
    listed = list(itertools.islice(range(seeds) if isinstance(seeds, int) else seeds, MAX_RUNS + 1))
    if not listed:
        raise SettingsError("A sweep needs at least one seed.")
    request = validate(Request, {"seeds": list(dict.fromkeys(listed)), "workers": workers})
    setup = Setup(env if callable(env) else None, str(device), tensorboard, list(callbacks), address is not None)
    axes = _axes({"env.id": None if callable(env) else env, "algo.name": algo}, grid or {})
    sources: list[RecipeName | None] = _listed(recipe) or [None]
    if (count := len(sources) * math.prod(map(len, axes.values())) * len(listed)) > MAX_RUNS:
        raise SettingsError(f"That is {count:,} runs or more, and the limit is {MAX_RUNS:,}. Split the sweep.")
    fixed = dict(settings or {}) | ({} if steps is None else {"steps": steps})
    recipes = []
    for source in sources:
        tables = read_tables(source, trust)
        for values in itertools.product(*axes.values()):
            point = dict(zip(axes, values, strict=True))
            try:
                planned = setup.plan(tables, fixed, point).recipe
            except SettingsError as error:
                if count == len(listed):
                    raise
                raise SettingsError(f"For {describe(point) or source}: {error}") from None
            recipes.append((_name(source, len(sources), point, planned), planned))
    with _pool(address, request.workers, [planned for _, planned in recipes], setup.device) as pool:
        return run_sweep(out, recipes, request.seeds, setup, pool, progress)


def _listed(value: Any) -> list[Any]:
    return [] if value is None else [value] if isinstance(value, str | os.PathLike) else list(value)


def _axes(options: Mapping[str, Any], grid: Mapping[str, Sequence[Any]]) -> dict[str, Sequence[Any]]:
    axes: dict[str, Sequence[Any]] = {key: _listed(value) for key, value in options.items() if _listed(value)}
    for key, values in grid.items():
        if key in axes:
            raise SettingsError(f"{key} is given twice: in the grid and as an option. Keep one.")
        if isinstance(values, str | Mapping) or not isinstance(values, Collection) or not len(values):
            raise SettingsError(f"The grid's {key} is {values!r:.60}, but should be a list of values.")
        axes[key] = list(values)
    return axes


def _name(source: RecipeName | None, sources: int, point: Mapping[str, Any], recipe: Recipe) -> str:
    """It does not depend on the rest of the grid, so that a sweep can grow."""
    words = [recipe.algo.name] * (source is None or "algo.name" in point)
    if source is not None and (sources > 1 or not words):
        path = Path(source).absolute()
        words.insert(0, path.parent.name if path.name == RECIPE else path.name.removesuffix(".toml"))
    rest = {key: value for key, value in point.items() if key not in ("algo.name", "env.id")}
    return " ".join([*words, describe(rest)]).strip()


@contextmanager
def _pool(address: str | None, workers: int | None, recipes: Collection[Recipe], device: str) -> Iterator[Pool]:
    if address is None:
        with closing(LocalPool(workers or workers_for(recipes))) as local:
            yield local
        return
    with cluster_pool(address, workers, max(recipe.threads for recipe in recipes), device) as pool:
        yield pool


def run_sweep(
    out: str | os.PathLike[str],
    recipes: Sequence[tuple[str, Recipe]],
    seeds: Sequence[int],
    setup: Setup,
    pool: Pool,
    progress: bool,
) -> SweepResult:
    began, titles = time.perf_counter(), [(name, recipe.env.id) for name, recipe in recipes]
    if len(set(titles)) < len(titles):
        name = next(title[0] for title in titles if titles.count(title) > 1)
        raise SettingsError(f"The sweep has {name} twice. Remove the repeated value, or rename a recipe's file.")
    with claimed(out, SWEEP_FILE) as folder:
        variants = _enrol(folder, recipes, seeds)
        for variant in variants:
            remove_leftovers(folder / variant.folder)
        # Seed by seed, so that a sweep which is cut short has about as many runs of each variant.
        runs = {
            variant.run(folder, seed): (variant, recipe, seed)
            for seed in seeds
            for variant, (_, recipe) in zip(variants, recipes, strict=True)
        }
        jobs = [setup.job(recipe, seed, path) for path, (_, recipe, seed) in runs.items() if not outcome_of(path)]
        kept, errors = len(runs) - len(jobs), dict[Path, str]()
        counter = itertools.count(kept + 1)

        def ended(job: Job, ending: Ending) -> None:
            count, title = next(counter), job.folder.relative_to(folder)
            if ending.error:
                errors[job.folder] = ending.error
                log.warning("[%d/%d] %s failed: %s", count, len(runs), title, ending.error)
            elif outcome := outcome_of(job.folder):
                score = "" if outcome.mean is None else f"mean return {outcome.mean:.1f} "
                log.info("[%d/%d] %s: %safter %.1f s", count, len(runs), title, score, outcome.seconds)
            show(count, f"{len(errors)} failed" * bool(errors))

        if jobs:
            at_once = min(pool.size, len(jobs))
            log.info(
                "Training %d of %d runs in %s, %d at a time, on %s.", len(jobs), len(runs), out, at_once, setup.device
            )
        with progress_bar("Sweeping", len(runs), progress, kept) as show:
            pool.run_all(jobs, ended)
        results = []
        for variant, seed in itertools.product(variants, seeds):
            outcome = outcome_of(path := variant.run(folder, seed))
            if outcome and setup.tensorboard and not (path / TENSORBOARD).exists():  # it finished before
                TensorBoard(path / TENSORBOARD, RunFolder(path).metrics).close()
            mean = outcome.mean if outcome else None
            results.append(SweepRun(variant.name, variant.env, seed, path, mean, errors.get(path)))
    return SweepResult(folder, results, len(jobs) - len(errors), round(time.perf_counter() - began, 3))


def outcome_of(run: Path) -> Outcome | None:
    return RunFolder(run).read_record().outcome if (run / RUN_FILE).exists() else None


def _enrol(folder: Path, recipes: Sequence[tuple[str, Recipe]], seeds: Sequence[int]) -> list[Variant]:
    """Add to the sweep's record, and return each recipe's variant."""
    known = {(old.name, old.env): old for old in (read_variants(folder) if (folder / SWEEP_FILE).exists() else [])}
    for name, recipe in recipes:
        env = recipe.env.id
        if old := known.get((name, env)):
            require_same(folder, f"runs of {name}", without_seed(old.recipe), without_seed(recipe))
        place = old.folder if old else free_folder(f"{name} {env}", list(known.values()))
        all_seeds = sorted({*seeds, *(old.seeds if old else ())})
        known[name, env] = Variant(name=name, folder=place, seeds=all_seeds, recipe=recipe)
    write_file(folder / SWEEP_FILE, SweepRecord(variants=list(known.values())).model_dump_json(indent=2) + "\n")
    return [known[name, recipe.env.id] for name, recipe in recipes]
