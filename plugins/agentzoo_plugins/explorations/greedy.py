"""The best action, always or mostly."""

from typing import Any

import numpy as np
from pydantic import Field

from agentzoo.learning import Exploration, ScheduledFraction
from agentzoo.policies import Outputs, choose
from agentzoo.registry import Settings


def _only(actions: np.ndarray, count: int) -> np.ndarray:
    return (actions[:, None] == np.arange(count)).astype(float)


class Greedy(Exploration):
    def act(self, outputs: Outputs, step: int) -> np.ndarray:
        return outputs.greedy

    def probabilities(self, outputs: Outputs, step: int) -> np.ndarray:
        return _only(outputs.greedy, self.context.spaces.action_size)


class EpsilonSettings(Settings):
    epsilon: ScheduledFraction = Field(  # type: ignore[assignment]
        {"name": "linear", "start": 1.0, "end": 0.05, "steps": "10%"},
        description="the chance of drawing uniformly from all actions, the best included",
    )


class EpsilonGreedy(Exploration):
    Settings = EpsilonSettings
    actions = ("discrete",)

    def randomness(self, outputs: Outputs, step: int) -> Any:
        """The chance of a uniform draw: one number, or one for each copy."""
        return self.settings.epsilon.at(step, outputs.visits)

    def act(self, outputs: Outputs, step: int) -> np.ndarray:
        epsilon, draw = self.randomness(outputs, step), self.rng.random(len(outputs.greedy))
        explores = draw < epsilon
        actions = outputs.greedy.copy()
        if explores.any():
            # Given that it is below epsilon, the draw is uniform there, so it can pick the action as well.
            picks = draw[explores] / (epsilon[explores] if np.ndim(epsilon) else epsilon)
            count = self.context.spaces.action_size
            actions[explores] = picks * count if outputs.mask is None else choose(outputs.mask[explores], picks)
        return actions

    def probabilities(self, outputs: Outputs, step: int) -> np.ndarray:
        best = _only(outputs.greedy, self.context.spaces.action_size)
        allowed = np.ones_like(best) if outputs.mask is None else outputs.mask
        epsilon = np.reshape(self.randomness(outputs, step), (-1, 1))
        return (1 - epsilon) * best + epsilon * allowed / allowed.sum(axis=1, keepdims=True)

    def metrics(self, step: int) -> dict[str, float]:
        return self.settings.epsilon.logged("epsilon", step)


class SoftSettings(Settings):
    epsilon: ScheduledFraction = Field(  # type: ignore[assignment]
        {"name": "linear", "start": 0.0, "end": 0.95, "steps": "10%"},
        description="the chance of acting greedily; otherwise the draw is uniform, the best included",
    )


class EpsilonSoft(EpsilonGreedy):
    """The mirror image: greedy with chance epsilon. Textbooks use the term more widely."""

    Settings = SoftSettings  # type: ignore[assignment]

    def randomness(self, outputs: Outputs, step: int) -> Any:
        return 1 - super().randomness(outputs, step)
