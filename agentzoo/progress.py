"""Progress bars and notices, on standard error."""

import logging
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager

Show = Callable[[int, str], None]  # takes the count so far and a short note


@contextmanager
def progress_bar(title: str, total: int, enabled: bool, done: int = 0) -> Iterator[Show]:
    if not (enabled and sys.stderr.isatty()):
        yield lambda count, note: None
        return
    from rich import progress
    from rich.console import Console

    columns = (
        progress.TextColumn(title, markup=False),
        progress.BarColumn(bar_width=20),
        progress.MofNCompleteColumn(),
        progress.TimeRemainingColumn(),
        progress.TextColumn("{task.fields[note]}", markup=False),
    )
    with progress.Progress(*columns, console=Console(stderr=True), transient=True, refresh_per_second=2) as bar:
        task = bar.add_task(title, total=total, completed=done, note="")
        yield lambda count, note: bar.update(task, completed=count, note=note)


@contextmanager
def hushed(name: str, level: int = logging.WARNING) -> Iterator[None]:
    """Drop what the logger `name` says below `level`."""
    logger = logging.getLogger(name)
    before = logger.level
    logger.setLevel(max(logger.getEffectiveLevel(), level))
    try:
        yield
    finally:
        logger.setLevel(before)
