"""Hand a run's metrics to TensorBoard, or to any tracker that takes named numbers and a step."""

import importlib.util
import statistics
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

from agentzoo.errors import require_extra
from agentzoo.training.run_folder import logged_rows

TENSORBOARD = "tensorboard"  # a run that has this folder keeps it up to date


class Tracker:
    """A callback that calls `log(numbers, step)`, as in `Tracker(wandb.log)` or `Tracker(mlflow.log_metrics)`.

    The numbers have names such as `train/loss`. Episodes can end by the thousand each second, so those since the last
    call are averaged.
    """

    def __init__(self, log: Callable[[dict[str, float], int], object]) -> None:
        self._log = log
        self._episodes: list[dict[str, float]] = []

    def __call__(self, row: dict[str, Any]) -> None:
        numbers = {
            f"{row['kind']}/{name}": value
            for name, value in row.items()
            if name not in ("step", "seconds") and isinstance(value, int | float)
        }
        if not numbers:
            return
        if row["kind"] == "episode":
            self._episodes.append(numbers)
            return
        for name in self._episodes[0] if self._episodes else ():
            numbers[name] = statistics.fmean(episode[name] for episode in self._episodes)
        self._episodes.clear()
        self._log(numbers, row["step"])


def has_tensorboard() -> bool:
    return importlib.util.find_spec("tensorboard") is not None


def require_tensorboard() -> None:
    require_extra("Logging to TensorBoard", "tensorboard", "tensorboard")


class TensorBoard(Tracker):
    """Writes `folder` afresh from the rows in `metrics`, so that a resumed run shows each step once."""

    def __init__(self, folder: Path, metrics: Path) -> None:
        from tensorboard.summary import Writer  # type: ignore[import-untyped]

        super().__init__(self._write)
        for earlier in folder.glob("events.out.tfevents.*"):
            earlier.unlink()
        self._writer, self._began = Writer(str(folder)), time.time()
        with logged_rows(metrics) as rows:
            for row in rows:
                self(row)

    def __call__(self, row: dict[str, Any]) -> None:
        self._time = self._began + row["seconds"]  # the run's own clock, which leaves out any pause
        super().__call__(row)

    def _write(self, numbers: dict[str, float], step: int) -> None:
        for name, number in numbers.items():
            self._writer.add_scalar(name, number, step, wall_time=self._time)
        self._writer.flush()

    def close(self) -> None:
        self._writer.close()
