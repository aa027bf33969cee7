"""Commands that run and judge experiments of many runs."""

import itertools
import shlex
import statistics
import tomllib
from collections.abc import Callable
from typing import TYPE_CHECKING, Any

import click

import agentzoo
from agentzoo.cli.common import WHOLE, Report, reports, table, trust_option
from agentzoo.cli.playing import env_option, protocol_option, seed_option
from agentzoo.cli.training import bare_word, set_option, tensorboard_option

if TYPE_CHECKING:
    from agentzoo.experiments import Comparison


def _values(text: str) -> list[Any]:
    """Such as `1e-3,1e-4`, `[64,64],[256]` or `huber,squared`."""
    try:
        return tomllib.loads(f"values = [{text}]")["values"]
    except tomllib.TOMLDecodeError:
        if "[" in text or "{" in text:
            raise click.BadParameter(f"{text!r} should be TOML values with commas between them.") from None
    words = [word.strip() for word in text.split(",")]
    if len(words) > 1:
        return [value for word in words for value in _values(word)]
    return [bare_word(words[0])]


def _range(text: str) -> Any:
    return None if not text else text if ".." in text and "," not in text else _values(text)


def _keyed(parse: Callable[[str], Any]) -> Callable[..., dict[str, Any]]:
    def callback(ctx: click.Context, param: click.Parameter, pairs: tuple[str, ...]) -> dict[str, Any]:
        parsed = {}
        for key, _, text in (map(str.strip, pair.partition("=")) for pair in pairs):
            if not key or key in parsed:
                raise click.BadParameter(f"Write {param.metavar}, and give each key once.")
            parsed[key] = parse(text)
        return parsed

    return callback


def _names(ctx: click.Context, param: click.Parameter, given: tuple[str, ...]) -> list[str]:
    return [name.strip() for text in given for name in text.split(",")]


def _run_options(command: Callable[..., Any]) -> Callable[..., Any]:
    for option in (
        trust_option,
        tensorboard_option,
        click.option("--device", default="cpu", show_default=True, help="cpu, cuda or cuda:N."),
        click.option("--workers", type=WHOLE, help="Runs at once.  [default: one for each core]"),
        click.option("--steps", type=WHOLE, help="Agent steps in each run."),
        set_option,
        click.option("--out", required=True, metavar="DIR", help="A new folder, or an earlier one to go on with."),
    ):
        command = option(command)
    return command


def _describe(comparison: "Comparison") -> str:
    return "\n\n".join([*map(table, comparison.tables()), "\n".join(comparison.remarks())])


@click.command()
@click.argument("recipes", nargs=-1, metavar="[RECIPE]...")
@click.option("--algo", multiple=True, callback=_names, metavar="NAME,...", help="Each of these algorithms.")
@click.option("--env", multiple=True, callback=_names, metavar="ID,...", help="Each of these environments.")
@click.option(
    "--grid", multiple=True, callback=_keyed(_values), metavar="KEY=VALUE,...", help="Such as algo.lr=1e-3,1e-4."
)
@click.option("--seeds", type=WHOLE, default=10, show_default=True, help="How many, for each combination.")
@click.option("--first-seed", type=WHOLE, default=0, show_default=True, help="The others follow it.")
@click.option("--address", metavar="HOST:PORT", help="Train on this Ray cluster, not in local processes.")
@_run_options
@reports
def sweep(recipes: tuple[str, ...], seeds: int, first_seed: int, **options: Any) -> Report:
    """Train over seeds and a grid of settings. Run it again to finish only what is missing."""
    result = agentzoo.sweep(recipes, seeds=range(first_seed, first_seed + seeds), progress=True, **options)
    rows = [("Name", "Environment", "Finished", "Mean return")]
    for (name, env), same in itertools.groupby(result.runs, lambda run: (run.name, run.env)):
        runs = list(same)
        means = [run.mean for run in runs if run.mean is not None]
        finished = f"{sum(not run.error for run in runs)} of {len(runs)}"
        rows.append((name, env, finished, f"{statistics.fmean(means):.1f}" if means else ""))
    failures = [f"{run.run.relative_to(result.sweep)} failed: {run.error}" for run in result.failed]
    retry = ["The same command tries the failed runs again."] * bool(failures)
    lines = [table(rows), "", *failures, *retry, f"To judge it: agentzoo compare {shlex.quote(options['out'])}"]
    return Report(result, "\n".join(lines), exit_status=int(bool(failures)))


