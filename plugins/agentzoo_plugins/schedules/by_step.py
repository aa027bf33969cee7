"""Numbers that follow the step count."""

from pydantic import Field

from agentzoo.learning import Duration, Schedule
from agentzoo.registry import Amount, Fraction


class Constant(Schedule):
    value: Amount

    def __call__(self, count: int) -> float:
        return self.value


class Linear(Schedule):
    start: Amount
    end: Amount
    steps: Duration = Field(description='how long the way takes, in steps or as a share of the run such as "10%"')
    delay: Duration = Field(0, description="how long to stay at `start` first")

    def __call__(self, count: int) -> float:
        if count >= self.delay + self.steps:
            return self.end
        return self.start + (self.end - self.start) * max(count - self.delay, 0) / max(self.steps, 1)


class Exponential(Schedule):
    start: Amount
    decay: Fraction = Field(description="the factor per step")
    end: Amount = Field(0.0, description="the floor")

    def __call__(self, count: int) -> float:
        return max(self.start * self.decay**count, self.end)
