"""The environment that a Stable-Baselines3 agent was trained in, and whether today's still fits it."""

import re
from typing import Any

import gymnasium as gym
import numpy as np

from agentzoo.environments import Environment, describe_spaces
from agentzoo.errors import AgentZooError, IncompatibleError
from agentzoo.registry import EnvConfig, validate
from agentzoo.zoo import Protocol
from agentzoo.zoo.spaces import Leaf, Spaces
from agentzoo_plugins.importers.sb3_archive import Data, SavedSpace, class_name, unsupported
from agentzoo_plugins.importers.sb3_sources import Source

ATARI_FRAMES_PER_STEP = 4
_ONLY_WATCH = ("Monitor", "VecMonitor", "RecordEpisodeStatistics")


def recorded_environment(source: Source, env: str | None, notices: list[str]) -> EnvConfig:
    """What the source's settings ask for, under the user's id if they gave one. Nothing is opened yet."""
    stated = _stated_id(source)
    env_id = env or stated or _id_in_name(source.archive.name, notices)
    if stated not in (None, env_id):
        notices.append(f"It was trained on {stated:.200}, and was imported for {env_id}, where scores may differ.")
    kwargs: dict[str, Any] = {}
    for table in (source.config.get("env_kwargs"), source.args.get("env_kwargs"), source.env_kwargs):
        if table and not isinstance(table, dict):
            raise unsupported("env_kwargs written as Python text")
        kwargs |= table or {}
    kwargs.pop("render_mode", None)

    wrappers = _wrappers(source.config.get("env_wrapper")) | _wrappers(source.config.get("vec_env_wrapper"))
    if (atari := wrappers.pop("AtariWrapper", None)) is not None:
        # Our Atari environment skips and stacks frames itself.
        skips = kwargs.pop("frameskip", 4 if env_id.startswith("ALE/") else 1), atari.get("frame_skip", 4)
        if skips not in ((1, ATARI_FRAMES_PER_STEP), (ATARI_FRAMES_PER_STEP, 1)):
            notices.append(
                f"It was trained with a frame skip of {skips[0]!s:.20} in the game and {skips[1]!s:.20} in "
                f"AtariWrapper. Here a step is {ATARI_FRAMES_PER_STEP} frames, so it may play worse."
            )
    elif source.config.get("frame_stack") not in (None, 1):
        raise unsupported("frame_stack without AtariWrapper")
    for name, arguments in wrappers.items():
        if name != "TimeFeatureWrapper" or arguments:
            raise unsupported(f"the wrapper {name}" + " with arguments" * (name == "TimeFeatureWrapper"))
    config = {"id": env_id, "kwargs": kwargs, "wrappers": ["time-feature"] * len(wrappers)}
    return validate(EnvConfig, config, table="env", source=source.archive.name)


def _stated_id(source: Source) -> str | None:
    match source.args, source.card:
        case {"env": str(env_id)}, _:
            return env_id
        case _, {"model-index": [{"results": [{"dataset": {"name": str(env_id)}}, *_]}, *_]}:
            return env_id
    return None


def _id_in_name(name: str, notices: list[str]) -> str:
    found = re.search(r"(?<![A-Za-z0-9])(ALE-)?[A-Z][A-Za-z0-9]*-v\d+", name)
    if not found:
        raise AgentZooError(f"{name} does not say which environment it plays. Name it: agentzoo import ... --env ID")
    env_id = found[0].replace("ALE-", "ALE/")
    notices.append(f"No settings name its environment, so {env_id} was taken from the name {name}.")
    return env_id


def _wrappers(listed: Any) -> dict[str, dict[str, Any]]:
    """Arguments by class name, from the Zoo's list of dotted names and `{name: arguments}` tables."""
    wrappers: dict[str, dict[str, Any]] = {}
    for entry in listed if isinstance(listed, list) else [listed] if listed else []:
        for name, arguments in entry.items() if isinstance(entry, dict) else [(str(entry), None)]:
            wrappers[class_name(name)] = arguments if isinstance(arguments, dict) else {}
    return {name: arguments for name, arguments in wrappers.items() if name not in _ONLY_WATCH}


def fitting_spaces(data: Data, environment: Environment, notices: list[str]) -> Spaces:
    """The environment's spaces. They must have the archive's shapes, and only observation bounds may have changed."""
    env_id = environment.config.id
    with environment.make() as env:
        spaces, observations, actions = describe_spaces(env), env.observation_space, env.action_space
    _require_shape(env_id, "observations", data.observation_space, observations, spaces.observation[0])
    _require_shape(env_id, "actions", data.action_space, actions, spaces.action)
    if isinstance(actions, gym.spaces.Box) and _bounds_differ(data.action_space, actions):
        raise IncompatibleError(
            f"The agent's actions run from {data.action_space.low} to {data.action_space.high}, but those of "
            f"{env_id} from {spaces.action.low} to {spaces.action.high}. Name its own environment with --env."
        )
    if isinstance(observations, gym.spaces.Box) and _bounds_differ(data.observation_space, observations):
        notices.append(
            f"The observation bounds of {env_id} have changed since it was trained. The shape has not, so it can play."
        )
    return spaces


def _require_shape(env_id: str, role: str, saved: SavedSpace, space: gym.Space, leaf: Leaf) -> None:
    if saved.kind not in ("Box", "Discrete", "MultiDiscrete", "MultiBinary"):
        raise unsupported(f"{saved.kind} {role}")
    if any(leaf.starts):
        raise unsupported(f"{role} that do not count from 0")
    counts = {"Discrete": saved.n, "MultiDiscrete": saved.nvec}.get(saved.kind)
    trained = _describe(saved.kind, counts or saved.sides)
    kind = type(space).__name__
    shape = leaf.counts if kind.endswith("Discrete") else space.shape or ()
    # Stable-Baselines3 moves an image's channels to the front, and so does a policy of ours.
    turned = (shape[2], *shape[:2]) if leaf.is_image and shape[2] < shape[0] else shape
    if trained != _describe(kind, turned):
        raise IncompatibleError(
            f"The agent was trained on {role} {trained}, but {env_id} has {_describe(kind, shape)}. "
            "Name its own environment with --env or, if it had wrappers, put its config.yml beside the zip."
        )
    scaled = len(saved.sides) == 3 and saved.dtype == "uint8" and {*saved.low} <= {0} and {*saved.high} <= {255}
    if role == "observations" and scaled != leaf.is_image:
        raise unsupported("images that are under 36 pixels a side or not in 0 to 255")


def _describe(kind: str, sizes: Any) -> str:
    return f"{kind}({', '.join(f'{size:.0f}' for size in sizes[:100])})"


def _bounds_differ(saved: SavedSpace, space: gym.spaces.Box) -> bool:
    # The saved ones are printed to eight decimals, and are absent for a large space.
    pairs = (saved.low, space.low.ravel()), (saved.high, space.high.ravel())
    return any(len(old) == len(new) and not np.allclose(old, new) for old, new in pairs)


def scoring_protocol(environment: Environment, notices: list[str]) -> Protocol:
    """The environment's default. An Atari agent also has the ball served, as it never had to learn that."""
    protocol = environment.protocol()
    if "serve" not in protocol.env_kwargs:
        return protocol
    name = f"{protocol.name}-served"
    notices.append(
        f"Stable-Baselines3 presses FIRE for its Atari agents, so this one is scored under {name}, which serves for it "
        f"too. `--protocol {protocol.name}` gives no such help. Frames and game starts differ slightly from its own."
    )
    return protocol.model_copy(update={"name": name, "env_kwargs": protocol.env_kwargs | {"serve": True}})