@click.command()
@click.argument("recipe", required=False)
@click.option("--algo", metavar="NAME", help="The algorithm; `agentzoo plugins` lists them.")
@click.option("--env", metavar="ID", help="A Gymnasium id, or module:Id.")
@click.option(
    "--search",
    multiple=True,
    callback=_keyed(_range),
    metavar="KEY[=RANGE]",
    help="Such as algo.lr=1e-4..1e-2:log or algo.n_step=1,3,5.  [default: the plugins' ranges]",
)
@click.option("--trials", type=WHOLE, default=30, show_default=True, help="In all, counting earlier ones.")
@click.option(
    "--score",
    type=click.Choice(["best", "curve"]),
    default="best",
    show_default=True,
    help="Of a trial: its best agent's return, or the mean of its learning curve.",
)
@click.option("--prune/--no-prune", default=True, show_default=True, help="Stop trials that fall behind the median.")
@click.option("--fresh-seeds", type=WHOLE, default=5, show_default=True, help="To check the winner on; 0 for none.")
@click.option("--seed", type=WHOLE, default=0, show_default=True, help="For the search and its runs.")
@_run_options
@reports
def tune(recipe: str | None, **options: Any) -> Report:
    """Search for better settings, write the best recipe, and check it on fresh seeds."""
    result = agentzoo.tune(recipe, progress=True, **options)
    states = [trial.state for trial in result.trials]
    rows = [
        ("Trials", ", ".join(f"{states.count(state)} {state}" for state in ("finished", "pruned", "failed"))),
        ("Best", f"trial {result.best.number}, which scored {result.best.score:.4g} on its one seed"),
        *((f"  {key}", str(value)) for key, value in result.best.settings.items()),
        ("Train it", f"agentzoo train {shlex.quote(str(result.recipe))}"),
    ]
    lines = [table(rows)]
    if result.fresh:
        lines += ["", "On fresh seeds:", _describe(result.fresh)]
        if any(gain.verdict == "too few seeds" for gain in result.fresh.improvements):
            lines.append("For a verdict, give the same command with --fresh-seeds 5 or more.")
        elif max(result.fresh.rows, key=lambda row: row.mean).name == "untuned":
            lines.append("The best trial has not beaten the recipe that you gave. Keep that, or add --trials.")
    return Report(result, "\n".join(lines))


@click.command()
@click.argument("sources", nargs=-1, required=True, metavar="SOURCE...")
@click.option(
    "--score",
    type=click.Choice(["best", "last", "curve"]),
    default="best",
    show_default=True,
    help="Of a run: its best agent's return, its last agent's, or the mean of its learning curve.",
)
@click.option("--baseline", metavar="NAME", help="The row that others are set against.  [default: the first]")
@click.option("--episodes", type=WHOLE, help="For each agent.  [default: what all the runs used, or else 100]")
@seed_option
@protocol_option
@env_option
@click.option("--replay", is_flag=True, help="Play even the runs that have scored themselves on these terms.")
@click.option(
    "--reference",
    "references",
    multiple=True,
    callback=_keyed(_values),
    metavar="ID=LOW,HIGH",
    help="The scores that count as 0% and 100%.  [default: random and human play, where known]",
)
@click.option("--format", "style", type=click.Choice(["table", "markdown", "csv"]), default="table", show_default=True)
@click.option("--out", multiple=True, metavar="FILE", help="Also write a .md, .csv, .json, .png, .svg or .pdf file.")
@trust_option
@reports
def compare(sources: tuple[str, ...], style: str, **options: Any) -> Report:
    """Set sweeps, runs and agents side by side, with intervals across seeds and a verdict."""
    result = agentzoo.compare(sources, progress=True, **options)
    render = {"table": _describe, "markdown": type(result).to_markdown, "csv": type(result).to_csv}[style]
    return Report(result, render(result).removesuffix("\n"))


@click.command()
@click.argument("sources", nargs=-1, required=True, metavar="SOURCE...")
@click.option("--out", default="plot.png", show_default=True, metavar="FILE", help="A .png, .svg or .pdf file.")
@click.option(
    "--y",
    multiple=True,
    callback=_names,
    default=["evaluation/mean"],
    show_default=True,
    metavar="METRIC,...",
    help="Anything logged, such as episode/return or loss.",
)
@click.option("--x", type=click.Choice(["steps", "seconds"]), default="steps", show_default=True)
@click.option(
    "--band",
    type=click.Choice(["interval", "range", "seeds"]),
    default="interval",
    show_default=True,
    help="The mean's 95% interval, the lowest to the highest seed, or a line for each.",
)
@click.option("--smooth", type=WHOLE, default=1, show_default=True, help="Points in a trailing mean.")
@click.option("--title", default="", help="Above the figure.")
@reports
def plot(sources: tuple[str, ...], **options: Any) -> Report:
    """Draw the learning curves of sweeps, runs and agents, with bands over seeds."""
    result = agentzoo.plot(sources, **options)
    return Report(result, f"Wrote {options['out']}")


COMMANDS = [sweep, tune, compare, plot]
