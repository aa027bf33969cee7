"""Start a run, or go on with one."""

import logging
import os
import shlex
from collections.abc import Collection, Iterator, Mapping, Sequence
from contextlib import closing, contextmanager, nullcontext
from pathlib import Path
from typing import Any

from agentzoo.environments import EnvFactory
from agentzoo.environments.opening import FACTORY_ID
from agentzoo.environments.trust import remember_consent
from agentzoo.errors import AgentZooError, SettingsError
from agentzoo.policies import Agent, load
from agentzoo.registry import merge
from agentzoo.registry.recipes import nest
from agentzoo.training.checkpoints import read_checkpoint
from agentzoo.training.distributed.cluster import LOCAL
from agentzoo.training.distributed.learner import Learner, require_fit
from agentzoo.training.hardware import choose_hardware, describe, torch_set_up
from agentzoo.training.loop import Loop
from agentzoo.training.metrics import Callback
from agentzoo.training.planning import (
    Plan,
    changes_between,
    find_recipe,
    inherited_tables,
    make_plan,
    read_trusted_recipe,
)
from agentzoo.training.run_folder import Hardware, RunFolder, RunRecord, TrainResult
from agentzoo.training.trackers import TENSORBOARD, require_tensorboard
from agentzoo.training.trainer import Trainer
from agentzoo.zoo import catalogue
from agentzoo.zoo.files import slug, sole_writer
from agentzoo.zoo.store import AgentName

log = logging.getLogger(__name__)


def train(
    recipe: str | os.PathLike[str] | None = None,
    *,
    algo: str | None = None,
    env: str | EnvFactory | None = None,
    exploration: str | None = None,
    settings: Mapping[str, Any] | None = None,
    steps: int | None = None,
    seed: int | None = None,
    device: str = "auto",
    init: AgentName | None = None,
    out: str | os.PathLike[str] | None = None,
    trust: Collection[str] = (),
    actors: int | None = None,
    address: str = LOCAL,
    tensorboard: bool = False,
    callbacks: Sequence[Callback] = (),
    progress: bool = False,
) -> TrainResult:
    """Train from a recipe file or catalogue name, or from `algo` and `env` with defaults.

    `settings` overrides the recipe by dotted keys, as in `{"algo.lr": 1e-4}`. `env` is an id or a function that makes
    the environment. `init` is an agent to fine-tune. Each callback gets every row of the metrics file.
    `actors` play on Ray, in a private one or on the cluster at `address`, while this process learns.
    """
    if tensorboard:
        require_tensorboard()
    callbacks = list(callbacks)
    source = None if recipe is None else find_recipe(recipe)
    factory = None if env is None or isinstance(env, str) else env
    options: dict[str, Any] = {
        "algo.name": algo,
        "env.id": FACTORY_ID if factory else env,
        "exploration.name": exploration,
        "actors.count": actors,
    }
    options = {key: value for key, value in (options | {"steps": steps, "seed": seed}).items() if value is not None}
    overrides = merge(nest(settings or {}), nest(options))
    tables = merge(read_trusted_recipe(source, trust) if source else {}, overrides)
    start = None if init is None else load(init, trust=trust)
    if start:
        tables = merge(inherited_tables(start, tables), tables)
    plan = make_plan(tables, factory, f"{source}, with the options given" if source and overrides else source)
    hardware = choose_hardware(device, plan)
    name = slug(f"{plan.recipe.algo.name}-{plan.recipe.env.id}")
    if source and source in catalogue.recipes().values() and not {"algo.name", "env.id"} & options.keys():
        name = source.parent.name
    folder = None if out is None else RunFolder(Path(out))
    if folder:
        folder.require_empty()
    plan.recipe.to_toml()
    # The trainer is built first, so that one which cannot be built leaves no folder behind.
    with _trainer(plan, hardware, address, start) as trainer:
        folder = folder or RunFolder.claim_new(name)
        folder.path.mkdir(parents=True, exist_ok=True)
        with sole_writer(folder.path):
            folder.require_empty()
            log.info("Training %s with seed %d in %s, on %s.", name, plan.recipe.seed, folder.path, describe(hardware))
            if plan.recipe.steps <= trainer.algorithm.random_steps:
                log.warning(
                    "Nothing will be learnt: the run ends before algo.learning_starts. Lower that, or add steps."
                )
            record = RunRecord(name=name, hardware=hardware)
            if start:
                parent = start.manifest
                earlier = parent.provenance and parent.provenance.total
                credit = {"started_from": parent.name, "licence": parent.licence, "origin": parent.origin}
                record = record.model_copy(update=credit | {"earlier": earlier})
            return _run(Loop(plan, trainer, folder, record, progress), callbacks, tensorboard, address)


