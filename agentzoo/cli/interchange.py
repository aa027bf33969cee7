"""Commands that bring agents in from other tools, and send them out."""

from typing import Any

import click

import agentzoo
from agentzoo.cli.common import Report, reports, trust_option


@click.command("import")
@click.argument("source")
@click.option("--out", required=True, metavar="DIR", help="The agent folder to make.")
@click.option("--env", metavar="ID", help="The environment, if SOURCE names none or the wrong one.")
@click.option("--credit", metavar="TEXT", help="Where it came from. By default, the name of SOURCE.")
@click.option("--licence", "--license", metavar="ID", help="Such as mit. By default, what its card states.")
@trust_option
@reports
def import_agent(source: str, **options: Any) -> Report:
    """Convert another tool's agent, without running anything in it.

    SOURCE is a Stable-Baselines3 zip, an RL Zoo run folder, or a Hub repository as owner/name[@revision].
    """
    path = agentzoo.import_agent(source, **options)
    return Report({"path": path}, f"Imported into {path}. It has no score yet: `agentzoo evaluate` measures one.")


@click.command()
@click.argument("agent")
@click.option("--onnx", "file", required=True, metavar="FILE", help="The .onnx file to write.")
@reports
def export(agent: str, file: str) -> Report:
    """Write AGENT as one graph from observations to actions."""
    path = agentzoo.export_onnx(agent, file)
    return Report({"path": path}, f"Wrote {path}")


COMMANDS = [import_agent, export]
