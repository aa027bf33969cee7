"""The interface of environment plugins."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from typing import Any, ClassVar, SupportsFloat

import gymnasium as gym

from agentzoo.errors import UnknownNameError
from agentzoo.registry import EnvConfig
from agentzoo.zoo import Protocol

Step = tuple[Any, SupportsFloat, bool, bool, dict[str, Any]]  # what `gymnasium.Env.step` returns


class Copies:
    """Copies of one environment, stepped together.

    No copy resets by itself. The caller thus sees each episode's true last observation, can seed every episode, and
    can leave finished copies idle.
    """

    def __init__(self, envs: Sequence[gym.Env]) -> None:
        self.envs = envs
        self.observation_space, self.action_space = envs[0].observation_space, envs[0].action_space

    def reset(self, which: Sequence[int], seeds: Sequence[int | None]) -> list[tuple[Any, dict[str, Any]]]:
        return [self.envs[copy].reset(seed=seed) for copy, seed in zip(which, seeds, strict=True)]

    def step(self, which: Sequence[int], actions: Sequence[Any]) -> list[Step]:
        return [self.envs[copy].step(action) for copy, action in zip(which, actions, strict=True)]

    def close(self) -> None:
        for env in self.envs:
            env.close()


class Environment(ABC):
    """Makes the environment that `config` describes. Raise `AgentZooError` from `__init__` if there is none."""

    # Whether training seeds every episode, which lets `resume` restore one by playing it again.
    seeds_episodes: ClassVar[bool] = True

    def __init__(self, config: EnvConfig) -> None:
        self.config = config

    @abstractmethod
    def make(self, render_mode: str | None = None) -> gym.Env:
        """One environment, with the agent's preprocessing, raw rewards and whole episodes."""

    def make_copies(self, count: int) -> Copies:
        return Copies([self.make() for _ in range(count)])

    @classmethod
    def ids(cls) -> list[str]:
        """The ids that this plugin makes, from which a misspelt one gets its suggestion."""
        return []

    @classmethod
    def is_safe(cls, env_id: str, key: str, value: Any) -> bool:
        """Whether a stranger's folder may pass this argument: it reaches no file or code, and costs little memory."""
        return False

    def defaults(self) -> dict[str, Any]:
        """Recipe tables that suit this environment, whatever the algorithm."""
        return {}

    def protocols(self) -> list[Protocol]:
        """The ways to score an agent here. The first is the default."""
        return [Protocol(name="greedy")]

    def for_watching(self, protocol: Protocol) -> Protocol:
        """The rules for `enjoy` when the user names none, given the agent's own."""
        return protocol

    def conditions(self) -> str:
        """The settings that someone who compares scores must know, in words."""
        return ""

    def protocol(self, name: str = "") -> Protocol:
        protocols = {protocol.name: protocol for protocol in self.protocols()}
        if name and name not in protocols:
            raise UnknownNameError(f"protocol for {self.config.id}:", name, protocols)
        return protocols[name] if name else next(iter(protocols.values()))

    def under(self, protocol: Protocol) -> "Environment":
        if not protocol.env_kwargs:
            return self
        return type(self)(self.config.model_copy(update={"kwargs": self.config.kwargs | protocol.env_kwargs}))
