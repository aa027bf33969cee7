"""Commands that reproduce published results."""

from typing import Any

import click

from agentzoo.cli.common import Report, reports, table


@click.command()
@click.argument("name", type=click.Choice(["overestimation"]), metavar="NAME")
@click.option("--out", required=True, metavar="DIR", help="A new or empty folder for the plots and results.json.")
@click.option("--seed", type=click.IntRange(0, 2**31), default=0, show_default=True, help="For all that is random.")
@click.option(
    "--runs", type=click.IntRange(1, 100_000), default=10_000, show_default=True, help="Of each tabular method."
)
@click.option(
    "--seeds", type=click.IntRange(0, 100), default=6, show_default=True, help="Of each deep method; 0 trains none."
)
@reports
def study(name: str, out: str, **options: Any) -> Report:
    """Reproduce a study as plots and numbers. NAME is overestimation: the figures of the Double DQN paper."""
    from agentzoo.experiments import overestimation

    results = overestimation.study(out, progress=True, **options)
    rows = [
        (fit["true_value"], fit["degree"], f"{fit['single']:+.2f}", f"{fit['double']:+.2f}")
        for fit in results["figure2"]
    ]
    errors = table([("True value", "Degree", "Single error", "Double error"), *rows])
    return Report(results, f"{errors}\nThe plots and {overestimation.RESULTS} are in {out}.")


COMMANDS = [study]
