"""What an agent expects to earn, beside what it then earns (van Hasselt, Guez and Silver 2016, figure 3)."""

import math
import statistics
from collections.abc import Iterable
from typing import NamedTuple

from agentzoo.zoo.manifest import Objective, ValueGap

# A state counts if the part of its return beyond the time limit, which nobody saw, has at most this weight. So that a
# long horizon does not leave none, the first tenth of an episode always counts.
UNSEEN_WEIGHT = 0.05


class Visit(NamedTuple):
    value: float  # predicted for the state
    reward: float  # raw, for the step from it
    lost_life: bool


class Totals(NamedTuple):
    states: int = 0
    predicted: float = 0.0
    earned: float = 0.0


def add_up(visits: list[Visit], truncated: bool, objective: Objective) -> Totals:
    """Sums over one episode's states, in the units that the values were trained in."""
    states, predicted, earned = 0, 0.0, 0.0
    rewards = [min(max(visit.reward, -1.0), 1.0) if objective.clip_rewards else visit.reward for visit in visits]
    tenth = math.ceil(len(visits) / 10)
    following, unseen = 0.0, float(truncated)
    if truncated and objective.gamma < 1:  # as if the last tenth's rewards went on for ever
        following = statistics.fmean(rewards[-tenth:]) / (1 - objective.gamma)
    for step in reversed(range(len(visits))):
        discount = 0.0 if visits[step].lost_life and objective.life_loss_terminates else objective.gamma
        following, unseen = rewards[step] + discount * following, unseen * discount
        if unseen <= UNSEEN_WEIGHT or step < tenth:
            states, predicted, earned = states + 1, predicted + visits[step].value, earned + following
    return Totals(states, predicted, earned)


def value_gap(episodes: Iterable[Totals]) -> ValueGap | None:
    states, predicted, earned = map(math.fsum, zip(*episodes, strict=True))
    if not states or not math.isfinite(predicted):
        return None
    return ValueGap(predicted=predicted / states, earned=earned / states)
