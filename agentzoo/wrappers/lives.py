"""For games that count lives in `info["lives"]`, as Atari's do."""

from typing import Any

import gymnasium as gym
from gymnasium.utils import RecordConstructorArgs


class LifeLossTerminates(gym.Wrapper, RecordConstructorArgs):
    """End the episode at each lost life. The `reset` that follows goes on with the game, unless it is given a seed.

    The episodes' returns are thus not game scores: use this for learning only.
    """

    def __init__(self, env: gym.Env) -> None:
        RecordConstructorArgs.__init__(self)
        super().__init__(env)
        self._lives = 0
        self._paused_at: tuple[Any, dict[str, Any]] | None = None

    def reset(self, *, seed: int | None = None, options: dict[str, Any] | None = None) -> tuple[Any, dict[str, Any]]:
        start, self._paused_at = self._paused_at, None
        if start is None or seed is not None or options:
            start = self.env.reset(seed=seed, options=options)
        self._lives = start[1]["lives"]
        return start

    def step(self, action: Any) -> Any:
        observation, reward, terminated, truncated, info = self.env.step(action)
        lost, self._lives = bool(info["lives"] < self._lives), info["lives"]
        self._paused_at = (observation, info) if lost and not (terminated or truncated) else None
        return observation, reward, terminated or lost, truncated, info


class ServeWithFire(gym.Wrapper, RecordConstructorArgs):
    """Press FIRE for an agent that has not, `patience` steps after the start or a lost life.

    Breakout otherwise waits for ever. A game with no FIRE among its `get_action_meanings()` is left as it is.
    """

    def __init__(self, env: gym.Env, patience: int = 8) -> None:
        RecordConstructorArgs.__init__(self, patience=patience)
        super().__init__(env)
        self.patience = patience
        names = env.get_wrapper_attr("get_action_meanings")()
        self._fires = [action for action, name in enumerate(names) if "FIRE" in name]
        self._lives = 0
        self._waited: int | None = None  # steps since the ball could have been served

    def reset(self, *, seed: int | None = None, options: dict[str, Any] | None = None) -> tuple[Any, dict[str, Any]]:
        observation, info = self.env.reset(seed=seed, options=options)
        self._lives, self._waited = info["lives"], 0
        return observation, info

    def step(self, action: Any) -> Any:
        if self._fires and self._waited is not None:
            action = self._fires[0] if self._waited >= self.patience else action
            self._waited = None if action in self._fires else self._waited + 1
        observation, reward, terminated, truncated, info = self.env.step(action)
        if info["lives"] < self._lives:
            self._waited = 0
        self._lives = info["lives"]
        return observation, reward, terminated, truncated, info
