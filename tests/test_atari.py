"""The native Atari environment against Gymnasium's own wrappers, and its protocols."""

import json
import tomllib
from pathlib import Path

import ale_py
import gymnasium as gym
import numpy as np
import pytest
import safetensors.torch
import torch
from gymnasium.wrappers import AtariPreprocessing, FrameStackObservation
from toys import QUIET

import agentzoo
from agentzoo.environments import open_environment
from agentzoo.errors import AgentZooError
from agentzoo.policies import Policy
from agentzoo.registry import EnvConfig, Part
from agentzoo.training.checkpoints import read_checkpoint
from agentzoo.training.collector import Collector
from agentzoo.training.planning import make_plan
from agentzoo.zoo import PolicyConfig
from agentzoo.zoo.files import write_folder
from agentzoo.zoo.folder import agent_files

gym.register_envs(ale_py)

BREAKOUT = "BreakoutNoFrameskip-v4"
SMALL = QUIET | {"env.copies": 2, "algo.learning_starts": 100, "algo.batch_size": 4, "algo.buffer_size": 1000}


def make(env_id, **kwargs):
    return open_environment(EnvConfig(id=env_id, kwargs=kwargs)).make()


def gymnasiums(env_id=BREAKOUT, noop_max=30):
    return FrameStackObservation(AtariPreprocessing(gym.make(env_id), noop_max=noop_max), 4)


@pytest.mark.parametrize(
    ("ours", "theirs"), [(BREAKOUT, BREAKOUT), ("ALE/SpaceInvaders-v5", "SpaceInvadersNoFrameskip-v4")]
)
def test_frames_and_raw_rewards_equal_gymnasiums_four_frames_a_step(ours, theirs):
    native, reference = make(ours, noop_max=0, repeat_action_probability=0), gymnasiums(theirs, noop_max=0)
    assert native.observation_space == reference.observation_space
    assert np.array_equal(native.reset(seed=0)[0], reference.reset(seed=0)[0])
    total = 0
    for action in np.random.default_rng(0).integers(4, size=300):
        found, expected = native.step(action), reference.step(action)
        assert found[1:4] == expected[1:4] and found[4]["lives"] == expected[4]["lives"]
        total += found[1]
        if found[2]:
            break
        assert np.array_equal(found[0], expected[0])
    assert total > 0


@pytest.mark.parametrize("action", [-1, 4])
def test_an_action_out_of_range_is_refused_not_hung_on(action):
    env = make(BREAKOUT)
    env.reset(seed=0)
    with pytest.raises(AgentZooError, match="outside Discrete"):
        env.step(action)


@pytest.fixture
def idler(tmp_path):
    """The Breakout agent, made never to press FIRE."""
    agent = agentzoo.load("ddqn-breakout")
    weights = {name: torch.zeros(tensor.shape) for name, tensor in agent.policy.state_dict().items()}
    write_folder(
        tmp_path / "idler", agent_files(agent.manifest, {"model.safetensors": safetensors.torch.save(weights)})
    )
    return tmp_path / "idler"


def test_evaluate_follows_its_protocol_and_enjoy_serves(cli, idler):
    nature = cli.json("evaluate", idler, "--episodes", 2)
    assert nature["truncated"] == [False, False] and "no FIRE pressed" in nature["conditions"]
    greedy = cli.json("evaluate", idler, "--episodes", 1, "--protocol", "greedy")
    assert (greedy["returns"], greedy["lengths"], greedy["truncated"]) == ([0], [4500], [True])
    watched = cli("enjoy", idler, "--video", "out.mp4", "--json")
    assert "serving the ball" in watched.stderr
    assert json.loads(watched.stdout)["lengths"][0] < 250


def test_the_output_states_the_id_and_stickiness(cli, idler):
    text = cli("evaluate", idler, "--episodes", 1, "--env", "ALE/Breakout-v5").stdout
    assert "ALE/Breakout-v5: sticky actions 0.25, 4 frames a step" in text


def test_games_are_the_same_alone_together_and_watched(cli):
    together = agentzoo.evaluate("ddqn-breakout", episodes=3, seed=4)
    watched = cli.json("enjoy", "ddqn-breakout", "--seed", 4, "--protocol", "nature", "--video", "out.mp4")
    assert (watched["returns"], watched["lengths"]) == (together.returns[:1], together.lengths[:1])
    assert together.env == BREAKOUT and "no sticky actions" in together.conditions


