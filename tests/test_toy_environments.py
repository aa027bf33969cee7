"""The toy tasks do what their tables say, and value iteration solves those tables."""

import numpy as np
import pytest
from gymnasium.utils.env_checker import check_env
from toys import QUIET

import agentzoo
from agentzoo.environments import open_environment
from agentzoo.errors import AgentZooError, IncompatibleError
from agentzoo.experiments import TransitionTable, expected_return, value_iteration
from agentzoo.registry import EnvConfig

UP, RIGHT, DOWN, LEFT = range(4)


def make(env_id, render_mode=None):
    return open_environment(EnvConfig(id=env_id)).make(render_mode)


@pytest.mark.parametrize("env_id", ["MaximisationBias-v0", "NoisyGridWorld-v0"])
def test_they_keep_gymnasiums_contract_and_show_the_agent(env_id):
    env = make(env_id, "rgb_array")
    check_env(env, skip_render_check=True)
    env.reset(seed=0)
    before = env.render()
    env.step(1)
    assert before.dtype == np.uint8 and before.shape[2] == 3 and (env.render() != before).any()


def test_maximisation_bias():
    env = make("MaximisationBias-v0")
    assert env.reset(seed=0)[1]["action_mask"].nonzero()[0].tolist() == [0, 1]
    assert env.step(0)[1:3] == (0, True)
    rewards = []
    for episode in range(4000):
        env.reset()
        _, reward, terminated, _, info = env.step(1)
        assert (reward, terminated, info["action_mask"].sum()) == (0, False, 10)
        _, reward, terminated, _, _ = env.step(episode % 10)
        assert terminated
        rewards.append(reward)
    assert (np.mean(rewards), np.std(rewards)) == pytest.approx((-0.1, 1), abs=0.05)


def test_grid_world():
    env, moves = make("NoisyGridWorld-v0"), []
    env.reset(seed=0)
    for episode in range(200):
        env.reset()
        steps = [env.step(action) for action in (LEFT, DOWN, UP, UP, UP, RIGHT, RIGHT, episode % 4)]
        assert [step[0] for step in steps[:-1]] == [6, 6, 3, 0, 0, 1, 2]
        assert [step[2] for step in steps] == [False] * 7 + [True] and steps[-1][1] == 5
        moves += [step[1] for step in steps[:-1]]
    assert set(moves) == {-12, 10} and np.mean(np.array(moves) > 0) == pytest.approx(0.5, abs=0.04)


def test_value_iteration_finds_the_known_optima():
    grid = value_iteration(TransitionTable.of("NoisyGridWorld-v0"), 0.95)
    assert grid[6].max() == pytest.approx(5 * 0.95**4 - sum(0.95**k for k in range(4)))
    assert value_iteration(TransitionTable.of("MaximisationBias-v0"), 1)[0, :3].tolist() == [0, -0.1, -np.inf]
    assert value_iteration(TransitionTable.of("CliffWalking-v1"), 1)[36].max() == -13
    lake = TransitionTable.of("FrozenLake-v1")
    assert expected_return(lake, value_iteration(lake).argmax(axis=1), 100) == pytest.approx(0.74, abs=0.001)
    assert value_iteration(lake, 1)[0].max() == pytest.approx(14 / 17)


def test_what_value_iteration_cannot_solve_is_refused(monkeypatch):
    with pytest.raises(IncompatibleError, match="no transition table"):
        TransitionTable.of("CartPole-v1")
    monkeypatch.setattr("agentzoo.experiments.tables.MAX_SWEEPS", 3)
    with pytest.raises(AgentZooError, match="not settled"):
        value_iteration(TransitionTable.of("FrozenLake-v1"))


def test_a_policy_that_walks_into_a_wall_is_stopped():
    run = agentzoo.train(algo="sarsa", env="NoisyGridWorld-v0", steps=1, settings=QUIET)
    assert agentzoo.evaluate(run.agent, episodes=1).lengths == [200]


def test_the_bias_task_brings_its_own_mask():
    run = agentzoo.train(algo="double-q", env="MaximisationBias-v0", steps=640, seed=0)
    agent = agentzoo.load(run.last_agent)
    assert agent.manifest.env.action_mask == "action_mask"
    assert not agent.policy.model.head.table[0, 2:].any() and agent.policy.model.head.table[1].all()
