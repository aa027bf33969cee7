"""Train each algorithm with its default settings on several seeds, and print a Markdown table of the scores."""

import contextlib
import statistics
import sys
import tempfile
from pathlib import Path

import click
import psutil

import agentzoo
from agentzoo.experiments import evaluate_exactly

EXACT = "FrozenLake-v1"  # scored from its transition table, not from episodes
BARS = [
    *((algo, EXACT, 0.7) for algo in ("q-learning", "double-q", "sarsa", "expected-sarsa")),
    ("dqn-2013", "CartPole-v1", 195),
    *((algo, "CartPole-v1", 475) for algo in ("dqn", "ddqn", "reinforce", "actor-critic", "a2c", "a3c", "ppo")),
    ("ppo", "Pendulum-v1", -250),
    *((algo, "Pendulum-v1", -200) for algo in ("ddpg", "td3", "sac")),
]
SHARE_NEEDED = 0.8  # of the seeds


def cpu_seconds():
    return sum(psutil.Process().cpu_times()[:4])  # those of finished workers included


def row(algo, env, bar, seeds, folder):
    """The table's cells, and whether enough seeds reached the bar."""
    scores, seconds = [], []
    for seed in seeds:
        began = cpu_seconds()
        run = agentzoo.train(algo=algo, env=env, seed=seed, device="cpu", out=Path(folder, f"{algo}-{env}-{seed}"))
        seconds.append(cpu_seconds() - began)
        scores.append(evaluate_exactly(run.agent) if env == EXACT else run.mean)
    reached = sum(score >= bar for score in scores)
    listed = ", ".join(f"{score:.{3 if env == EXACT else 0}f}" for score in scores)
    cells = [f"`{algo}`", env, bar, f"{reached} of {len(seeds)}", listed, f"{run.steps:,}"]
    return [*cells, f"{statistics.median(seconds):.0f}"], reached >= SHARE_NEEDED * len(seeds)


@click.command(help=f"{__doc__} It fails if fewer than four seeds in five reach a bar.")
@click.option("--algo", "algos", multiple=True, type=click.Choice(sorted({algo for algo, _, _ in BARS})))
@click.option("--env", "envs", multiple=True, type=click.Choice(sorted({env for _, env, _ in BARS})))
@click.option("--seeds", type=click.IntRange(1), default=5, show_default=True, help="How many.")
@click.option("--first-seed", type=click.IntRange(0), default=0, show_default=True)
@click.option("--keep", metavar="DIR", help="Leave the runs here.")
def main(algos, envs, seeds, first_seed, keep):
    click.echo("| Algorithm | Environment | Bar | Reached | Scores | Steps | CPU seconds a run |\n" + "|---" * 7 + "|")
    passed = []
    with contextlib.nullcontext(keep) if keep else tempfile.TemporaryDirectory() as folder:
        for algo, env, bar in BARS:
            if algo in (algos or [algo]) and env in (envs or [env]):
                cells, enough = row(algo, env, bar, range(first_seed, first_seed + seeds), folder)
                click.echo(f"| {' | '.join(map(str, cells))} |")
                passed.append(enough)
    sys.exit(not all(passed))


if __name__ == "__main__":
    main()
