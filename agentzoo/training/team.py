"""Worker processes that each run the algorithm on their own copies, and step one set of weights without locks.

The weights and the optimisers' statistics lie in shared memory. Between short spells of work the run takes a copy of
them, so its logging, evaluation, checkpoints and signals are those of any other run.
"""

import contextlib
import dataclasses
import functools
import math
import tempfile
import time
import weakref
from collections.abc import Iterator
from typing import TYPE_CHECKING, NamedTuple

import cloudpickle  # type: ignore[import-untyped]
import torch
from torch import Tensor

from agentzoo.environments.workers import Worker, ask, sendable, stop_all
from agentzoo.errors import AgentZooError, TrainingError
from agentzoo.learning import Algorithm, require_memory
from agentzoo.training.hardware import torch_set_up
from agentzoo.training.planning import Plan
from agentzoo.training.run_folder import Hardware

if TYPE_CHECKING:
    from agentzoo.training.trainer import Trainer

SPELLS_PER_RUN = 200  # at least, so that logs and evaluations come about when they are due
LONGEST_SPELL = 0.1  # seconds, so that no worker waits long for a slower one
BYTES_PER_WORKER = 300_000_000  # mostly torch


class Spell(NamedTuple):
    """What a worker did."""

    steps: int
    updates: int
    finished: list[tuple[float, int]]
    metrics: dict[str, float]


@contextlib.contextmanager
def trainer_elsewhere(plan: Plan, seed: int) -> Iterator["Trainer"]:
    """The trainer of one of those processes, on one thread and with a seed of its own."""
    from agentzoo.training.trainer import Trainer

    plan = dataclasses.replace(plan, recipe=plan.recipe.model_copy(update={"seed": seed}))
    hardware = Hardware(device="cpu", threads=1, precision="float32")
    copies = plan.environment.make_copies(plan.recipe.env.copies, plan.recipe.env.workers)
    with contextlib.closing(copies), torch_set_up(hardware, seed):
        trainer = Trainer(plan, hardware, copies)
        trainer.collector.seeds_episodes = False  # they are never restored
        yield trainer


def _state(algorithm: Algorithm) -> list[Tensor]:
    return [tensor for optimiser in algorithm.optimisers for tensor in optimiser.state]


def _map_state(path: str, like: list[Tensor]) -> list[Tensor]:
    sizes = [tensor.numel() for tensor in like]
    pieces = torch.from_file(path, shared=True, size=sum(sizes)).split(sizes)
    return [piece.view(tensor.shape) for piece, tensor in zip(pieces, like, strict=True)]


class Team:
    """The workers start with the first spell, so after any checkpoint is loaded, and stop with the last."""

    def __init__(self, plan: Plan, trainer: "Trainer") -> None:
        self.plan, self.trainer, self.size = plan, weakref.proxy(trainer), trainer.algorithm.workers
        require_memory(self.size * BYTES_PER_WORKER, f"A team of {self.size} workers", "algo.workers")
        self._sent_plan = sendable(plan, "algo.workers")
        self._workers: list[Worker] = []
        weakref.finalize(self, stop_all, self._workers)

    def close(self) -> None:
        stop_all(self._workers)

    def advance(self) -> None:
        try:
            if not self._workers:
                self._start()
            self._work()
        except BaseException as error:
            died = any(worker.process.poll() is not None for worker in self._workers)
            self.close()
            if died and isinstance(error, AgentZooError):
                raise TrainingError("a worker process died; it may have crashed or run out of memory") from error
            raise
        if self.trainer.step >= self.plan.recipe.steps:
            self.close()

    def _start(self) -> None:
        own = _state(self.trainer.algorithm)
        with tempfile.NamedTemporaryFile(prefix="agentzoo-") as file:  # the memory outlives the name
            self._shared = _map_state(file.name, own)
            for shared, tensor in zip(self._shared, own, strict=True):
                shared.copy_(tensor)
            self._workers.extend(Worker() for _ in range(self.size))
            maker = cloudpickle.dumps(functools.partial(Member, self._sent_plan, file.name))
            seeds = self.trainer.rng.integers(2**31, size=self.size).tolist()
            ask({worker: (maker, seed) for worker, seed in zip(self._workers, seeds, strict=True)})

    def _work(self) -> None:
        trainer, total = self.trainer, self.plan.recipe.steps
        steps = min(math.ceil(total / SPELLS_PER_RUN), total - trainer.step)
        rounds = math.ceil(steps / self.plan.recipe.env.copies / self.size)
        for spell in ask(dict.fromkeys(self._workers, ("work", trainer.step, rounds))).values():
            trainer.step += spell.steps
            trainer.algorithm.updates += spell.updates
            trainer.algorithm.note(spell.metrics)
            trainer.collector.finished += spell.finished
        for tensor, shared in zip(_state(trainer.algorithm), self._shared, strict=True):
            tensor.copy_(shared)


class Member:
    """Lives in a worker process."""

    observation_space = action_space = None  # a worker's first reply

    def __init__(self, sent_plan: bytes, path: str, seed: int) -> None:
        self._stack = contextlib.ExitStack()
        self.trainer = self._stack.enter_context(trainer_elsewhere(cloudpickle.loads(sent_plan), seed))
        shared = iter(_map_state(path, _state(self.trainer.algorithm)))
        for optimiser in self.trainer.algorithm.optimisers:
            optimiser.share([next(shared) for _ in optimiser.state])

    def work(self, step: int, rounds: int) -> Spell:
        """Step every copy up to `rounds` times. `step` is the whole run's count, for schedules."""
        trainer, deadline = self.trainer, time.monotonic() + LONGEST_SPELL
        trainer.step, trainer.algorithm.updates, trainer.collector.finished = step, 0, []
        for _ in range(rounds):
            trainer.step_copies()
            if time.monotonic() > deadline:
                break
        numbers = trainer.algorithm.metrics(step)
        return Spell(trainer.step - step, trainer.algorithm.updates, trainer.collector.finished, numbers)

    def close(self) -> None:
        self._stack.close()
