"""Kill a run again and again, at random moments and during saves, and check that nothing is lost."""

import json
import os
import random
import signal
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from typing import NamedTuple

import click
import psutil

import agentzoo

CLOCKS = ("seconds", "steps_per_second", "took")
STEPS_PER_STOP = 1500


class Tally(NamedTuple):
    stops: int
    during_saves: int


def fingerprint(run):
    """All of a run that does not depend on the clock."""
    rows = map(json.loads, (run / "metrics.jsonl").read_text().splitlines())
    weights = {path.relative_to(run): path.read_bytes() for path in run.glob("*/*.safetensors")}
    return weights, [{key: value for key, value in row.items() if key not in CLOCKS} for row in rows]


def wait_until(condition, what, seconds=120):
    deadline = time.monotonic() + seconds
    while not condition():
        assert time.monotonic() < deadline, f"timed out waiting for {what}"
        time.sleep(0.0002)


def is_gone(process):
    try:
        return process.status() == psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return True


def stop_once(command, run, ending, rng):
    """Start the command, end it somewhere in its training, and say whether that was during a write."""
    metrics = run / "metrics.jsonl"
    size = metrics.stat().st_size if metrics.exists() else 0
    process = subprocess.Popen(command, stderr=subprocess.PIPE, text=True, start_new_session=True)

    def running():
        assert process.poll() is None, process.stderr.read()
        return True

    # The log outgrows its earlier length only once training has passed the last stop.
    size += rng.randrange(1, 4000)
    wait_until(lambda: running() and metrics.exists() and metrics.stat().st_size > size, "training")
    workers = psutil.Process(process.pid).children(recursive=True)
    if rng.random() < 0.5:
        wait_until(lambda: running() and any(run.glob(".partial-*")), "a save")
    # A terminal sends Ctrl-C to the whole group. The others reach the parent alone.
    (os.killpg if ending == signal.SIGINT else os.kill)(process.pid, ending)
    _, said = process.communicate(timeout=60)
    if ending != signal.SIGKILL:
        assert process.returncode == 128 + ending and "agentzoo resume" in said and "Traceback" not in said, said
    wait_until(lambda: all(map(is_gone, workers)), "the workers to end", seconds=20)
    return any(run.glob(".partial-*"))


def survive(folder, endings, seed, workers):
    steps, rng, run = 2000 + STEPS_PER_STOP * len(endings), random.Random(seed), folder / "stopped"
    recipe = folder / "kills.toml"
    recipe.write_text(
        f'steps = {steps}\nseed = {seed}\nalgo = "ddqn"\ncheckpoint.every = 100\n'
        f'env = {{ id = "CartPole-v1", workers = {workers} }}\n'
        "evaluation = { every = 500, episodes = 1, final_episodes = 1 }\n"
    )
    start = [sys.executable, "-m", "agentzoo", "train", recipe, "--out", run, "--device", "cpu"]
    resume = [sys.executable, "-m", "agentzoo", "resume", run]
    during_saves = [stop_once(resume if stop else start, run, ending, rng) for stop, ending in enumerate(endings)]
    agentzoo.resume(run)
    whole = agentzoo.train(recipe, out=folder / "whole", device="cpu", settings={"env.workers": 0})
    assert fingerprint(run) == fingerprint(whole.run), "the stopped run differs from one that was never stopped"
    return Tally(len(during_saves), sum(during_saves))


@click.command(help=__doc__)
@click.option("--kills", default=100, show_default=True)
@click.option("--workers", default=1, show_default=True, help="Processes that step the environments.")
def main(kills, workers):
    tallies = []
    for seed, first in enumerate(range(0, kills, 10)):
        with tempfile.TemporaryDirectory() as folder:
            tallies.append(survive(Path(folder), [signal.SIGKILL] * min(10, kills - first), seed, workers))
    stops, during_saves = map(sum, zip(*tallies, strict=True))
    click.echo(f"{stops} kills, {during_saves} of them during a write: every run ended with the same weights and log.")


if __name__ == "__main__":
    main()
