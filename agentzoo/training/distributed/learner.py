"""The trainer of a run with actors: it learns from their steps exactly as it would from its own."""

import collections
import logging
import signal
import sys
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import Any

import agentzoo
from agentzoo.environments.workers import sendable
from agentzoo.errors import IncompatibleError, SettingsError
from agentzoo.learning import ReplayAlgorithm, SequenceAlgorithm, require_memory
from agentzoo.registry import AlgorithmSpec, registry
from agentzoo.training.distributed.actor import Brief, Weights, ladder
from agentzoo.training.distributed.cluster import LOCAL, connected, require_ray
from agentzoo.training.distributed.fleet import Fleet
from agentzoo.training.planning import Plan
from agentzoo.training.team import BYTES_PER_WORKER
from agentzoo.training.trainer import Trainer

log = logging.getLogger(__name__)

WITH_REPLAY = (ReplayAlgorithm, SequenceAlgorithm)


def require_fit(plan: Plan, address: str) -> None:
    """Refuse at once a run whose actors could not work, and an address that nothing would use."""
    count = plan.recipe.actors.count
    if not count:
        raise SettingsError("An address says where actors run, and this run has none. Add: --actors N")
    require_ray(address)
    if not issubclass(plan.algorithm, WITH_REPLAY):
        fitting = [spec.name for spec, kind in registry().loadable(AlgorithmSpec) if issubclass(kind, WITH_REPLAY)]
        raise IncompatibleError(
            f"Actors feed a replay, which {plan.recipe.algo.name} does not keep. Use one of: {', '.join(fitting)}."
        )
    if count > 1 and plan.exploration.learns(plan.settings["exploration"]):
        log.warning(
            "This exploration trains networks of its own. Each actor's will learn from that actor's steps alone."
        )
    if address == LOCAL:
        require_memory(count * BYTES_PER_WORKER, f"Running {count} actors on this machine", "--actors")


@contextmanager
def _sigterm_blocked() -> Iterator[None]:
    """Processes started in here inherit the block. A scheduler signals them all, and Ray must outlast the last save."""
    before = signal.pthread_sigmask(signal.SIG_BLOCK, {signal.SIGTERM})
    try:
        yield
    finally:
        signal.pthread_sigmask(signal.SIG_SETMASK, before)


class Learner(Trainer):
    """Its own copies stay idle: they only show the algorithm what its observations look like."""

    def __init__(self, *arguments: Any) -> None:
        super().__init__(*arguments)
        self._unheard: collections.deque[tuple[Any, list[tuple[float, int]]]] = collections.deque()

    @contextmanager
    def with_actors(self, plan: Plan, address: str) -> Iterator[None]:
        """The actors start with the first step, so after any checkpoint is loaded."""
        recipe, paths = plan.recipe, [str(Path(entry).absolute()) for entry in sys.path]
        brief = Brief(agentzoo.__version__, paths, sendable(plan, "actors.count"), self.fine_tuning)
        with ExitStack() as stack:
            with _sigterm_blocked():
                ray = stack.enter_context(connected(address, recipe.actors.count))
            if (cpus := ray.cluster_resources().get("CPU", 0)) < recipe.actors.count:
                log.warning("Each actor needs a CPU, and the cluster has %d. The others wait until it grows.", cpus)
            if (epsilons := ladder(recipe)) is not None:
                log.info(
                    "The actors' epsilons run from %.2g to %.2g. With actors.ladder=false they follow the recipe's.",
                    *epsilons.flat[[0, -1]],
                )
            self.fleet = Fleet(ray, recipe, brief, Weights(self.algorithm), self.rng)
            self.exploration = self.fleet  # type: ignore[assignment]
            stack.callback(self.fleet.close)
            yield

    def advance(self) -> None:
        """Learn from one step of an actor's copies, if there is one soon."""
        if not self._unheard and not self._receive():
            return
        experience, finished = self._unheard.popleft()
        self.step += len(self.collector.copies)
        self.collector.finished += finished
        if isinstance(self.algorithm, SequenceAlgorithm):
            self.algorithm.absorb(experience, self.step)
        else:
            self.algorithm.learn(experience, self.step)
        self.keeper.after_step(self.step)

    def _receive(self) -> bool:
        if not (received := self.fleet.next_spell(self.step)):
            return False
        source, spell = received
        if isinstance(self.algorithm, ReplayAlgorithm):
            self.algorithm.replay.continue_from(source)
        if spell.observations is not None:
            self.policy.encoder.observe(spell.observations)
        self._unheard += spell.steps
        return True

    def load_state_dict(self, state: dict[str, Any]) -> None:
        super().load_state_dict(state)
        self.fleet.brief = self.fleet.brief._replace(fine_tuning=self.fine_tuning)

    def restore_episodes(self) -> bool:
        """There are none to restore: actors always start new ones."""
        return True