def resume(
    run: str | os.PathLike[str],
    *,
    steps: int | None = None,
    settings: Mapping[str, Any] | None = None,
    device: str = "auto",
    env: EnvFactory | None = None,
    trust: Collection[str] = (),
    actors: int | None = None,
    address: str = LOCAL,
    tensorboard: bool = False,
    callbacks: Sequence[Callback] = (),
    progress: bool = False,
) -> TrainResult:
    """Go on from a run's checkpoint, to `steps` in total. `env` is for a run that was started with a function."""
    if tensorboard:
        require_tensorboard()
    folder = RunFolder(Path(run))
    folder.read_record()
    with sole_writer(folder.path):
        record, tables = folder.read_record(), read_trusted_recipe(folder.recipe, trust)
        options = {key: value for key, value in {"steps": steps, "actors.count": actors}.items() if value is not None}
        overrides = merge(nest(settings or {}), nest(options))
        before = make_plan(tables, env, folder.recipe)
        plan = make_plan(merge(tables, overrides), env) if overrides else before
        if bool(before.recipe.actors.count) != bool(plan.recipe.actors.count):
            raise SettingsError("A run can change its number of actors, but not from or to 0. Start a new one.")
        state = read_checkpoint(folder.checkpoint) if folder.checkpoint.exists() else None
        reached = state["done_at"]["save"] if state else 0
        changes = changes_between(before, plan, reached)
        if record.outcome and not changes:
            log.info("This run has finished. To extend it, give --steps a total above %d.", record.outcome.steps)
            return folder.result(record.outcome, plan.recipe)
        if record.outcome and not state:
            raise AgentZooError(f"{folder.path} has finished and keeps no checkpoint, so it cannot go on.")
        if record.started_from and not state:
            raise AgentZooError(f"{folder.path} keeps no checkpoint of the agent that it fine-tunes. Start it again.")
        if changes and plan.recipe.steps <= reached:
            raise AgentZooError(f"This run is already at step {reached:,}. Give --steps a total above that.")
        hardware = choose_hardware(device, plan, record.hardware)
        record = record.model_copy(update={"hardware": hardware, "changes": record.changes + changes, "outcome": None})
        log.info(
            "Resuming %s at step %s of %s, on %s.",
            folder.path,
            f"{reached:,}",
            f"{plan.recipe.steps:,}",
            describe(hardware),
        )
        with _trainer(plan, hardware, address) as trainer:
            loop = Loop(plan, trainer, folder, record, progress)
            if state:
                loop.restore(state)
                state.clear()  # or a second copy of replay would stay in memory
            return _run(loop, callbacks, tensorboard, address)


@contextmanager
def _trainer(plan: Plan, hardware: Hardware, address: str, start: Agent | None = None) -> Iterator[Trainer]:
    environment, env = plan.environment, plan.recipe.env
    if has_actors := bool(plan.recipe.actors.count or address != LOCAL):
        require_fit(plan, address)
    copies = (
        environment.make_copies(env.copies) if has_actors else environment.make_for_training(env.copies, env.workers)
    )
    with (
        closing(copies),
        torch_set_up(hardware, plan.recipe.seed),
        closing((Learner if has_actors else Trainer)(plan, hardware, copies, start)) as trainer,
        trainer.with_actors(plan, address) if isinstance(trainer, Learner) else nullcontext(),
    ):
        yield trainer


def _run(loop: Loop, callbacks: Sequence[Callback], tensorboard: bool, address: str) -> TrainResult:
    if loop.recipe.env.id != FACTORY_ID:
        remember_consent(loop.recipe.env.config)
    loop.folder.write(loop.record, loop.recipe)
    if tensorboard:
        (loop.folder.path / TENSORBOARD).mkdir(exist_ok=True)
    if address != LOCAL:  # the folder does not keep it
        loop.folder.resume_command += f" --address {shlex.quote(address)}"
    outcome = loop.run(callbacks)
    loop.folder.write(loop.record.model_copy(update={"outcome": outcome}), loop.recipe)
    return loop.folder.result(outcome, loop.recipe)
