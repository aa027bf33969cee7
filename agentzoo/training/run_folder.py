"""The folder in which a run keeps its recipe, metrics, checkpoint and agents."""

import itertools
import json
import shlex
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Literal

from agentzoo.errors import AgentZooError
from agentzoo.registry import Count, Recipe, Settings, Size, validate
from agentzoo.registry.recipes import Precision
from agentzoo.zoo.files import LOCK, slug, write_file
from agentzoo.zoo.manifest import RECIPE, Change, Effort, Origin, read_versioned
from agentzoo.zoo.store import BEST, LAST, RUN_FILE

RUN_FORMAT_VERSION = 1


@dataclass(frozen=True)
class TrainResult:
    run: Path
    agent: Path  # the best at a periodic check, or the last if there were none
    last_agent: Path
    steps: int
    updates: int
    seconds: float
    seed: int
    mean: float | None  # the best agent's score on its card


class Hardware(Settings):
    """Recorded with a run, because each of these changes its arithmetic."""

    device: str
    threads: Size
    precision: Precision


class Outcome(Settings):
    steps: Count
    updates: Count
    seconds: float
    mean: float | None


class RunRecord(Settings):
    """`run.json`."""

    format_version: Literal[1] = 1
    name: str
    hardware: Hardware
    started_from: str = ""  # the agent that is being fine-tuned
    earlier: Effort | None = None  # the training behind it
    licence: str = ""  # its licence
    origin: Origin | None = None  # and its credit, if another tool trained that
    changes: list[Change] = []
    outcome: Outcome | None = None  # set once the run has finished


class RunFolder:
    def __init__(self, path: Path) -> None:
        self.path = path.expanduser().absolute()
        self.recipe = self.path / RECIPE
        self.metrics = self.path / "metrics.jsonl"
        self.checkpoint = self.path / "checkpoint.npz"
        self.best, self.last = self.path / BEST, self.path / LAST
        self.resume_command = f"agentzoo resume {shlex.quote(str(path))}"

    @classmethod
    def claim_new(cls, name: str) -> "RunFolder":
        """The first free one of `runs/NAME`, `runs/NAME-2`, and so on."""
        for number in itertools.count(1):
            path = Path("runs", slug(name) + f"-{number}" * (number > 1))
            try:
                path.mkdir(parents=True)
                break
            except FileExistsError:
                continue
        return cls(path)

    def require_empty(self) -> None:
        if (self.path / RUN_FILE).exists():
            raise AgentZooError(f"{self.path} already holds a run. Choose another --out, or: {self.resume_command}")
        if self.path.exists() and not self.path.is_dir():
            raise AgentZooError(f"{self.path} is a file. Give --out a new or empty folder.")
        if self.path.exists() and any(path.name != LOCK for path in self.path.iterdir()):
            raise AgentZooError(f"{self.path} is not empty. Give --out a new or empty folder.")

    def read_record(self) -> RunRecord:
        path = self.path / RUN_FILE
        if not path.exists() and (self.path.parent / RUN_FILE).exists():
            raise AgentZooError(f"{self.path} lies inside a run. Use: {RunFolder(self.path.parent).resume_command}")
        if not path.exists():
            raise AgentZooError(f"{self.path} is not a run: it holds no {RUN_FILE}. Give a folder that `train` made.")
        return validate(RunRecord, read_versioned(path, RUN_FORMAT_VERSION), source=path)

    def write(self, record: RunRecord, recipe: Recipe) -> None:
        write_file(self.recipe, recipe.to_toml())
        write_file(self.path / RUN_FILE, record.model_dump_json(indent=2) + "\n")

    def result(self, outcome: Outcome, recipe: Recipe) -> TrainResult:
        return TrainResult(self.path, self.best, self.last, seed=recipe.seed, **outcome.model_dump())


@contextmanager
def logged_rows(metrics: Path) -> Iterator[Iterator[dict[str, Any]]]:
    """The rows of a metrics file. Within the block, one that lacks a key or holds a wrong type counts as damage."""

    def rows() -> Iterator[dict[str, Any]]:
        while lines := file.readlines(1 << 16):  # many to a call are parsed three times as fast
            whole = lines if lines[-1].endswith(b"\n") else lines[:-1]  # the last may be under way
            yield from json.loads(b"[" + b",".join(whole) + b"]")

    with metrics.open("rb") as file:
        try:
            yield rows()
        except (ValueError, LookupError, TypeError, OverflowError, RecursionError) as error:
            raise AgentZooError(f"{metrics} is damaged ({error!r:.100}). Restore it, or leave that run out.") from None
