"""Add to a vector observation, or take from it."""

from collections.abc import Sequence
from typing import Any

import gymnasium as gym
import numpy as np
from gymnasium.utils import RecordConstructorArgs


def _vector_space(env: gym.Env) -> gym.spaces.Box:
    space = env.observation_space
    if not isinstance(space, gym.spaces.Box) or len(space.shape) != 1:
        raise ValueError(f"observations must be a one-dimensional Box, not {space}; flatten them first")
    return space


class TimeFeature(gym.ObservationWrapper, RecordConstructorArgs):
    """Append the share of the episode that is left, 1 - step / max_steps (Pardo et al. 2018).

    `max_steps` defaults to the environment's time limit. Past it, the share stays at 0.
    """

    def __init__(self, env: gym.Env, max_steps: int | None = None) -> None:
        RecordConstructorArgs.__init__(self, max_steps=max_steps)
        super().__init__(env)
        if max_steps is None and env.spec:
            max_steps = env.spec.max_episode_steps
        if max_steps is None or max_steps < 1:
            raise ValueError("give a positive max_steps, or an environment with a time limit")
        self.max_steps, self._steps = max_steps, 0
        space = _vector_space(env)
        self._dtype: Any = np.promote_types(space.low.dtype, np.float32).type
        low, high = self._append(space.low, 0), self._append(space.high, 1)
        self.observation_space = gym.spaces.Box(low, high, dtype=self._dtype)

    def _append(self, vector: np.ndarray, value: float) -> np.ndarray:
        return np.concatenate([vector, [value]], dtype=self._dtype)

    def reset(self, *, seed: int | None = None, options: dict[str, Any] | None = None) -> tuple[Any, dict[str, Any]]:
        self._steps = 0
        return super().reset(seed=seed, options=options)

    def step(self, action: Any) -> Any:
        self._steps += 1
        return super().step(action)

    def observation(self, observation: np.ndarray) -> np.ndarray:
        return self._append(observation, max(1 - self._steps / self.max_steps, 0))


class HideObservation(gym.ObservationWrapper, RecordConstructorArgs):
    """Drop the components at `indices`. Without [1, 3], its velocities, CartPole needs memory."""

    def __init__(self, env: gym.Env, indices: Sequence[int]) -> None:
        RecordConstructorArgs.__init__(self, indices=indices)
        super().__init__(env)
        space = _vector_space(env)
        (size,) = space.shape
        if not set(indices) < set(range(size)):
            raise ValueError(f"indices must lie from 0 to {size - 1} and leave a component, unlike {list(indices)}")
        self._kept = np.setdiff1d(np.arange(size), indices)
        self.observation_space = gym.spaces.Box(space.low[self._kept], space.high[self._kept], dtype=space.low.dtype)

    def observation(self, observation: np.ndarray) -> np.ndarray:
        return observation[self._kept]
