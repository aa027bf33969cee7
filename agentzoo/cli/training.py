"""Commands that train."""

import shlex
import tomllib
from typing import TYPE_CHECKING, Any

import click

import agentzoo
from agentzoo.cli.common import WHOLE, Report, reports, table, trust_option

if TYPE_CHECKING:
    from agentzoo.training import TrainResult


def bare_word(text: str) -> str | bool:
    """A value as a shell leaves it, without quotes. "False" as text would count as true in `env.kwargs`."""
    return {"True": True, "False": False}.get(text, text)


def _parse_settings(ctx: click.Context, param: click.Parameter, pairs: tuple[str, ...]) -> dict[str, Any]:
    settings = {}
    for pair in pairs:
        key, equals, text = (part.strip() for part in pair.partition("="))
        if not key or not equals:
            raise click.BadParameter(f"{pair!r} should be KEY=VALUE, such as algo.lr=1e-4.")
        try:
            settings[key] = tomllib.loads(f"value = {text}")["value"]
        except tomllib.TOMLDecodeError:
            settings[key] = bare_word(text)
    return settings


set_option = click.option(
    "--set", "settings", multiple=True, metavar="KEY=VALUE", callback=_parse_settings, help="Such as algo.lr=1e-4."
)
device_option = click.option("--device", default="auto", show_default=True, help="auto, cpu, cuda or cuda:N.")
tensorboard_option = click.option("--tensorboard", is_flag=True, help="Also log to the run's tensorboard/ folder.")
actors_option = click.option("--actors", type=WHOLE, metavar="N", help="Play in N Ray actors, which feed one learner.")
address_option = click.option(
    "--address", default="local", metavar="HOST:PORT", help="The Ray cluster for the actors.  [default: a private one]"
)


def _report(result: "TrainResult") -> Report:
    rows = [
        ("Trained", f"{result.steps:,} steps and {result.updates:,} updates in {result.seconds:,.1f} s"),
        *([("Mean return", f"{result.mean:.1f}")] if result.mean is not None else []),
        ("Best agent", str(result.agent)),
        ("Watch it", f"agentzoo enjoy {shlex.quote(str(result.run))}"),
    ]
    return Report(result, table(rows))


@click.command()
@click.argument("recipe", required=False)
@click.option("--algo", metavar="NAME", help="The algorithm; `agentzoo plugins` lists them.")
@click.option("--env", metavar="ID", help="A Gymnasium id, or module:Id.")
@click.option("--exploration", metavar="NAME", help="In place of the algorithm's usual one.")
@set_option
@click.option("--steps", type=WHOLE, help="Agent steps over all environment copies.")
@click.option("--seed", type=WHOLE, help="Without it or the recipe's, one is drawn and recorded.")
@device_option
@actors_option
@address_option
@tensorboard_option
@click.option("--init", metavar="AGENT", help="Fine-tune this agent. Its environment and algorithm are the defaults.")
@click.option("--out", metavar="DIR", help="A new or empty folder for the run.  [default: runs/NAME]")
@trust_option
@reports
def train(recipe: str | None, **options: Any) -> Report:
    """Train from RECIPE, a TOML file or catalogue name, or from --algo and --env."""
    return _report(agentzoo.train(recipe, progress=True, **options))


@click.command()
@click.argument("run")
@click.option("--steps", type=WHOLE, metavar="TOTAL", help="A new total, to extend the run.")
@set_option
@device_option
@actors_option
@address_option
@tensorboard_option
@trust_option
@reports
def resume(run: str, **options: Any) -> Report:
    """Go on with the run in the folder RUN from its checkpoint."""
    return _report(agentzoo.resume(run, progress=True, **options))


COMMANDS = [train, resume]
