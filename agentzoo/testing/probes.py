"""Tiny environments that show up a plugin's faults."""

import functools
from typing import Any, NamedTuple

import gymnasium as gym
import numpy as np
from gymnasium.spaces import Box, Dict, Discrete, MultiBinary, MultiDiscrete

from agentzoo.environments import Step
from agentzoo.registry.specs import ActionKind
from agentzoo.testing.faults import ConformanceError

# Neither counted from 0 nor centred on it, so that a plugin which assumes so goes wrong.
ACTIONS: dict[ActionKind, gym.Space] = {
    "discrete": Discrete(3, start=-1),
    "continuous": Box(np.array([0, -5], np.float32), np.array([1, 20], np.float32)),
}
OBSERVATIONS: dict[str, gym.Space] = {
    "discrete": Discrete(4, start=5),
    "vector": Box(-2, 3, (3,)),
    "dict": Dict(position=Box(-1, 1, (2,)), switches=MultiBinary(2), tiles=MultiDiscrete([2, 3])),
    "image": Box(0, 255, (36, 36, 3), np.uint8),
}


@functools.cache
def _samples(observations: str) -> list[Any]:
    OBSERVATIONS[observations].seed(0)
    return [OBSERVATIONS[observations].sample() for _ in range(32)]


class Strict(gym.Env):
    """Random observations and rewards. It refuses an action outside its space or, if `masked`, its mask."""

    LENGTH = 9

    def __init__(self, observations: str, actions: ActionKind, masked: bool = False) -> None:
        self.observation_space, self.action_space = OBSERVATIONS[observations], ACTIONS[actions]
        self.samples, self.masked = _samples(observations), masked
        self.spec = gym.envs.registration.EnvSpec("Strict-v0", max_episode_steps=self.LENGTH)

    def _observe(self) -> tuple[Any, dict[str, Any]]:
        drawn = self.np_random.integers(len(self.samples))
        self._mask = np.arange(3) != drawn % 3
        return self.samples[drawn], {"action_mask": self._mask}

    def reset(self, *, seed: int | None = None, options: dict[str, Any] | None = None) -> tuple[Any, dict[str, Any]]:
        super().reset(seed=seed)
        self._steps = 0
        return self._observe()

    def step(self, action: Any) -> Step:
        if action not in self.action_space:
            raise ConformanceError(f"it acts out of bounds: the action {action} is outside {self.action_space}")
        if self.masked and not self._mask[action + 1]:
            raise ConformanceError("it takes an action that `outputs.mask` forbids")
        self._steps += 1
        reward, terminated = self.np_random.normal(np.sum(action) / 10), self.np_random.random() < 0.1
        observation, info = self._observe()
        return observation, reward, terminated, self._steps == self.LENGTH, info


GAMMA = 0.5
RICH, POOR = 0, 1  # the states that pay 2 and -2 for any action, and then terminate


class Branch(NamedTuple):
    reward: float
    then: int  # the state that is observed next
    terminated: bool = False
    truncated: bool = False


# The better branch and the worse. Under the fault that a question is named for, the worse seems better by 0.5 or more.
# Both take equally long, so that a bonus for entropy or novelty favours neither.
QUESTIONS = {
    "sign": (Branch(0.5, POOR, terminated=True), Branch(-0.5, POOR, terminated=True)),
    "termination": (Branch(0.5, POOR, terminated=True), Branch(0, RICH, terminated=True)),
    "time limit": (Branch(0, RICH, truncated=True), Branch(0.5, POOR, truncated=True)),
    "too patient": (Branch(2.5, POOR), Branch(0, RICH)),  # right for a discount below 0.625
    "too hasty": (Branch(0, RICH), Branch(1.5, POOR)),  # right for one above 0.375
    # The same two where only a value estimate can supply the later reward, as an n-step return otherwise would.
    "too patient at a limit": (Branch(2.5, POOR, truncated=True), Branch(0, RICH, truncated=True)),
    "too hasty at a limit": (Branch(0, RICH, truncated=True), Branch(1.5, POOR, truncated=True)),
}
# Each is asked in two states, with the branches swapped, so that no constant policy answers it.
ASKED = {name: (2 + 2 * index, 3 + 2 * index) for index, name in enumerate(QUESTIONS)}


class Quiz(gym.Env):
    """Each episode asks one question. The better branch is action 0 in even states, and action 1 in odd ones.

    A continuous action in [-1, 1] sets the chance of action 1. It costs a little, so that the best is short of the
    bounds, where a squashed policy would get stuck.
    """

    def __init__(self, kind: ActionKind) -> None:
        self.observation_space: Discrete = Discrete(2 + 2 * len(QUESTIONS))
        self.action_space = Discrete(2) if kind == "discrete" else Box(-1, 1, (1,))
        self._next_start: int | None = None

    def reset(self, *, seed: int | None = None, options: dict[str, Any] | None = None) -> tuple[Any, dict[str, Any]]:
        super().reset(seed=seed)
        drawn = int(self.np_random.integers(self.observation_space.n))
        self._state, self._next_start = drawn if self._next_start is None else self._next_start, None
        return self._state, {}

    def step(self, action: Any) -> Step:
        if self._state in (RICH, POOR):
            return self._state, 2.0 if self._state == RICH else -2.0, True, False, {}
        cost = 0.0
        if isinstance(self.action_space, Box):
            push = float(action[0])
            cost, action = push**2 / 4, int(self.np_random.uniform(-1, 1) < push)
        branch = list(QUESTIONS.values())[self._state // 2 - 1][action != self._state % 2]
        if branch.terminated:  # so that summing returns across the end goes as wrong as bootstrapping there
            self._next_start = branch.then
        self._state = branch.then
        return self._state, branch.reward - cost, branch.terminated, branch.truncated, {}
