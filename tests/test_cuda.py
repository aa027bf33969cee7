"""These skip without a GPU. `benchmarks/gpu.sh` runs them."""

import os
import subprocess
import sys

import pytest
import torch
from toys import QUIET

import agentzoo
from agentzoo.registry import AlgorithmSpec, registry
from agentzoo.training.hardware import choose_hardware
from agentzoo.training.planning import make_plan
from agentzoo.training.trainer import Trainer

pytestmark = pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a CUDA device")

TASKS = [("ddqn", "CartPole-v1", 475), ("ddpg", "Pendulum-v1", -200)]


@pytest.mark.parametrize(("algo", "env", "score"), TASKS)
def test_learns_on_cuda_then_resumes_and_plays_without_it(algo, env, score):
    run = agentzoo.train(algo=algo, env=env, seed=0)
    assert torch.cuda.get_device_name() in agentzoo.load(run.agent).manifest.provenance.hardware
    assert run.mean >= score
    for command in (["resume", run.run, "--steps", str(run.steps + 500)], ["evaluate", run.run, "--episodes", "2"]):
        hidden = os.environ | {"CUDA_VISIBLE_DEVICES": ""}
        subprocess.run([sys.executable, "-m", "agentzoo", *command], env=hidden, check=True)


@pytest.mark.parametrize(("algo", "env"), [*(task[:2] for task in TASKS), ("ddqn", "BreakoutNoFrameskip-v4")])
def test_an_update_never_waits_for_the_device(algo, env):
    plan = make_plan({"algo": {"name": algo, "learning_starts": 50}, "env": {"id": env, "copies": 2}})
    trainer = Trainer(plan, choose_hardware("cuda", plan.recipe, plan.spaces), plan.environment.make_copies(2))
    while not trainer.algorithm.updates:
        trainer.advance()
    batch = trainer.algorithm.replay.sample()
    torch.cuda.set_sync_debug_mode("error")
    try:
        result = trainer.algorithm.update(batch)
    finally:
        torch.cuda.set_sync_debug_mode("default")
    assert result["loss"].isfinite()


@pytest.mark.parametrize("spec", registry().all(AlgorithmSpec), ids=lambda spec: spec.name)
def test_every_algorithm_trains_on_the_default_device(spec):
    env = "FrozenLake-v1" if "discrete" in spec.actions else "Pendulum-v1"
    assert agentzoo.train(algo=spec.name, env=env, steps=3000, settings=QUIET).updates
