"""Train several runs at once. Here they go to processes on this machine, each of which imports torch once."""

import itertools
import queue
import signal
import subprocess
import time
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable
from concurrent import futures
from contextlib import ExitStack, suppress

import cloudpickle  # type: ignore[import-untyped]

from agentzoo.environments.workers import CLOSING_SECONDS, Worker, ask
from agentzoo.errors import AgentZooError
from agentzoo.experiments.jobs import Ending, Job
from agentzoo.experiments.runner import Runner
from agentzoo.training.signals import Interrupted, deferred_signals

GO_ON = "Stopped. To finish what is missing, run the same command again."
POLL_SECONDS = 0.2


class Pool(ABC):
    size: int  # runs at once

    @abstractmethod
    def run(self, job: Job) -> Ending:
        """Return when the run has ended and lies in its folder. This is called from `size` threads."""

    @abstractmethod
    def interrupt(self) -> None:
        """Ask the runs under way to end. This is repeated until they have."""

    @abstractmethod
    def close(self) -> None: ...

    def run_all(self, jobs: Iterable[Job], ended: Callable[[Job, Ending], None]) -> None:
        """A job is drawn only when there is room for it, so it can depend on those that have `ended`."""
        waiting, running = iter(jobs), dict[futures.Future[Ending], Job]()
        with futures.ThreadPoolExecutor(self.size) as threads, ExitStack() as on_error, deferred_signals() as signals:
            on_error.callback(self.close)  # or a second Ctrl-C would wait for the threads
            try:
                while not signals:
                    for job in itertools.islice(waiting, self.size - len(running)):
                        running[threads.submit(self.run, job)] = job
                    if not running:
                        on_error.pop_all()
                        return
                    for future in futures.wait(running, POLL_SECONDS, futures.FIRST_COMPLETED).done:
                        ended(running.pop(future), future.result())
                raise Interrupted(GO_ON, signals[0])
            finally:
                while not all(future.done() for future in running):
                    self.interrupt()
                    futures.wait(running, POLL_SECONDS)


class LocalPool(Pool):
    def __init__(self, size: int) -> None:
        self.size = size
        self._all: list[Worker] = []
        self._idle: queue.SimpleQueue[Worker] = queue.SimpleQueue()

    def run(self, job: Job) -> Ending:
        try:
            worker, new = self._idle.get_nowait(), False
        except queue.Empty:
            self._all.append(worker := Worker())
            new = True
        try:
            if new:
                ask({worker: (cloudpickle.dumps(Runner), None)})
            ending: Ending = ask({worker: ("run", cloudpickle.dumps(job))})[worker]
        except AgentZooError as error:
            if (status := worker.process.poll()) is None:
                ending = Ending("failed", str(error))
            else:
                how = f"signal {-status}" if status < 0 else f"exit status {status}"
                stopped = status == -signal.SIGTERM  # while it was still starting
                cause = f"Its process died ({how}). If it ran out of memory, use fewer --workers."
                return Ending("interrupted" if stopped else "failed", cause)
        self._idle.put(worker)
        return ending

    def interrupt(self) -> None:
        for worker in self._all:
            worker.process.terminate()  # on which a run saves its checkpoint

    def close(self) -> None:
        """Idle workers get time to exit by themselves, so that a tracker in a callback can send what it holds."""
        for worker in self._all:
            with suppress(OSError):
                worker.requests.close()
        deadline = time.monotonic() + CLOSING_SECONDS
        for worker in self._all:
            with suppress(subprocess.TimeoutExpired):
                worker.process.wait(max(deadline - time.monotonic(), 0))
            worker.process.kill()  # first, since a thread may be reading its replies
            worker.stop(deadline)
