"""A run that is stopped, however rudely, goes on as if it had not been."""

import json
import os
import shutil
import signal
import subprocess
import sys
from pathlib import Path

import kills
import pytest
from conftest import BRIEF
from toys import QUIET, Clock

import agentzoo
from agentzoo.registry import AlgorithmSpec, ExplorationSpec, registry
from agentzoo.training.signals import Interrupted
from agentzoo.zoo.files import sole_writer


def stop_at(step, number=signal.SIGTERM):
    sent = []

    def callback(row):
        if row["step"] >= step and not sent:
            sent.append(signal.raise_signal(number))

    return callback


def stopped(step, number=signal.SIGTERM, **options):
    with pytest.raises(Interrupted, match="agentzoo resume run"):
        agentzoo.train(out="run", callbacks=[stop_at(step, number)], **options)


def every_kind_of_run():
    tabular = {"q-learning", "double-q", "sarsa", "expected-sarsa"}
    for spec in registry().all(AlgorithmSpec):
        if spec.name != "a3c":  # its workers race each other by design
            for kind in spec.actions:
                env = (
                    "FrozenLake-v1" if spec.name in tabular else "CartPole-v1" if kind == "discrete" else "Pendulum-v1"
                )
                yield spec.name, env, None, {}
    for spec in registry().all(ExplorationSpec):
        if "discrete" not in spec.load().actions:
            yield "ddpg", "Pendulum-v1", spec.name, {}
        elif spec.name != "sample":
            yield "ddqn", "CartPole-v1", spec.name, {}
    yield (
        "ddqn",
        "Taxi-v4",
        None,
        {"algo.priority_exponent": 0.5, "algo.buffer_size": 700, "env.action_mask": "action_mask"},
    )
    yield "ddqn", "LunarLander-v3", None, {"network.normalise": True, "env.kwargs.max_episode_steps": 150}


@pytest.mark.parametrize(("algo", "env", "exploration", "settings"), list(every_kind_of_run()))
def test_a_resumed_run_is_the_same_to_the_bit(algo, env, exploration, settings):
    options = {"algo": algo, "env": env, "exploration": exploration, "steps": 2400, "seed": 3, "device": "cpu"}
    whole = agentzoo.train(**options, settings=BRIEF | settings)
    stopped(1300, **options, settings=BRIEF | settings)
    assert kills.fingerprint(agentzoo.resume("run").run) == kills.fingerprint(whole.run)


def test_a_signal_during_an_evaluation_does_not_skip_it():
    options = {"algo": "ddqn", "env": "CartPole-v1", "steps": 3000, "seed": 0, "settings": BRIEF, "device": "cpu"}
    whole = agentzoo.train(**options)
    stopped(2000, signal.SIGINT, **options)
    assert '"evaluation", "step": 2000' not in Path("run/metrics.jsonl").read_text()
    assert kills.fingerprint(agentzoo.resume("run").run) == kills.fingerprint(whole.run)


def test_schedules_go_on_where_they_stopped(cli):
    epsilon = {"name": "linear", "start": 1.0, "end": 0.05, "steps": 10_000}
    settings = QUIET | {"exploration.epsilon": epsilon, "algo.train_every": 100}
    stopped(5000, algo="ddqn", env="CartPole-v1", steps=20_000, settings=settings)
    before, seen = Path("run/metrics.jsonl").read_text(), []
    assert agentzoo.resume("run", callbacks=[seen.append]).steps == 20_000
    assert next(row["epsilon"] for row in seen if row["kind"] == "train") == pytest.approx(0.525, abs=0.011)
    assert Path("run/metrics.jsonl").read_text().startswith(before)


def test_a_finished_run_can_be_moved_and_extended(cli, cartpole_run):
    run = shutil.copytree(cartpole_run.run, "my runs é")
    assert "has finished" in cli("resume", run).stderr
    assert "already at step 2,000" in cli.refuses("resume", run, "--steps", 1000)
    result = cli.json("resume", run, "--steps", "2.5e3")
    assert result["steps"] == 2500 and result["updates"] > cartpole_run.updates


def test_a_changed_setting_takes_effect_or_is_refused(cli, cartpole_run):
    run = shutil.copytree(cartpole_run.run, Path("run"))
    for setting in ("algo.gamma=0.5", "network.hidden=[8]", "seed=1", "env.copies=2", "algo.name=dqn"):
        assert "cannot change" in cli.refuses("resume", run, "--steps", 2200, "--set", setting)
    assert "Did you mean algo.lr?" in cli.refuses("resume", run, "--set", "algo.lrr=1")
    cli("resume", run, "--steps", 2200, "--set", "algo.lr=0", "--set", "algo.batch_size=7")
    before, after = (
        agentzoo.training.checkpoints.read_checkpoint(folder / "checkpoint.npz")["trainer"]["algorithm"]
        for folder in (cartpole_run.run, run)
    )
    assert after["updates"] > before["updates"]
    assert all(
        (after["policy"][name] == weights).all() for name, weights in before["policy"].items() if "model" in name
    )
    assert "algo.lr" in [change.key for change in agentzoo.load(run).manifest.provenance.changes]


def test_an_environment_that_cannot_be_replayed_starts_new_episodes(caplog):
    class Unrepeatable(Clock):
        def observe(self):
            return super().observe() + int.from_bytes(os.urandom(2)) / 2**16

    stopped(100, algo="ddqn", env=Unrepeatable, steps=300, settings=QUIET | {"env.copies": 7})
    assert agentzoo.resume("run", env=Unrepeatable).steps == 301
    assert "new episodes start" in caplog.text


def test_a_run_from_a_gpu_resumes_on_a_cpu(cli, cartpole_run, monkeypatch):
    monkeypatch.setattr("torch.cuda.is_available", lambda: False)
    record = shutil.copytree(cartpole_run.run, Path("run")) / "run.json"
    record.write_text(record.read_text().replace('"cpu"', '"cuda"'))
    cli("resume", "run", "--steps", 2100)
    assert json.loads(record.read_text())["hardware"]["device"] == "cpu"


def test_a_second_process_is_refused(cartpole_run):
    with sole_writer(shutil.copytree(cartpole_run.run, Path("run"))):
        other = subprocess.run([sys.executable, "-m", "agentzoo", "resume", "run"], capture_output=True, text=True)
    assert other.returncode == 1 and "Another process" in other.stderr


@pytest.mark.parametrize("name", ["checkpoint.npz", "run.json", "recipe.toml"])
@pytest.mark.parametrize(
    "damage", [lambda _: b"", lambda data: data[: len(data) // 2 + 3], lambda _: b"\x89PNG\xff" * 99]
)
def test_a_damaged_run_is_named_and_left_as_it_is(cli, cartpole_run, name, damage):
    path = shutil.copytree(cartpole_run.run, Path("run")) / name
    path.write_bytes(damage(path.read_bytes()))
    before = {file: file.read_bytes() for file in Path("run").rglob("*") if file.is_file()}
    assert name in cli.refuses("resume", "run", "--steps", 3000)
    assert {file: file.read_bytes() for file in before} == before


@pytest.mark.skipif(os.name == "nt", reason="needs POSIX signals")
def test_real_kills_and_signals(tmp_path):
    endings = [signal.SIGKILL, signal.SIGINT, signal.SIGKILL, signal.SIGTERM, signal.SIGKILL]
    assert kills.survive(tmp_path, endings, seed=0, workers=1).stops == len(endings)
