"""The best action, always or mostly."""

import numpy as np
from pydantic import Field

from agentzoo.learning import Exploration, ScheduledFraction
from agentzoo.policies import Outputs, choose
from agentzoo.registry import Settings


class Greedy(Exploration):
    def act(self, outputs: Outputs, step: int) -> np.ndarray:
        return outputs.greedy


class EpsilonSettings(Settings):
    epsilon: ScheduledFraction = Field(  # type: ignore[assignment]
        {"name": "linear", "start": 1.0, "end": 0.05, "steps": "10%"},
        description="the chance of drawing uniformly from all actions, the best included",
    )


class EpsilonGreedy(Exploration):
    Settings = EpsilonSettings
    actions = ("discrete",)

    def act(self, outputs: Outputs, step: int) -> np.ndarray:
        epsilon, draw = self.settings.epsilon(step), self.rng.random(len(outputs.greedy))
        explores = draw < epsilon
        actions = outputs.greedy.copy()
        if explores.any():
            # Given that it is below epsilon, the draw is uniform there, so it can pick the action as well.
            picks, count = draw[explores] / epsilon, self.context.spaces.action_size
            actions[explores] = picks * count if outputs.mask is None else choose(outputs.mask[explores], picks)
        return actions

    def metrics(self, step: int) -> dict[str, float]:
        return {"epsilon": self.settings.epsilon(step)}
