"""What algorithm, exploration and schedule plugins are built from."""

from agentzoo.learning.interfaces import Algorithm, Context, Exploration, Transitions
from agentzoo.learning.offpolicy import ReplayAlgorithm, ReplaySettings
from agentzoo.learning.optimiser import Optimiser, OptimiserSettings, Target
from agentzoo.learning.replay import Batch, Replay
from agentzoo.learning.schedules import Duration, Schedule, ScheduledAmount, ScheduledFraction
from agentzoo.learning.state import Stateful

__all__ = [
    "Algorithm",
    "Batch",
    "Context",
    "Duration",
    "Exploration",
    "Optimiser",
    "OptimiserSettings",
    "Replay",
    "ReplayAlgorithm",
    "ReplaySettings",
    "Schedule",
    "ScheduledAmount",
    "ScheduledFraction",
    "Stateful",
    "Target",
    "Transitions",
]
