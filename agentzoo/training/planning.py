"""From what the user gave to a complete, checked recipe."""

import os
import re
import secrets
from collections.abc import Collection, Iterator, Mapping
from contextlib import closing
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from pydantic import BaseModel

from agentzoo.environments import EnvFactory, Environment, describe_spaces, open_environment
from agentzoo.environments.trust import require_trust
from agentzoo.errors import IncompatibleError, SettingsError, UnknownNameError, suggest
from agentzoo.learning import Algorithm, Exploration
from agentzoo.policies import Agent
from agentzoo.policies.heads import HEADS
from agentzoo.registry import (
    ADJUSTABLE,
    AlgorithmSpec,
    ExplorationSpec,
    NetworkSpec,
    Part,
    Recipe,
    Spec,
    merge,
    read_recipe,
    registry,
    validate,
)
from agentzoo.registry.recipes import EnvRecipe
from agentzoo.zoo import catalogue
from agentzoo.zoo.manifest import MANIFEST, RECIPE, Change
from agentzoo.zoo.spaces import Spaces
from agentzoo.zoo.store import RUN_FILE, is_path

PARTS: dict[str, type[Spec]] = {"algo": AlgorithmSpec, "network": NetworkSpec, "exploration": ExplorationSpec}
CHECKS_PER_RUN = 20


@dataclass(frozen=True)
class Plan:
    recipe: Recipe  # with every default written out, so that it means the same in later releases
    environment: Environment
    spaces: Spaces
    algorithm: type[Algorithm]
    exploration: type[Exploration]
    settings: dict[str, Any]  # each part's checked settings, by its table


def find_recipe(recipe: str | os.PathLike[str]) -> Path:
    """The file behind a recipe's path, an agent or run folder, or a catalogue name."""
    path, name = Path(recipe).expanduser(), os.fspath(recipe)
    if (path / RECIPE).exists():
        return path / RECIPE
    if not is_path(recipe) and not path.is_file() and not path.suffix:
        if name not in (recipes := catalogue.recipes()):
            raise UnknownNameError("recipe", name, recipes, "`agentzoo list --recipes` shows the catalogue's.")
        return recipes[name]
    return path


def read_trusted_recipe(path: Path, trust: Collection[str]) -> dict[str, Any]:
    tables = read_recipe(path)
    if any((path.parent / marker).exists() for marker in (MANIFEST, RUN_FILE)):
        require_trust(validate(EnvRecipe, tables.get("env", {}), table="env", source=path).config, trust)
    return tables


def inherited_tables(start: Agent, given: Mapping[str, Any]) -> dict[str, Any]:
    """What fine-tuning takes from an agent: its network and, as defaults, environment and algorithm."""
    manifest = start.manifest
    network = start.policy.model.network.settings.model_dump(mode="json")  # in full, so that no default slips in
    tables: dict[str, Any] = {"network": {"name": manifest.policy.network.name, **network}}
    if "id" not in given.get("env", {}):
        require_trust(manifest.env, start.trust)
        tables["env"] = manifest.env.model_dump()
    name = validate(Part, merge({"algo": {"name": manifest.algorithm}}, given)["algo"], table="algo").name
    fields = registry().get(AlgorithmSpec, name).load().Settings.model_fields
    # An algorithm's settings that shape its head, such as `dueling`, go by the head's own names.
    head = validate(HEADS[manifest.policy.head.name].Settings, manifest.policy.head.settings)
    return tables | {"algo": {"name": name} | {key: value for key, value in head if key in fields}}


