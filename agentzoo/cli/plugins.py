"""Commands about plugins."""

import shlex
from typing import Any

import click

from agentzoo.cli.common import Report, reports, table
from agentzoo.cli.training import set_option


@click.group(invoke_without_command=True)
@click.option("--json", "as_json", is_flag=True, help="Print the list as one JSON value and nothing else.")
@click.pass_context
def plugins(ctx: click.Context, as_json: bool) -> None:
    """List the installed plugins, and any that failed to load; or start or check one."""
    if ctx.invoked_subcommand is None:
        _list(as_json=as_json)
    elif as_json:
        raise click.UsageError(f"Put --json after {ctx.invoked_subcommand}.")


@reports
def _list() -> Report:
    from agentzoo.registry.discovery import BUILT_IN, registry

    listings = registry().listings
    if any(row.distribution != BUILT_IN for row in listings):  # slow, since it imports their code
        from agentzoo.environments.survey import survey

        listings = survey()
    listings = sorted(listings, key=lambda row: (row.error is not None, row.kind))
    rows = [
        (row.kind, row.name, row.distribution, f"FAILED: {row.error}" if row.error else row.summary) for row in listings
    ]
    return Report(listings, table([("KIND", "NAME", "PACKAGE", "SUMMARY"), *rows]))


@plugins.command()
@click.argument("name")
@click.option("--kind", required=True, type=click.Choice(["algorithm", "exploration", "environment"]))
@click.option("--out", required=True, metavar="DIR", help="A new or empty folder for the package.")
@reports
def new(name: str, kind: str, out: str) -> Report:
    """Write a small, working package that registers NAME."""
    from agentzoo.testing.scaffold import TRAINING, new_plugin

    folder = new_plugin(name, kind, out)
    steps = [
        ("Install it", f"pip install -e {shlex.quote(str(folder))}"),
        ("Check it", f"agentzoo plugins check {name}"),
        ("Train with it", f"agentzoo train {TRAINING[kind].format(name)}"),
    ]
    return Report({"name": name, "kind": kind, "path": folder}, table([("Wrote", folder), *steps]))


@plugins.command()
@click.argument("name")
@click.option("--kind", metavar="KIND", help="Where plugins of several kinds share the name.")
@set_option
@reports
def check(name: str, kind: str | None, settings: dict[str, Any]) -> Report:
    """Test that the plugin or environment id NAME keeps its contract. Exits non-zero on a fault."""
    from agentzoo.testing import check_plugin

    outcomes = check_plugin(name, kind=kind, settings=settings)
    statuses = [outcome.status for outcome in outcomes]
    rows = [(outcome.status.replace("failed", "FAILED"), outcome.check, outcome.detail) for outcome in outcomes]
    summary = ", ".join(f"{statuses.count(status)} {status}" for status in dict.fromkeys(statuses))
    return Report(outcomes, f"{table(rows)}\n{name}: {summary}.", int("failed" in statuses))


COMMANDS = [plugins]
