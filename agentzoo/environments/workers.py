"""Step slow environments in other processes.

Each worker is a fresh interpreter that talks over its standard input and output. Unlike `multiprocessing`, this never
runs the user's script again, so that script needs no `__main__` guard and no worker loads torch on its account.
"""

import contextlib
import os
import pickle
import signal
import subprocess
import sys
import threading
import time
import traceback
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import IO, Any, NamedTuple

import cloudpickle  # type: ignore[import-untyped]

from agentzoo.environments.copies import Copies, Step
from agentzoo.errors import AgentZooError

CLOSING_SECONDS = 3.0  # for all workers to close their environments, after which they are killed


class _Failure(NamedTuple):
    message: str
    traceback: str


class Worker:
    def __init__(self) -> None:
        self.process = subprocess.Popen(
            [sys.executable, "-P", "-c", f"import {__name__} as workers; workers.serve()"],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            env=os.environ | {"PYTHONPATH": os.pathsep.join(str(Path(entry).absolute()) for entry in sys.path)},
            start_new_session=True,  # out of reach of the terminal's Ctrl-C, even while it starts
        )
        assert self.process.stdin and self.process.stdout
        self.requests, self.replies = self.process.stdin, self.process.stdout

    def send(self, request: Any) -> None:
        with contextlib.suppress(OSError):  # it has died, which `receive` will report
            _write(self.requests, request)

    def receive(self) -> Any:
        try:
            return pickle.load(self.replies)
        except (EOFError, pickle.UnpicklingError):
            self.stop(time.monotonic() + CLOSING_SECONDS)
            status = self.process.returncode
            how = f"signal {-status}, {signal.strsignal(-status)}" if status < 0 else f"exit status {status}"
            raise AgentZooError(
                f"An environment worker died ({how}). It may have crashed or run out of memory. "
                "Set env.workers=0 to run the environment in this process."
            ) from None

    def hang_up(self) -> None:
        with contextlib.suppress(OSError):
            self.requests.close()
        self.replies.close()

    def stop(self, deadline: float) -> None:
        self.hang_up()
        with contextlib.suppress(subprocess.TimeoutExpired):
            self.process.wait(max(deadline - time.monotonic(), 0))
        self.process.kill()
        self.process.wait()


class WorkerCopies(Copies):
    """Deals `count` copies out to the workers in turn. Each worker calls `make_copies` for its share."""

    envs: Sequence[Any]  # where each copy lives: its worker, and its place there

    def __init__(self, make_copies: Callable[[int], Copies], count: int, workers: int) -> None:
        maker = sendable(make_copies, "env.workers")
        workers = min(workers, count)
        self._workers: list[Worker] = []
        try:
            self._workers.extend(Worker() for _ in range(workers))
            self.envs = [(self._workers[copy % workers], copy // workers) for copy in range(count)]
            shares = {worker: (maker, len(range(first, count, workers))) for first, worker in enumerate(self._workers)}
            self.observation_space, self.action_space = ask(shares)[self._workers[0]]
        except BaseException:
            self.close()
            raise

    def reset(self, which: Sequence[int], seeds: Sequence[int | None]) -> list[tuple[Any, dict[str, Any]]]:
        return self._call("reset", which, seeds)

    def step(self, which: Sequence[int], actions: Sequence[Any]) -> list[Step]:
        return self._call("step", which, actions)

    def _call(self, method: str, which: Sequence[int], arguments: Sequence[Any]) -> list[Any]:
        requests: dict[Worker, tuple[str, list[int], list[Any]]] = {}
        for copy, argument in zip(which, arguments, strict=True):
            worker, place = self.envs[copy]
            _, places, theirs = requests.setdefault(worker, (method, [], []))
            places.append(place)
            theirs.append(argument)
        replies = {worker: iter(reply) for worker, reply in ask(requests).items()}
        return [next(replies[self.envs[copy][0]]) for copy in which]

    def close(self) -> None:
        stop_all(self._workers)


def sendable(value: Any, setting: str) -> bytes:
    """`value`, which holds an environment, for other processes. `setting` is the one that asks for them."""
    try:
        return cloudpickle.dumps(value)
    except Exception as error:
        raise AgentZooError(
            f"This environment cannot be sent to worker processes ({error}). "
            f"Open files and connections inside the function that makes it, or set {setting}=0."
        ) from error


def stop_all(workers: list[Worker]) -> None:
    """They close side by side, and leave the list."""
    for worker in workers:
        worker.hang_up()
    deadline = time.monotonic() + CLOSING_SECONDS
    while workers:
        workers.pop().stop(deadline)


def ask(requests: Mapping[Worker, Any]) -> dict[Worker, Any]:
    for worker, request in requests.items():
        worker.send(request)
    replies = {worker: worker.receive() for worker in requests}
    for reply in replies.values():
        if isinstance(reply, _Failure):
            raise AgentZooError(reply.message) from RuntimeError(reply.traceback)
    return replies


def _write(pipe: IO[bytes], message: Any) -> None:
    pipe.write(cloudpickle.dumps(message))
    pipe.flush()


def serve() -> None:
    """A worker's whole life. It ends when its parent hangs up or dies."""
    for number in (signal.SIGINT, signal.SIGTERM):  # the parent decides when to stop, and first saves the run
        signal.signal(number, signal.SIG_IGN)
    threading.Thread(target=_die_with, args=(os.getppid(),), daemon=True).start()
    requests, replies = os.fdopen(os.dup(0), "rb"), os.fdopen(os.dup(1), "wb")
    os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
    os.dup2(2, 1)  # so that nothing which an environment prints gets among the replies
    copies: Copies | None = None
    with contextlib.suppress(EOFError, BrokenPipeError), requests, replies:
        while True:
            request = pickle.load(requests)
            try:
                if copies is None:
                    maker, count = request
                    copies = pickle.loads(maker)(count)
                    _write(replies, (copies.observation_space, copies.action_space))
                else:
                    method, *arguments = request
                    _write(replies, getattr(copies, method)(*arguments))
            except Exception as error:
                _write(replies, _Failure(_describe(error), traceback.format_exc()))
    if copies is not None:
        copies.close()


def _describe(error: Exception) -> str:
    if isinstance(error, AgentZooError):
        return str(error)
    where = traceback.extract_tb(error.__traceback__)[-1]
    return (
        f"In a worker process the environment raised {type(error).__name__}: {error} "
        f"({where.filename}, line {where.lineno}). Set env.workers=0 to debug it in this process."
    )


def _die_with(parent: int) -> None:
    """An idle worker sees its pipe close. This is for one that is busy, or stuck, in a step."""
    while os.getppid() == parent:
        time.sleep(0.5)
    os._exit(1)