def make_plan(given: Mapping[str, Any], factory: EnvFactory | None = None, source: object = None) -> Plan:
    """Fill in what `given` leaves out: from the algorithm's defaults, then the environment's, then each setting's."""
    given = {key: {"name": value} if key in PARTS and isinstance(value, str) else value for key, value in given.items()}
    _require_outline(given, source)
    spec = registry().get(AlgorithmSpec, validate(Part, given["algo"], table="algo", source=source).name)
    config = validate(EnvRecipe, given["env"], table="env", source=source).config
    environment = open_environment(factory or config, config)
    with closing(environment.make()) as env:
        spaces = describe_spaces(env)
    _require_fitting_actions(spec, spaces, environment.config.id)

    fallback = {
        "steps": 100_000,
        "seed": secrets.randbelow(2**31),
        "network": {"name": "cnn" if spaces.images else "mlp"},
        "exploration": {"name": "greedy"},
    }
    tables = merge(fallback, environment.defaults(), spec.load().defaults(spaces), given)
    recipe = validate(Recipe, tables, source=source)
    environment.protocol(recipe.evaluation.protocol)
    if "every" not in recipe.evaluation.model_fields_set:
        every = {"every": max(recipe.steps // CHECKS_PER_RUN, 1000 * (1 + 24 * spaces.images))}
        recipe = recipe.model_copy(update={"evaluation": recipe.evaluation.model_copy(update=every)})

    recipe = recipe.model_copy(update={"exploration": _spelt_out(recipe.exploration)})
    classes, settings, parts = {}, {}, {}
    for table, kind in PARTS.items():
        part: Part = getattr(recipe, table)
        classes[table] = registry().get(kind, part.name).load()
        model: type[BaseModel] = classes[table].Settings
        # So that `--set exploration.epsilon.end=0` alters the default schedule, not replaces it.
        default_tables = {
            key: field.default for key, field in model.model_fields.items() if type(field.default) is dict
        }
        context = {"steps": recipe.steps, "table": table}
        settings[table] = validate(
            model, merge(default_tables, part.settings), table=table, source=source, context=context
        )
        parts[table] = Part(name=part.name, **settings[table].model_dump(mode="json", exclude_none=True))
    recipe = recipe.model_copy(update=parts)
    return Plan(recipe, environment, spaces, classes["algo"], classes["exploration"], settings)


def _spelt_out(exploration: Part) -> Part:
    """A name such as XU-intra(10,informed,p*,G) becomes its plugin's name and settings. Those given beside it win."""
    specs = registry().all(ExplorationSpec)
    if all(spec.name != exploration.name for spec in specs):
        for spec in specs:
            if spec.claims and re.fullmatch(spec.claims, exploration.name):
                return Part(name=spec.name, **merge(spec.load().read_name(exploration.name), exploration.settings))
    return exploration


def _require_outline(given: Mapping[str, Any], source: object) -> None:
    prefix = f"{source}: " if source else ""
    if unknown := sorted(given.keys() - Recipe.model_fields.keys()):
        hint = f"{suggest(unknown[0], Recipe.model_fields)} If it is the algorithm's, write algo.{unknown[0]}."
        raise SettingsError(f"{prefix}Unknown setting {unknown[0]}. {hint}")
    if "env" not in given or "algo" not in given:
        needed = "algo.name and env.id are needed" if source else "Give a recipe, or both --algo and --env"
        raise SettingsError(f"{prefix}{needed}. For example: --algo ddqn --env CartPole-v1")


def _require_fitting_actions(spec: AlgorithmSpec, spaces: Spaces, env_id: str) -> None:
    if spaces.action_kind not in spec.actions:
        countable = all(leaf.type == "discrete" for leaf in spaces.observation)
        fitting = [
            other.name
            for other, algorithm in registry().loadable(AlgorithmSpec)
            if spaces.action_kind in other.actions and (countable or not getattr(algorithm, "counts_visits", False))
        ]
        raise IncompatibleError(
            f"{spec.name} needs {' or '.join(spec.actions)} actions, but those of {env_id} are {spaces.action_kind}. "
            f"Use one of: {', '.join(fitting)}."
        )


def changes_between(old: Plan, new: Plan, step: int) -> list[Change]:
    """How a resumed run's settings differ. One that could not take effect is refused, never ignored."""
    changes = []
    for (key, before, adjustable), (_, after, _) in zip(_flatten(old), _flatten(new), strict=False):
        if before != after and not adjustable:
            allowed = ", ".join(key for key, _, adjustable in _flatten(old) if adjustable)
            raise SettingsError(f"{key} cannot change in the middle of a run; start a new one. These can: {allowed}.")
        if before != after:
            changes.append(Change(step=step, key=key, old=before, new=after))
    return changes


def _flatten(plan: Plan) -> Iterator[tuple[str, Any, bool]]:
    """Each setting's key, value, and whether it may be adjusted."""
    for key, value in plan.recipe.model_dump(mode="json").items():
        adjustable = ADJUSTABLE in Recipe.model_fields[key].metadata
        if not isinstance(value, dict):
            yield key, value, adjustable
            continue
        fields = type(plan.settings.get(key) or getattr(plan.recipe, key)).model_fields
        for name in dict.fromkeys([*(["name"] if key in PARTS else []), *fields]):
            yield (
                f"{key}.{name}",
                value.get(name),
                adjustable or (name in fields and ADJUSTABLE in fields[name].metadata),
            )
