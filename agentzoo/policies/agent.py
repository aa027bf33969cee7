"""A stored agent, ready to play."""

import math
from collections.abc import Collection
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import gymnasium as gym
import numpy as np

from agentzoo.environments import EnvFactory, Environment, open_environment, pack
from agentzoo.environments.opening import FACTORY_ID
from agentzoo.environments.trust import require_trust
from agentzoo.errors import IncompatibleError
from agentzoo.policies.critic import Critic
from agentzoo.policies.memory import remember
from agentzoo.policies.policy import Policy
from agentzoo.policies.weights import read_critic, read_policy
from agentzoo.registry import EnvConfig, EnvironmentSpec, NetworkSpec, WrapperSpec, registry
from agentzoo.zoo import Manifest, Protocol, locate, read_manifest
from agentzoo.zoo.store import AgentName


@dataclass
class Agent:
    path: Path
    manifest: Manifest = field(repr=False)
    policy: Policy = field(repr=False)
    trust: Collection[str] = field(default=(), repr=False)
    # A recurrent policy's state and action at the latest step of this episode.
    _latest: tuple[np.ndarray, np.ndarray] | None = field(default=None, init=False, repr=False, compare=False)

    def __fspath__(self) -> str:
        return str(self.path)

    def act(self, observation: Any, *, reward: float | None = None, last_action: Any = None, mask: Any = None) -> Any:
        """The greedy or mean action, ready for `env.step`.

        `mask` is true for each discrete action that is allowed. Only a recurrent policy reads `reward` and
        `last_action`, those of the step that led here, and not on an episode's first step. Without them it assumes
        the reward that was usual in its training, and the action that it last returned.
        """
        outputs = self.policy.outputs(self._pack(observation), self._memory(reward, last_action))
        if mask is not None:
            outputs = outputs.masked(np.asarray(mask, dtype=bool).reshape(1, -1))
        if outputs.state is not None:
            self._latest = outputs.state, outputs.greedy
        return self.policy.env_actions(outputs.greedy)[0]

    def reset(self) -> None:
        """Call before each episode. It clears recurrent state, of which a feed-forward policy has none."""
        self._latest = None

    def critic(self) -> Critic | None:
        return read_critic(self.path, self.manifest)

    def make_env(self, render_mode: str | None = None) -> gym.Env:
        """The agent's environment, with its preprocessing, raw rewards and whole games."""
        environment, protocol = self.setting()
        return environment.under(protocol).make(render_mode)

    def setting(self, env: str | EnvFactory | None = None, protocol: str | None = None) -> tuple[Environment, Protocol]:
        """The environment and protocol to play under: the agent's own, unless the caller names others."""
        own, own_protocol = self.manifest.env, self.manifest.protocol
        registry().require(self.manifest.packages, WrapperSpec, *[EnvironmentSpec] * (env is None))
        if env is None or own.kwargs or own.wrappers:
            require_trust(own, self.trust)
        if env is not None and env != own.id:
            if isinstance(env, str):
                environment = open_environment(own.model_copy(update={"id": env}))
            else:  # a factory's environment is complete, unless the agent was trained on one with added wrappers
                bare = EnvConfig(id=FACTORY_ID, action_mask=own.action_mask)
                environment = open_environment(env, own if own.id == FACTORY_ID else bare)
            keeps_protocol = environment.config.id == own.id and protocol is None
            return environment, own_protocol if keeps_protocol else environment.protocol(protocol or "")
        environment = open_environment(own)
        if protocol not in (None, own_protocol.name):
            return environment, environment.protocol(protocol or "")
        if own_protocol.env_kwargs and own_protocol not in environment.protocols():
            require_trust(own.model_copy(update={"kwargs": own.kwargs | own_protocol.env_kwargs}), self.trust)
        return environment, own_protocol

    def _memory(self, reward: Any, last_action: Any) -> np.ndarray | None:
        if self._latest is None:
            return None
        state, own_action = self._latest
        action = own_action if last_action is None else self._index_of(last_action)
        if reward is None:
            return remember(state, action, self.policy.model.head.get_buffer("usual_reward").item())
        try:
            number = np.asarray(reward, float).item()
        except (ValueError, TypeError):
            number = math.nan
        if not math.isfinite(number):
            raise IncompatibleError(f"reward is {reward!r:.60}. Give the finite number that `env.step` returned.")
        return remember(state, action, number)

    def _index_of(self, action: Any) -> int:
        space = self.manifest.spaces.action
        try:
            return int(np.ravel_multi_index(tuple(np.reshape(action, space.size) - space.starts), space.counts))
        except (ValueError, TypeError):
            raise IncompatibleError(
                f"last_action is {action!r:.60}, which is outside {space}. Give what `env.step` was given."
            ) from None

    def _pack(self, observation: Any) -> np.ndarray:
        spaces = self.manifest.spaces
        expected = f"This agent plays with {spaces}. Give `act` one observation from `agent.make_env()`"
        try:
            packed = pack(spaces, [observation])
        except (ValueError, TypeError, LookupError) as error:
            with_info = isinstance(observation, tuple) and isinstance(observation[-1], dict)
            cause = "`env.reset` returns it in a pair with its info" if with_info else repr(error)
            raise IncompatibleError(f"{expected} ({cause}).") from None
        shape = spaces.observation[0].shape if spaces.images else (sum(leaf.size for leaf in spaces.observation),)
        if packed.shape[1:] != shape:
            raise IncompatibleError(f"{expected}, not one of shape {packed.shape[1:]}.")
        if spaces.images and not spaces.observation[0].path and not np.array_equal(packed[0], observation):
            raise IncompatibleError(f"{expected}: pixels are whole numbers from 0 to 255, not yet scaled.")
        if not spaces.images and not np.isfinite(packed).all():
            raise IncompatibleError("The observation is not finite, so the agent cannot act on it.")
        return packed


def load(agent: "AgentName | Agent", *, trust: Collection[str] = ()) -> Agent:
    """Open an agent by folder or name. `trust` lists modules that its environment may be imported from."""
    if isinstance(agent, Agent):
        return Agent(agent.path, agent.manifest, agent.policy, trust or agent.trust)
    folder = locate(agent).path
    manifest = read_manifest(folder)
    registry().require(manifest.packages, NetworkSpec)
    return Agent(folder, manifest, read_policy(folder, manifest), trust)
