"""What lives in a sweep's worker process. Importing this module does not import torch."""

import gc
import importlib
from typing import Any

import cloudpickle  # type: ignore[import-untyped]

from agentzoo.lazy import heavy_imports


class Runner:
    observation_space = action_space = None  # a worker's first reply

    def __init__(self, _: None) -> None:
        with heavy_imports():
            importlib.import_module("agentzoo.experiments.jobs")
            gc.freeze()

    def run(self, job: bytes) -> Any:
        return cloudpickle.loads(job).run()

    def close(self) -> None: ...
