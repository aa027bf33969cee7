"""A3C's workers are real processes that learn together, and never outlive their run."""

import os
import signal
import subprocess
import sys
import time
from pathlib import Path

import psutil
import pytest
import torch
from torch import nn
from toys import QUIET, Constant, Faulty

import agentzoo
from agentzoo.errors import IncompatibleError, TrainingError
from agentzoo.learning import Optimiser, OptimiserSettings

pytestmark = pytest.mark.skipif(os.name == "nt", reason="needs POSIX signals")


def workers_of(pid=None):
    return [child for child in psutil.Process(pid).children() if "workers.serve()" in " ".join(child.cmdline())]


def wait_for(condition):
    deadline = time.monotonic() + 240
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.05)


@pytest.mark.parametrize("kind", ["adam", "rmsprop"])
def test_optimisers_that_share_their_state_step_as_one(kind):
    alone, first, second = (Optimiser(nn.Linear(1, 1), OptimiserSettings(lr=0.1, optimiser=kind)) for _ in range(3))
    shared = [tensor.clone() for tensor in alone.state]
    first.share(shared)
    second.share(shared)
    for optimiser, slope in ((first, 1), (second, -3), (first, 2)):
        for each in (optimiser, alone):
            each.minimise(slope * each.module.bias.sum())
    assert all(map(torch.equal, shared, alone.state)) and torch.equal(first.weights, alone.weights)
    assert not torch.equal(second.weights, alone.weights)


class Signed(Constant):
    """Pays for action 1, and leaves a file named after each process that steps it."""

    def step(self, action):
        if not self.steps:
            Path(f"{os.getpid()}.pid").touch()
        observation, _, *rest = super().step(action)
        return observation, float(action), *rest


def test_workers_learn_together_and_report_to_the_run():
    rows, settings = [], QUIET | {"env.copies": 4, "algo.gamma": 0.5}
    run = agentzoo.train(algo="a3c", env=Signed, steps=8000, seed=0, settings=settings, callbacks=[rows.append])
    pids = [int(path.stem) for path in Path().glob("*.pid")]
    assert len(pids) == 2 and os.getpid() not in pids and not workers_of()
    scores = [row["return"] for row in rows if row["kind"] == "episode"]
    assert len(scores) == pytest.approx(run.steps / 5, abs=8) and run.updates == pytest.approx(run.steps / 64, abs=2)
    assert sum(scores[:40]) < 160 and sum(scores[-40:]) > 190
    assert agentzoo.evaluate(run.agent, env=Signed, episodes=1).mean == 5
    assert [row for row in rows if row["kind"] == "train"][-1]["entropy"] < 0.2


def test_ctrl_c_saves_the_run_and_a_killed_run_leaves_no_worker():
    def started(*arguments):
        size = metrics.stat().st_size if metrics.exists() else 0
        command = [sys.executable, "-m", "agentzoo", *arguments]
        process = subprocess.Popen(command, stderr=subprocess.PIPE, text=True, start_new_session=True)
        wait_for(lambda: process.poll() is not None or (metrics.exists() and metrics.stat().st_size > size))
        return process, *workers_of(process.pid)

    metrics = Path("run/metrics.jsonl")
    options = ("--algo", "a3c", "--env", "CartPole-v1", "--set", "algo.workers=1", "--steps", "1e8", "--out", "run")
    process, worker = started("train", *options)
    worker.send_signal(signal.SIGINT)
    os.killpg(process.pid, signal.SIGINT)
    errors = process.communicate()[1]
    assert process.returncode == 130 and "Saved at step" in errors and "Traceback" not in errors
    assert not worker.is_running()

    process, worker = started("resume", "run")
    process.kill()
    wait_for(lambda: not worker.is_running() or worker.status() == psutil.STATUS_ZOMBIE)
    assert "Resuming" in process.communicate()[1]


def test_a_fault_in_a_worker_stops_the_run_and_is_named():
    with pytest.raises(TrainingError, match="the simulator caught fire"):
        agentzoo.train(algo="a3c", env=lambda: Faulty("raises"), settings=QUIET | {"algo.workers": 1})
    assert not workers_of()


def test_statistics_that_workers_could_not_share_are_refused():
    with pytest.raises(IncompatibleError, match=r"network\.normalise"):
        agentzoo.train(algo="a3c", env="CartPole-v1", settings={"network.normalise": True})
