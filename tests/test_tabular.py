"""Tabular methods against hand-worked updates, value iteration, and the results of three classic tasks."""

import itertools

import numpy as np
import pytest
from gymnasium.spaces import Discrete, MultiDiscrete, Tuple
from toys import QUIET, context_for

import agentzoo
from agentzoo.errors import IncompatibleError
from agentzoo.experiments import Simulation, TransitionTable, evaluate_exactly, value_iteration
from agentzoo.experiments.overestimation import share_going_left
from agentzoo.learning import Transitions
from agentzoo.policies import Policy
from agentzoo.registry import AlgorithmSpec, Part, registry
from agentzoo.zoo import PolicyConfig
from agentzoo_plugins.explorations.greedy import EpsilonGreedy, EpsilonSettings


def build(name, copies=1, observations=None, **settings):
    kind, context = (
        registry().get(AlgorithmSpec, name).load(),
        context_for(observations or Discrete(2), Discrete(3), copies, hidden=()),
    )
    algorithm = kind(kind.Settings(**{"gamma": 0.5, "lr": 1} | settings), context)
    algorithm.exploration = EpsilonGreedy(EpsilonSettings(epsilon=0.3), context)
    return algorithm


def step(state, action, rewards, next_state, terminated=False, truncated=False, next_mask=None):
    def each(value):
        return np.array([value] * len(rewards))

    flags, masks = map(each, (terminated, truncated)), next_mask and each(next_mask)
    return Transitions(each([state]), each(action), np.array(rewards), *flags, each([next_state]), None, masks)


@pytest.mark.parametrize(
    ("name", "ending", "next_value"),
    [
        ("q-learning", {}, 20),
        ("q-learning", {"truncated": True}, 20),
        ("q-learning", {"terminated": True}, 0),
        ("q-learning", {"next_mask": [True, False, True]}, 8),
        ("expected-sarsa", {}, 0.1 * 2 + 0.8 * 20 + 0.1 * 8),
        ("expected-sarsa", {"next_mask": [True, False, True]}, 0.15 * 2 + 0.85 * 8),
        ("sarsa", {"terminated": True}, 0),
        ("sarsa", {"truncated": True}, 0.1 * 2 + 0.8 * 20 + 0.1 * 8),
    ],
)
def test_one_update(name, ending, next_value):
    algorithm = build(name, lr=0.25)
    algorithm.tables[0] = [[4, 4, 4], [2, 20, 8]]
    algorithm.learn(step(0, 1, [1.0], 1, **ending), 1)
    assert algorithm.policy.model.head.table[0].tolist() == pytest.approx([4, 3 + (1 + 0.5 * next_value) / 4, 4])


def test_sarsa_waits_for_the_action_really_taken_but_not_across_a_restart():
    algorithm = build("sarsa")
    algorithm.tables[0, 1] = [2, 20, 8]
    algorithm.learn(step(0, 1, [1.0], 1), 1)
    assert not algorithm.tables[0, 0].any()
    algorithm.learn(step(1, 2, [0.0], 1), 2)
    algorithm.abandon_episodes()
    algorithm.learn(step(0, 0, [0.0], 0), 3)
    assert algorithm.tables[0].tolist() == [[0, 1 + 0.5 * 8, 0], [2, 20, 8]]


def test_double_q_lets_a_fair_coin_pick_which_table_chooses_and_which_values():
    algorithm = build("double-q", copies=400, independent=True)
    algorithm.tables[0, 1::2], algorithm.tables[1, 1::2] = [2, 20, 8], [30, 6, 4]
    algorithm.learn(step(0, 1, [1.0] * 400, 1), 1)
    outcomes, counts = np.unique(algorithm.tables[:, ::2, 1].T, axis=0, return_counts=True)
    assert outcomes.tolist() == [[0, 1 + 0.5 * 2], [1 + 0.5 * 6, 0]]
    assert counts == pytest.approx([200, 200], abs=35)


def test_copies_that_share_a_table_all_count():
    algorithm = build("q-learning", copies=3, lr={"name": "visits"})
    algorithm.learn(step(0, 1, [1.0, 2.0, 9.0], 1), 3)
    assert algorithm.tables[0, 0, 1] == pytest.approx(4)
    assert algorithm.outputs(np.array([[0], [1], [0]]), None).visits.tolist() == [4, 1, 4]


def test_ties_are_broken_at_random_among_allowed_actions():
    outputs = build("q-learning", copies=600).outputs(np.zeros((600, 1)), np.tile([True, False, True], (600, 1)))
    assert np.bincount(outputs.greedy) == pytest.approx([300, 0, 300], abs=40)


