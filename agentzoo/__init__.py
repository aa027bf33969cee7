"""Get, judge, train and share reinforcement-learning agents."""

import os
from typing import TYPE_CHECKING

from agentzoo.errors import AgentZooError as AgentZooError
from agentzoo.lazy import on_first_use

__version__ = "0.1.0"

# OpenMP reads this once, as torch loads. Its idle threads otherwise spin for milliseconds, which makes an update ten
# times slower whenever something else needs one of their cores.
os.environ.setdefault("GOMP_SPINCOUNT", "10000")

if TYPE_CHECKING:
    from agentzoo.evaluation import enjoy as enjoy
    from agentzoo.evaluation import evaluate as evaluate
    from agentzoo.experiments import compare as compare
    from agentzoo.experiments import plot as plot
    from agentzoo.experiments import sweep as sweep
    from agentzoo.experiments import tune as tune
    from agentzoo.experiments.gallery import gallery as gallery
    from agentzoo.interchange import export_onnx as export_onnx
    from agentzoo.interchange import import_agent as import_agent
    from agentzoo.policies import Agent as Agent
    from agentzoo.policies import load as load
    from agentzoo.sharing import push as push
    from agentzoo.sharing import verify as verify
    from agentzoo.training import resume as resume
    from agentzoo.training import train as train
    from agentzoo.zoo import pull as pull
    from agentzoo.zoo import search as search

_HOMES = {
    "Agent": "policies",
    "compare": "experiments",
    "enjoy": "evaluation",
    "evaluate": "evaluation",
    "export_onnx": "interchange",
    "gallery": "experiments.gallery",
    "import_agent": "interchange",
    "load": "policies",
    "plot": "experiments",
    "pull": "zoo",
    "push": "sharing",
    "resume": "training",
    "search": "zoo",
    "sweep": "experiments",
    "train": "training",
    "tune": "experiments",
    "verify": "sharing",
}
__getattr__ = on_first_use(__name__, _HOMES)


def __dir__() -> list[str]:
    return sorted({*globals(), *_HOMES})
