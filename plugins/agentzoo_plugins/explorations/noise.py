"""Noise on continuous actions."""

import numpy as np
from pydantic import Field

from agentzoo.learning import Exploration, ScheduledAmount
from agentzoo.policies import Outputs
from agentzoo.registry import Settings


class GaussianSettings(Settings):
    sigma: ScheduledAmount = Field(0.2, description="standard deviation, where the bounds are -1 and 1")  # type: ignore[assignment]


class Gaussian(Exploration):
    Settings = GaussianSettings
    actions = ("continuous",)

    def act(self, outputs: Outputs, step: int) -> np.ndarray:
        noise = self.rng.standard_normal(outputs.greedy.shape, dtype=np.float32)
        return (outputs.greedy + self.settings.sigma(step) * noise).clip(-1, 1)

    def metrics(self, step: int) -> dict[str, float]:
        return {"sigma": self.settings.sigma(step)}
