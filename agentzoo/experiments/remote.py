"""Train a sweep's runs on a Ray cluster. Their folders travel through Ray, so no file system need be shared."""

import dataclasses
import logging
import tempfile
import threading
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from types import ModuleType
from typing import Any

import cloudpickle  # type: ignore[import-untyped]

from agentzoo.errors import AgentZooError
from agentzoo.experiments.jobs import Ending, Job
from agentzoo.experiments.pools import POLL_SECONDS, Pool
from agentzoo.training.distributed.cluster import connected
from agentzoo.zoo.files import SCRATCH_PREFIX

log = logging.getLogger(__name__)

Piece = tuple[str, bytes]  # a file's name in the run, and its next bytes

PIECE_BYTES = 16_000_000  # a checkpoint can be larger than Ray's whole object store
ATTEMPTS = 3  # at a run whose process or node is lost


def _pieces(folder: Path) -> Iterator[Piece]:
    for path in sorted(folder.rglob("[!.]*")):
        if path.is_file():
            with path.open("rb") as file:
                while piece := file.read(PIECE_BYTES):
                    yield path.relative_to(folder).as_posix(), piece


def _assemble(pieces: Iterable[Piece], folder: Path) -> None:
    for name, piece in pieces:
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        with (folder / name).open("ab") as file:
            file.write(piece)


def _train_on_node(sent: bytes, earlier: list[Any]) -> Iterator[Ending | Piece]:
    import ray

    with tempfile.TemporaryDirectory(prefix="agentzoo-") as scratch:
        folder = Path(scratch, "run")
        _assemble(map(ray.get, earlier), folder)
        yield dataclasses.replace(cloudpickle.loads(sent), folder=folder).run()
        yield from _pieces(folder)


class ClusterPool(Pool):
    def __init__(self, ray: ModuleType, size: int, resources: dict[str, int]) -> None:
        self.ray, self.size, self._stopping = ray, size, threading.Event()
        # Ray's own retries would join the start of one attempt's files to the end of another's.
        options = {"max_retries": 0, "max_calls": 0, "_generator_backpressure_num_objects": 4}
        self._task = ray.remote(num_cpus=resources["CPU"], num_gpus=resources["GPU"], **options)(_train_on_node)

    def run(self, job: Job) -> Ending:
        job.remember_consent()
        for _ in range(ATTEMPTS):
            try:
                return self._attempt(job)
            except self.ray.exceptions.RayTaskError as error:
                return Ending("failed", f"A node could not run it ({error.cause!r}). Install the same packages there.")
            except self.ray.exceptions.RayError as error:
                cause = type(error).__name__
                log.warning("The cluster lost %s/%s (%s).", job.folder.parent.name, job.folder.name, cause)
        return Ending("failed", f"Its process or node was lost {ATTEMPTS} times ({cause}). It may need more memory.")

    def _attempt(self, job: Job) -> Ending:
        ray, home = self.ray, job.folder.parent
        replies = self._task.remote(cloudpickle.dumps(job), [ray.put(piece) for piece in _pieces(job.folder)])
        while not ray.wait([replies], timeout=POLL_SECONDS)[0]:
            if self._stopping.is_set():
                ray.cancel(replies)
                return Ending("interrupted", "It was interrupted.")
        ending: Ending = ray.get(next(replies))
        home.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(prefix=SCRATCH_PREFIX, dir=home) as scratch:
            _assemble(map(ray.get, replies), arrived := Path(scratch, "new"))
            if arrived.exists():
                if job.folder.exists():
                    job.folder.rename(Path(scratch, "old"))
                arrived.rename(job.folder)
        return ending

    def interrupt(self) -> None:
        self._stopping.set()

    def close(self) -> None: ...


@contextmanager
def cluster_pool(address: str, workers: int | None, threads: int, device: str) -> Iterator[Pool]:
    """By default, as many runs at once as the nodes have room for."""
    needs = {"CPU": threads, "GPU": int(device.startswith("cuda"))}
    with connected(address, workers and workers * threads) as ray:
        nodes = [node["Resources"] for node in ray.nodes() if node["Alive"]]
        room = sum(min(int(node.get(kind, 0) // count) for kind, count in needs.items() if count) for node in nodes)
        if not room:
            wanted = " and ".join(f"{count} {kind}" for kind, count in needs.items() if count)
            raise AgentZooError(f"No node at {address} has the {wanted} that a run needs. Check threads and --device.")
        yield ClusterPool(ray, workers or room, needs)
