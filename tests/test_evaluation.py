"""Scores, and the agent as a Python object."""

import json
import shutil
from pathlib import Path

import gymnasium as gym
import numpy as np
import pytest
import scipy.stats
from toys import QUIET, Constant, ShortOrLong

import agentzoo
from agentzoo.errors import IncompatibleError


def by_hand(agent, env, seed):
    observation, _ = env.reset(seed=seed)
    agent.reset()
    rewards, over = [], False
    while not over:
        action = agent.act(observation)
        assert env.action_space.contains(action)
        observation, reward, terminated, truncated, _ = env.step(action)
        rewards.append(reward)
        over = terminated or truncated
    return sum(rewards)


@pytest.mark.parametrize("run", ["cartpole_run", "pendulum_run"])
def test_returns_are_those_of_a_plain_loop(cli, request, run):
    folder = request.getfixturevalue(run).run
    result, agent = cli.json("evaluate", folder, "--episodes", 4, "--seed", 1), agentzoo.load(folder)
    returns = [by_hand(agent, gym.make(result["env"]), seed) for seed in result["seeds"]]
    assert result["returns"] == pytest.approx(returns, rel=1e-3)
    assert (result["mean"], result["std"]) == pytest.approx((np.mean(result["returns"]), np.std(result["returns"])))
    assert result["ci95"] == pytest.approx(scipy.stats.ttest_1samp(result["returns"], 0).confidence_interval())
    assert result["truncated"] == [length in (200, 500) for length in result["lengths"]]


def test_the_episodes_do_not_depend_on_how_many_run_at_once(pendulum_run):
    run = agentzoo.train(algo="ddqn", env=ShortOrLong, steps=10, settings=QUIET)
    one, four = (agentzoo.evaluate(run.agent, env=ShortOrLong, episodes=6, copies=copies) for copies in (1, 4))
    assert one == four and set(one.lengths) == {10, 1000}
    few, many = (agentzoo.evaluate(pendulum_run.agent, episodes=35, copies=copies) for copies in (3, 35))
    assert few.returns == many.returns


def test_neighbouring_seeds_share_no_episodes(cartpole_run):
    first, second = (agentzoo.evaluate(cartpole_run.agent, episodes=10, seed=seed).seeds for seed in (0, 1))
    assert not set(first) & set(second)


def test_enjoy_plays_the_episodes_that_evaluate_scores(cli, pendulum_run):
    options = pendulum_run.agent, "--episodes", 1, "--seed", 5, "--protocol", "greedy"
    watched, scored = cli("enjoy", *options, "--video", "out.mp4", "--json"), cli("evaluate", *options)
    assert json.loads(watched.stdout)["returns"] == cli.json("evaluate", *options)["returns"]
    assert "greedy actions" in watched.stderr and "greedy actions" in scored.stdout


def test_an_endless_episode_is_cut(cartpole_run):
    class Endless(Constant):
        def step(self, action):
            return self.observe(), 1.0, False, False, {}

    path = agentzoo.train(algo="ddqn", env=Endless, steps=10, settings=QUIET).agent / "config.json"
    path.write_text(path.read_text().replace('"max_steps": 100000', '"max_steps": 30'))
    result = agentzoo.evaluate(path.parent, env=Endless, episodes=1)
    assert (result.lengths, result.truncated, result.ci95) == ([30], [True], None)


@pytest.mark.parametrize("algo", ["ddqn", "ddpg"])
def test_the_earned_value_is_the_discounted_return(algo):
    def factory():
        return Constant(continuous=algo == "ddpg", terminates=True)

    settings = {"algo.gamma": 0.5, "algo.learning_starts": 0, "algo.n_step": 5, "algo.lr": 0.01, "average_steps": 0}
    run = agentzoo.train(algo=algo, env=factory, steps=2000, seed=0, settings=QUIET | settings)
    value = agentzoo.evaluate(run.agent, env=factory, episodes=2).value
    assert value.earned == pytest.approx(np.mean([1.9375, 1.875, 1.75, 1.5, 1]))
    assert value.predicted == pytest.approx(value.earned, abs=0.2)


def test_playing_builds_no_replay_and_needs_no_algorithm(cartpole_run, monkeypatch):
    manifest = shutil.copytree(cartpole_run.agent, Path("agent")) / "config.json"
    manifest.write_text(manifest.read_text().replace('"algorithm": "ddqn"', '"algorithm": "not-installed"'))
    monkeypatch.delattr("agentzoo.learning.Replay.__init__")
    assert agentzoo.evaluate("agent", episodes=5).mean == cartpole_run.mean


def test_act_refuses_an_observation_of_another_shape(cartpole_run):
    with pytest.raises(IncompatibleError, match=r"Box\(4,\).*not one of shape"):
        agentzoo.load(cartpole_run.agent).act(np.zeros(3))
    with pytest.raises(IncompatibleError, match="pair with its info"):
        agentzoo.load(cartpole_run.agent).act((np.zeros(4), {}))
    with pytest.raises(IncompatibleError, match="not finite"):
        agentzoo.load(cartpole_run.agent).act(np.full(4, np.nan))


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (("ddqn-brekout",), "Did you mean ddqn-breakout?"),
        (("dqn-atari-paper",), "agentzoo train dqn-atari-paper"),
        (("./ddqn-cartpole",), "no folder"),
        ((".",), "not an agent or run folder"),
        (("ddqn-cartpole", "--env", "Acrobot-v1"), "Box(6,)"),
        (("ddqn-cartpole", "--episodes", "0"), "episodes is 0"),
        (("ddqn-cartpole", "--seed", "-3"), "seed is -3"),
        (("ddqn-breakout", "--protocol", "natural"), "Did you mean nature?"),
    ],
)
def test_mistakes_are_refused(cli, arguments, message):
    assert message in cli.refuses("evaluate", *arguments)


@pytest.mark.parametrize("command", ["evaluate", "pull", "info"])
@pytest.mark.parametrize("name", ["config.json", "model.safetensors"])
@pytest.mark.parametrize("keep", [None, 0, 0.5])
def test_a_missing_empty_or_cut_file_is_named(cli, cartpole_run, command, name, keep):
    path = shutil.copytree(cartpole_run.agent, Path("agent")) / name
    content = path.read_bytes()
    path.unlink() if keep is None else path.write_bytes(content[: int(keep * len(content))])
    assert name in cli.refuses(command, "agent")
