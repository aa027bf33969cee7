"""What sweeps and studies share: the user's recipe and options, checked before any run starts."""

import os
from collections.abc import Collection, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import cloudpickle  # type: ignore[import-untyped]
from gymnasium.envs.registration import EnvSpec

from agentzoo.environments import EnvFactory, open_environment, usable_cores
from agentzoo.environments.opening import FACTORY_ID, is_gymnasiums_own
from agentzoo.errors import AgentZooError, SettingsError
from agentzoo.experiments.jobs import Job
from agentzoo.experiments.records import differing
from agentzoo.registry import Recipe, merge
from agentzoo.registry.recipes import nest
from agentzoo.training.hardware import choose_hardware
from agentzoo.training.metrics import Callback
from agentzoo.training.planning import Plan, find_recipe, make_plan, read_trusted_recipe
from agentzoo.training.trackers import require_tensorboard
from agentzoo.zoo.files import require_vacant, sole_writer

RecipeName = str | os.PathLike[str]

MAX_RUNS = 10_000


def read_tables(recipe: RecipeName | None, trust: Collection[str]) -> dict[str, Any]:
    return {} if recipe is None else read_trusted_recipe(find_recipe(recipe), trust)


def require_same(folder: Path, what: str, before: Mapping[str, Any], now: Mapping[str, Any]) -> None:
    if keys := differing(before, now):
        raise SettingsError(
            f"{folder} holds {what} with {keys[0]} = {before.get(keys[0])}, not {now.get(keys[0])}. "
            "Give the same settings, or another --out."
        )


@dataclass(frozen=True)
class Setup:
    """All that the runs of an experiment have in common, other than a recipe."""

    factory: EnvFactory | None
    device: str
    tensorboard: bool
    callbacks: Sequence[Callback] = ()
    on_cluster: bool = False

    def __post_init__(self) -> None:
        if self.tensorboard:
            require_tensorboard()
        try:
            cloudpickle.dumps(self)
        except Exception as error:
            raise AgentZooError(
                f"The environment or a callback cannot be sent to other processes ({error}). "
                "Open files and connections inside the function, not beforehand."
            ) from error

    def plan(self, tables: Mapping[str, Any], *layers: Mapping[str, Any]) -> Plan:
        """`layers` override `tables` by dotted keys."""
        if any("seed" in layer for layer in layers):
            raise SettingsError("An experiment gives each run its seed. Leave seed out of the settings.")
        tables = merge(tables, *map(nest, layers), {"seed": 0}, {"env": {"id": FACTORY_ID}} if self.factory else {})
        # Threads change a run's arithmetic, so they must not depend on the machine or on how many runs share it.
        plan = make_plan(tables | {"threads": tables.get("threads") or 1}, self.factory)
        plan.recipe.to_toml()
        if self.on_cluster and plan.recipe.actors.count:
            raise SettingsError("A run of a sweep on Ray cannot have actors of its own. Add: --set actors.count=0")
        if not (self.on_cluster and self.device == "cuda"):  # the nodes may have what this machine lacks
            choose_hardware(self.device, plan)
        return plan

    def job(self, recipe: Recipe, seed: int, folder: Path, callbacks: Sequence[Callback] = ()) -> Job:
        # A worker finds any other environment by itself.
        own = not self.factory and ":" not in recipe.env.id and not is_gymnasiums_own(recipe.env.id)
        spec = getattr(open_environment(recipe.env.config), "spec", None) if own else None
        return Job(
            recipe.model_copy(update={"seed": seed}),
            folder,
            self.device,
            self.factory,
            spec if isinstance(spec, EnvSpec) else None,
            self.tensorboard,
            [*(_Labelled(callback, folder) for callback in self.callbacks), *callbacks],
        )


@dataclass(frozen=True)
class _Labelled:
    callback: Callback
    run: Path

    def __call__(self, row: dict[str, Any]) -> None:
        self.callback(row | {"run": f"{self.run.parent.name}/{self.run.name}"})


def workers_for(recipes: Collection[Recipe]) -> int:
    """As many runs at once as keep the cores busy."""
    return max(usable_cores() // max(recipe.threads for recipe in recipes), 1)


@contextmanager
def claimed(out: str | os.PathLike[str], marker: str) -> Iterator[Path]:
    """Hold `out`, which must be new, empty, or an earlier experiment's and so hold the file `marker`."""
    folder = require_vacant(out, marker)
    folder.mkdir(parents=True, exist_ok=True)
    with sole_writer(folder):
        yield folder
