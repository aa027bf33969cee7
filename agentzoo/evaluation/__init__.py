"""Play whole episodes, to score an agent or to watch it."""

from agentzoo.evaluation.scoring import Evaluation, evaluate
from agentzoo.evaluation.watching import enjoy

__all__ = ["Evaluation", "enjoy", "evaluate"]
