"""Commands about plugins."""

import click

from agentzoo.cli.common import Report, reports, table


@click.command()
@reports
def plugins() -> Report:
    """List the installed plugins, and any that failed to load."""
    from agentzoo.registry import registry

    listings = sorted(registry().listings, key=lambda row: (row.error is not None, row.kind))
    rows = [
        (row.kind, row.name, row.distribution, f"FAILED: {row.error}" if row.error else row.summary) for row in listings
    ]
    return Report(listings, table([("KIND", "NAME", "PACKAGE", "SUMMARY"), *rows]))


COMMANDS = [plugins]