def test_the_agent_plays_well_in_gymnasiums_own_wrappers():
    agent, env, rng = agentzoo.load("ddqn-breakout"), gymnasiums(), np.random.default_rng(0)
    observation, _ = env.reset(seed=0)
    points = 0
    for _ in range(3000):
        observation, reward, over, _, _ = env.step(rng.integers(4) if rng.random() < 0.05 else agent.act(observation))
        points += reward
        if over:
            observation, _ = env.reset()
    assert points > 100  # random play earns about 20 in as many steps


def test_training_repeats_ends_lives_and_resumes(cli):
    runs = [
        agentzoo.train(algo="ddqn", env="ALE/Breakout-v5", steps=400, seed=0, settings=SMALL, device="cpu")
        for _ in "ab"
    ]
    assert len({(run.last_agent / "model.safetensors").read_bytes() for run in runs}) == 1
    assert runs[0].run.name == "ddqn-ale-breakout-v5"
    replay = read_checkpoint(runs[0].run / "checkpoint.npz")["trainer"]["algorithm"]["replay"]
    assert len(replay["frames"]) <= 410 and (replay["discount"] == 0).sum() >= 10
    resumed = cli("resume", runs[0].run, "--steps", 440, "--json")
    assert "new episodes start" in resumed.stderr and json.loads(resumed.stdout)["steps"] == 440


def test_fine_tuning_keeps_network_settings_that_the_manifest_leaves_out(idler):
    manifest = json.loads((idler / "config.json").read_text())
    del manifest["policy"]["network"]["motion_gain"]
    (idler / "config.json").write_text(json.dumps(manifest))
    tuned = agentzoo.train(init=idler, steps=2, settings=SMALL)
    assert agentzoo.load(tuned.agent).manifest.policy.network.motion_gain == 0


def test_learning_a_step_late_loses_no_step_and_repeats():
    settings = SMALL | {"env.copies": 8, "algo.learning_starts": 16, "algo.train_every": 8}
    runs = [
        agentzoo.train(algo="ddqn", env=BREAKOUT, steps=96, seed=0, settings=settings | saving, device="cpu")
        for saving in ({}, {"checkpoint.every": 30})
    ]
    assert [run.updates for run in runs] == [10, 10]
    assert len({(run.last_agent / "model.safetensors").read_bytes() for run in runs}) == 1
    assert agentzoo.resume(runs[1].run, steps=136).updates == 15


def test_act_refuses_frames_that_are_already_scaled():
    agent = agentzoo.load("ddqn-breakout")
    observation, _ = agent.make_env().reset(seed=0)
    assert agent.act(observation.astype(float)) == agent.act(observation)
    with pytest.raises(agentzoo.AgentZooError, match="0 to 255"):
        agent.act(observation / 255)


def test_reduced_precision_learns_float32_weights():
    run = agentzoo.train(algo="ddqn", env=BREAKOUT, steps=140, settings=SMALL | {"precision": "bfloat16"}, device="cpu")
    weights = safetensors.torch.load_file(run.agent / "model.safetensors")
    assert run.updates and {tensor.dtype for tensor in weights.values()} == {torch.float32}


@pytest.mark.parametrize("name", ["dqn-atari-paper", "ddqn-atari-paper", "ddqn-breakout"])
def test_catalogue_recipes_train_on_any_game(name):
    run = agentzoo.train(name, env="PongNoFrameskip-v4", steps=120, settings=SMALL)
    assert run.updates
    assert tomllib.loads(Path(run.run / "recipe.toml").read_text())["algo"]["name"] == name.split("-")[0]


@pytest.mark.parametrize("kwargs", [{}, {"max_num_frames_per_episode": 400, "repeat_action_probability": 0.25}])
def test_games_that_train_together_equal_single_ones(kwargs):
    plan = make_plan({"algo": "ddqn", "env": {"id": BREAKOUT, "copies": 2, "kwargs": kwargs}})
    policy = Policy(PolicyConfig(network=plan.recipe.network, head=Part(name="q-values")), plan.spaces)
    together, single = (
        Collector(make(2), plan.spaces, plan.recipe.env, np.random.default_rng(0), seeds_episodes=False)
        for make in (plan.environment.make_for_training, plan.environment.make_copies)
    )
    assert type(together.copies) is not type(single.copies)
    kept = [
        (together.step(row, policy), single.step(row, policy))
        for row in np.random.default_rng(0).integers(4, size=(450, 2))
    ]
    assert all(np.array_equal(ours, theirs) for pair in kept for ours, theirs in zip(*pair, strict=True))
    assert len(single.finished) >= 2 and together.finished == single.finished
