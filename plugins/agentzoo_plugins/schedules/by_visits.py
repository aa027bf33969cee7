"""A number that follows how often a state, or an action in it, has been met."""

from typing import Any

import numpy as np
from pydantic import Field

from agentzoo.learning import Schedule
from agentzoo.registry import Amount


class Visits(Schedule):
    """start / n ** power."""

    by_visits = True

    start: Amount = Field(1.0, description="the value at the first visit")
    power: Amount = Field(1.0, description="of the count that divides it")
    end: Amount = Field(0.0, description="the floor")

    def __call__(self, count: Any) -> Any:
        return np.maximum(self.start * np.maximum(count, 1.0) ** -self.power, self.end)
