"""What all commands share: options, output, and errors without a traceback."""

import contextlib
import dataclasses
import functools
import json
import logging
import os
import re
import sys
from collections.abc import Callable, Iterable, Sequence
from pathlib import Path
from typing import Any

import click

from agentzoo.errors import AgentZooError


def printable(text: str) -> str:
    """A stranger's text must not steer the terminal."""
    return re.sub(r"[\x00-\x08\x0b-\x1f\x7f-\x9f]", "?", text)


class _Notices(logging.Handler):
    def emit(self, record: logging.LogRecord) -> None:
        print(printable(record.getMessage()), file=sys.stderr)  # looked up each time: a progress bar replaces it


class Group(click.Group):
    def invoke(self, ctx: click.Context) -> Any:
        logger, handler = logging.getLogger("agentzoo"), _Notices()
        logger.addHandler(handler)
        logger.setLevel(logging.INFO)
        try:
            return super().invoke(ctx)
        except (AgentZooError, OSError) as error:
            if os.environ.get("AGENTZOO_DEBUG") or isinstance(error, BrokenPipeError):
                raise
            named = isinstance(error, OSError) and error.filename
            message = f"{error.strerror}: {error.filename}" if named else str(error)  # type: ignore[union-attr]
            raise click.ClickException(printable(message)) from None
        except KeyboardInterrupt as interruption:
            click.echo(str(interruption) or "Stopped.", err=True)
            ctx.exit(getattr(interruption, "exit_status", 130))
        finally:
            logger.removeHandler(handler)


class WholeNumber(click.ParamType):
    name = "integer"

    def convert(self, value: Any, param: click.Parameter | None, ctx: click.Context | None) -> int:
        with contextlib.suppress(ValueError):
            return int(value)
        with contextlib.suppress(ValueError):
            if float(value).is_integer():
                return int(float(value))
        self.fail(f"{value!r} is not a whole number. Write it like 10000 or 1e4.", param, ctx)


WHOLE = WholeNumber()

trust_option = click.option(
    "--trust", multiple=True, metavar="MODULE", help="Let the folder import this module and pass it arguments."
)


@dataclasses.dataclass
class Report:
    """A command's answer, as data for `--json` and as text for people."""

    data: Any
    text: str
    exit_status: int = 0


def reports(function: Callable[..., Report]) -> Callable[..., None]:
    """Give a command `--json`, and keep whatever an environment or plugin prints out of its standard output."""

    @click.option("--json", "as_json", is_flag=True, help="Print one JSON value and nothing else.")
    @functools.wraps(function)
    def command(as_json: bool, **options: Any) -> None:
        with contextlib.redirect_stdout(sys.stderr):
            report = function(**options)
        click.echo(json.dumps(report.data, default=_as_data) if as_json else printable(report.text))
        if report.exit_status:
            sys.exit(report.exit_status)

    return command


def _as_data(value: Any) -> Any:
    return str(value) if isinstance(value, Path) else dataclasses.asdict(value)


def table(rows: Iterable[Sequence[object]]) -> str:
    """Aligned columns that are never cut or wrapped, so that a name can be copied whole."""
    cells = [[str(cell) for cell in row] for row in rows]
    widths = [max(map(len, column)) for column in zip(*cells, strict=True)]
    return "\n".join("  ".join(map(str.ljust, row, widths)).rstrip() for row in cells)


def describe_score(score: Any) -> str:
    interval = f"95% interval {score.ci95[0]:.1f} to {score.ci95[1]:.1f}, " if score.ci95 else ""
    return f"{score.mean:.1f} ({interval}standard deviation {score.std:.1f}, {score.episodes} episodes)"
