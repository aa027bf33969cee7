"""Choose the plugin that makes an environment."""

import re
from collections.abc import Callable

import gymnasium as gym

from agentzoo.environments.base import Environment
from agentzoo.errors import AgentZooError, SettingsError, UnknownNameError
from agentzoo.registry import EnvConfig, EnvironmentSpec, registry

EnvFactory = Callable[[], gym.Env]

FACTORY_ID = "python-factory"


class _FromFactory(Environment):
    def __init__(self, factory: EnvFactory, config: EnvConfig) -> None:
        if config.kwargs:
            raise SettingsError("env.kwargs cannot reach a function that makes the environment. Pass them inside it.")
        super().__init__(config.model_copy(update={"id": FACTORY_ID}))
        self._factory = factory

    def make_bare(self, render_mode: str | None = None) -> gym.Env:
        env = self._factory()
        if not isinstance(env, gym.Env):
            raise AgentZooError(f"The factory must return a gymnasium.Env, not {type(env).__name__}.")
        if render_mode not in (None, env.render_mode):
            raise AgentZooError(f"To be watched, the factory must make its environment with {render_mode=}.")
        return env


def spec_for(env_id: str) -> EnvironmentSpec:
    # Or installing a plugin could silently change what every existing agent is scored on.
    reserved = ":" in env_id or is_gymnasiums_own(env_id)
    for spec in sorted(registry().all(EnvironmentSpec), key=lambda spec: spec.fallback):
        if (spec.fallback or not reserved) and re.fullmatch(spec.claims, env_id):
            return spec
    raise unknown_environment(env_id)


def is_gymnasiums_own(env_id: str) -> bool:
    return str(getattr(gym.registry.get(env_id), "entry_point", "")).startswith("gymnasium.envs.")


def plugin_for(env_id: str) -> type[Environment]:
    return spec_for(env_id).load()


def known_ids() -> list[str]:
    return [known for _, plugin in registry().loadable(EnvironmentSpec) for known in plugin.ids()]


def unknown_environment(env_id: str) -> UnknownNameError:
    return UnknownNameError("environment", env_id, known_ids(), registry().failures())


def open_environment(source: EnvConfig | EnvFactory, config: EnvConfig | None = None) -> Environment:
    """This imports the module in a `module:Id`, so a config from a folder must first pass `require_trust`.

    A factory takes its wrappers and action mask from `config`.
    """
    if callable(source):
        return _FromFactory(source, config or EnvConfig(id=FACTORY_ID))
    if isinstance(source, gym.Env):
        raise AgentZooError(
            "Give a function that makes the environment, not the environment: it may be made several times."
        )
    if source.id == FACTORY_ID:
        raise AgentZooError("This environment came from a Python function. Pass that function again, as `env=`.")
    return plugin_for(source.id)(source)


def successor_of(env_id: str) -> str | None:
    """The nearest later version of an id that Gymnasium no longer runs, and so the one that has changed least."""
    stem, _, version = env_id.rpartition("-v")
    specs = [spec for spec in gym.registry.values() if spec.id == f"{stem}-v{spec.version}"]
    # The old MuJoCo ids stay registered, with a function of Gymnasium's that only raises.
    runnable = [spec.version or 0 for spec in specs if getattr(spec.entry_point, "__module__", "") != "gymnasium.envs"]
    if not version.isdecimal() or int(version) in runnable:
        return None
    later = [number for number in runnable if number > int(version)]
    return f"{stem}-v{min(later)}" if later else None
