"""Agents and runs of every released format keep opening. Never regenerate what `tests/samples` holds."""

import shutil
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import cli_reference
import pytest

import agentzoo
from agentzoo.zoo.folder import read_files

SAMPLES = Path(__file__).parent / "samples"


@pytest.mark.parametrize("folder", sorted(SAMPLES.glob("*/agent-*")), ids=lambda path: path.name)
def test_a_stored_agent_earns_its_score(folder):
    (stored,) = agentzoo.load(folder).manifest.results
    result = agentzoo.evaluate(folder, episodes=stored.episodes, seed=stored.seed)
    assert result.mean == pytest.approx(stored.mean, rel=0.02)


@pytest.mark.parametrize("folder", sorted(SAMPLES.glob("*/run-*")), ids=lambda path: path.name)
def test_a_stored_run_goes_on_from_its_checkpoint(folder):
    run = shutil.copytree(folder, Path("run"))
    before, log = agentzoo.resume(run), (run / "metrics.jsonl").read_text()
    after = agentzoo.resume(run, steps=before.steps + 40)
    assert after.steps == before.steps + 40 and 0 < after.updates - before.updates <= 40
    assert (run / "metrics.jsonl").read_text().startswith(log)


@pytest.mark.parametrize(("command", "name"), [("evaluate", "best/config.json"), ("resume", "run.json")])
def test_a_newer_format_is_refused_by_its_number(cli, cartpole_run, command, name):
    path = shutil.copytree(cartpole_run.run, Path("run")) / name
    path.write_text(path.read_text().replace('"format_version": 1', '"format_version": 7'))
    assert "format version 7" in cli.refuses(command, "run")


def test_an_agent_saved_on_windows_is_the_same_agent(cli, cartpole_run):
    folder = shutil.copytree(cartpole_run.agent, Path("my agent é"))
    text = (folder / "config.json").read_text().replace('"max_steps": 100000', '"max_steps": 1e5')
    (folder / "config.json").write_text(text, encoding="utf-8-sig", newline="\r\n")
    assert cli.json("info", folder) == cli.json("info", cartpole_run.agent)


def test_concurrent_pulls_all_succeed():
    with ThreadPoolExecutor(4) as pool:
        (pulled,) = set(pool.map(agentzoo.pull, ["ddqn-breakout"] * 8))
    assert read_files(pulled.path) == read_files(agentzoo.load("ddqn-breakout").path)


def test_the_command_reference_is_current():
    assert cli_reference.PAGE.read_text(encoding="utf-8") == cli_reference.render(), "run scripts/cli_reference.py"