def test_the_stored_table_numbers_compound_states_as_the_learner_does():
    algorithm = build("q-learning", copies=24, observations=Tuple([Discrete(2), MultiDiscrete([3, 4])]))
    states, ends = np.array(list(np.ndindex(2, 3, 4)), np.float32), np.ones(24, bool)
    algorithm.learn(Transitions(states, np.zeros(24, int), np.arange(24.0), ends, ~ends, states), 24)
    assert algorithm.policy.outputs(states).values[:, 0].tolist() == list(range(24))


def test_a_table_that_is_too_large_or_behind_layers_is_refused():
    with pytest.raises(IncompatibleError, match="at most"):
        build("sarsa", observations=MultiDiscrete([100] * 5))
    config = PolicyConfig(network=Part(name="mlp", hidden=[2]), head=Part(name="table"))
    with pytest.raises(IncompatibleError, match="no layers"):
        Policy(config, context_for(Discrete(2), Discrete(2)).spaces)


def trained_table(algo, **options):
    return agentzoo.load(agentzoo.train(algo=algo, seed=0, **options).agent).policy.model.head.table.numpy()


def test_expected_sarsa_of_a_greedy_policy_is_q_learning():
    options = {"env": "CliffWalking-v1", "exploration": "greedy", "steps": 2000, "settings": QUIET}
    table = trained_table("q-learning", **options)
    assert table.any() and np.array_equal(trained_table("expected-sarsa", **options), table)


def test_q_learning_converges_to_value_iteration():
    kwargs = {"desc": ["SFF", "FHF", "FFG"], "max_episode_steps": 20}
    lr = {"name": "visits", "power": 0.7}
    settings = QUIET | {"env.kwargs": kwargs, "algo.gamma": 0.8, "algo.lr": lr, "exploration.epsilon": 1}
    run = agentzoo.train(algo="q-learning", env="FrozenLake-v1", steps=40_000, seed=0, settings=settings)
    agent = agentzoo.load(run.agent)
    truth = value_iteration(TransitionTable.of(agent.make_env()), 0.8)
    assert truth.max() > 0.5 and agent.policy.model.head.table.numpy() == pytest.approx(truth, abs=0.1)
    sampled = agentzoo.evaluate(agent, episodes=500)
    assert evaluate_exactly(agent) == pytest.approx(sampled.mean, abs=3 * sampled.std / np.sqrt(500))


def test_maximisation_bias():
    single, double = (np.array(share_going_left(name, runs=2000)) for name in ("q-learning", "double-q"))
    assert single.max() == pytest.approx(0.94, abs=0.02) and 15 < single.argmax() < 35
    assert single[[99, 299]] == pytest.approx([0.46, 0.12], abs=0.035)
    assert double[[0, 99, 299]] == pytest.approx([0.5, 0.09, 0.07], abs=0.025)


@pytest.mark.parametrize(
    ("name", "mean", "margin", "path"),
    [("q-learning", -50, 4, 13), ("sarsa", -28, 5, 17), ("expected-sarsa", -21, 2, 15)],
)
def test_cliff_walking(name, mean, margin, path):
    algo, exploration = {"name": name, "lr": 0.5, "gamma": 1}, {"name": "epsilon-greedy", "epsilon": 0.1}
    runs = Simulation({"env": {"id": "CliffWalking-v1"}, "algo": algo, "exploration": exploration}, 30)
    returns, _ = runs.episodes(500)
    assert returns[:, 400:].mean() == pytest.approx(mean, abs=margin)
    best = np.array([runs.values(state).argmax(axis=1) for state in range(48)])
    states, moves = np.full(30, 36), np.zeros(30, int)
    for _ in range(40):
        moves += states != 47
        states = np.where(states == 47, 47, runs.table.next_state[states, best[states, np.arange(30)], 0])
    assert np.bincount(moves[states == 47]).argmax() == path


@pytest.mark.parametrize(
    ("name", "power", "reward", "value"),
    [
        ("q-learning", 1, -0.98, 14.6),
        ("double-q", 1, -0.22, -4.4),
        ("q-learning", 0.8, -0.9, 6.8),
        ("double-q", 0.8, 0.12, -3.6),
    ],
)
def test_noisy_grid_world(name, power, reward, value):
    algo = {"name": name, "gamma": 0.95, "lr": {"name": "visits", "power": power}}
    exploration = {"name": "epsilon-greedy", "epsilon": {"name": "visits", "power": 0.5}}
    runs = Simulation({"env": {"id": "NoisyGridWorld-v0"}, "algo": algo, "exploration": exploration}, 100)
    assert np.mean([step.reward for step in itertools.islice(runs, 9000, 10_000)]) == pytest.approx(reward, abs=0.15)
    assert runs.values(6).max(axis=1).mean() == pytest.approx(value, abs=1.5)
