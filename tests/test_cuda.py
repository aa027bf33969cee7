"""These skip without a GPU. `benchmarks/gpu.sh` runs them."""

import os
import subprocess
import sys

import pytest
import torch
from toys import QUIET

import agentzoo
from agentzoo.learning import replay
from agentzoo.policies import graphs
from agentzoo.registry import AlgorithmSpec, registry
from agentzoo.training.hardware import choose_hardware
from agentzoo.training.planning import make_plan
from agentzoo.training.trainer import Trainer

pytestmark = pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a CUDA device")

BREAKOUT = "BreakoutNoFrameskip-v4"
TASKS = [("ddqn", "CartPole-v1", 475), ("ddpg", "Pendulum-v1", -200)]
FALLING = {"algo.lr": {"name": "linear", "start": 2e-3, "end": 0, "steps": 1500}}
PRIORITIES = FALLING | {"algo.priority_exponent": 0.5, "algo.learning_starts": 200}
ATARI = PRIORITIES | {"env.copies": 4, "algo.buffer_size": 1000, "algo.target_every": 100}


def without_gpu(*command):
    hidden = os.environ | {"CUDA_VISIBLE_DEVICES": ""}
    subprocess.run([sys.executable, "-m", "agentzoo", *map(str, command)], env=hidden, check=True)


def train(algo, env, settings, steps=1500, **options):
    return agentzoo.train(algo=algo, env=env, steps=steps, seed=0, settings=QUIET | settings, **options)


def weights(run):
    assert run.updates > 2 * graphs.EAGER_CALLS or graphs.EAGER_CALLS > 100
    return (run.last_agent / "model.safetensors").read_bytes()


@pytest.mark.parametrize(("algo", "env", "score"), TASKS)
def test_learns_on_cuda_then_resumes_and_plays_without_it(algo, env, score):
    run = agentzoo.train(algo=algo, env=env, seed=0)
    assert torch.cuda.get_device_name() in agentzoo.load(run.agent).manifest.provenance.hardware
    assert run.mean >= score
    without_gpu("resume", run.run, "--steps", run.steps + 500)
    without_gpu("evaluate", run.run, "--episodes", 2)


def test_an_atari_run_moves_to_a_cpu_and_back():
    run = train("ddqn", BREAKOUT, ATARI, steps=1200)
    without_gpu("resume", run.run, "--steps", 1300)
    assert agentzoo.resume(run.run, steps=1600, device="cuda").updates == pytest.approx((1600 - 200) / 16, abs=1)


@pytest.mark.parametrize(
    ("algo", "env", "settings"),
    [
        ("ddqn", "Taxi-v4", PRIORITIES | {"env.action_mask": "action_mask", "network.normalise": True}),
        ("dqn-2013", "CartPole-v1", FALLING | {"algo.optimiser": "rmsprop", "algo.optimiser_epsilon": 0.01}),
        ("ddqn", BREAKOUT, ATARI | {"precision": "bfloat16"}),
        ("dqn", BREAKOUT, ATARI | {"precision": "float32"}),
        *((algo, "Pendulum-v1", PRIORITIES) for algo in ("ddpg", "td3", "sac")),
        ("td3", "Pendulum-v1", FALLING | {"exploration.name": "XI-intra(10,informed,0.1,X)"}),
        ("a2c", "Pendulum-v1", FALLING | {"algo.rollout_steps": 4}),
        ("ppo", "CartPole-v1", FALLING | {"algo.rollout_steps": 16}),
    ],
)
def test_a_graph_learns_the_same_bits_as_eager_calls(monkeypatch, algo, env, settings):
    replays, original = [], torch.cuda.CUDAGraph.replay
    monkeypatch.setattr(torch.cuda.CUDAGraph, "replay", lambda graph: replays.append(id(graph)) or original(graph))
    graphed = weights(train(algo, env, settings))
    assert len(set(replays)) >= {"a2c": 1, "ppo": 1, "td3": 3}.get(algo, 2)  # acting, and updates from replay
    replays.clear()
    monkeypatch.setattr(graphs, "EAGER_CALLS", 10**9)
    assert weights(train(algo, env, settings)) == graphed
    assert not replays


def test_a_function_that_reads_the_cpu_is_not_frozen():
    source = torch.zeros(())
    graphed = graphs.Graphed(lambda: torch.ones(1, device="cuda") * source, torch.device("cuda"))
    for number in range(3 * graphs.EAGER_CALLS):
        source.fill_(number)
        assert graphed().item() == number


def test_frames_on_the_device_teach_the_same_as_compressed_ones(monkeypatch):
    on_device = weights(train("ddqn", BREAKOUT, ATARI))
    monkeypatch.setattr(replay, "fits_on", lambda *_: False)
    assert weights(train("ddqn", BREAKOUT, ATARI)) == on_device


def test_a_resumed_run_equals_an_unbroken_one():
    settings = PRIORITIES | {"average_steps": 0}
    first = train("sac", "Pendulum-v1", settings, steps=700)
    assert weights(agentzoo.resume(first.run, steps=1500)) == weights(train("sac", "Pendulum-v1", settings))


@pytest.mark.parametrize(("algo", "env"), [*(task[:2] for task in TASKS), ("ddqn", BREAKOUT)])
@pytest.mark.filterwarnings("ignore:Synchronization debug mode")
def test_an_update_never_waits_for_the_device(algo, env):
    settings = {"name": algo, "learning_starts": 50, "priority_exponent": 0.5, "buffer_size": 1000}
    plan = make_plan({"algo": settings, "env": {"id": env, "copies": 2}})
    trainer = Trainer(plan, choose_hardware("cuda", plan), plan.environment.make_copies(2))
    while not trainer.algorithm.updates:
        trainer.advance()
    torch.cuda.set_sync_debug_mode("error")
    try:
        result = trainer.algorithm.update(trainer.algorithm.replay.sample())
        trainer.algorithm.replay.prioritise(result["error"])
    finally:
        torch.cuda.set_sync_debug_mode("default")
    assert result["loss"].isfinite()


@pytest.mark.parametrize("spec", registry().all(AlgorithmSpec), ids=lambda spec: spec.name)
def test_every_algorithm_trains_on_the_default_device(spec):
    env = "FrozenLake-v1" if "discrete" in spec.actions else "Pendulum-v1"
    assert agentzoo.train(algo=spec.name, env=env, steps=3000, settings=QUIET).updates
