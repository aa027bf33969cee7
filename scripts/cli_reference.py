"""Write docs/cli.md from the commands' own help."""

from collections.abc import Iterator
from pathlib import Path

import click

from agentzoo.cli import main

PAGE = Path(__file__).parents[1] / "docs" / "cli.md"
INTRODUCTION = """# Command reference

`scripts/cli_reference.py` writes this page from `--help`.

`AGENT` is an agent or run folder, a catalogue name, or a Hub repository (`OWNER/NAME[@REVISION]`), tried in that
order. What starts with `./`, `../` or `/` is always a path. With `--json`, standard output holds one JSON value and
nothing else. A mistake exits non-zero with a short message.

| Variable | Effect |
|---|---|
| `AGENTZOO_HOME` | Where pulled agents and remembered consent are kept |
| `AGENTZOO_DEBUG=1` | Show the traceback behind an error |
| `OMP_NUM_THREADS` | torch's threads, unless a recipe sets `threads` |
"""


def sections(group: click.Group, parent: click.Context) -> Iterator[str]:
    for name, command in group.commands.items():
        context = click.Context(command, info_name=name, parent=parent, terminal_width=110)
        yield f"## {context.command_path.removeprefix('agentzoo ')}\n\n```text\n{command.get_help(context)}\n```\n"
        if isinstance(command, click.Group):
            yield from sections(command, context)


def render() -> str:
    return "\n".join(
        [INTRODUCTION, *sections(main, click.Context(main, info_name="agentzoo", **main.context_settings))]
    )


if __name__ == "__main__":
    PAGE.write_text(render(), encoding="utf-8")
