"""Explorations and schedules against their definitions, and the pairs that are refused."""

from dataclasses import replace

import numpy as np
import pytest
from gymnasium.spaces import Box, Discrete
from toys import context_for

from agentzoo.learning import Transitions
from agentzoo.policies import Outputs
from agentzoo.registry import ExplorationSpec, ScheduleSpec, registry, validate
from agentzoo_plugins.explorations.greedy import EpsilonGreedy

ROWS = 40_000  # so that a share has a standard error of at most 0.0025
VALUES = np.log([1.0, 2.0, 5.0, 2.0])
ON_VALUES = Outputs(np.full(ROWS, 2), values=np.tile(VALUES, (ROWS, 1)))
STILL = Outputs(np.zeros((ROWS, 1), np.float32))


def build(name, actions=None, **settings):
    kind = registry().get(ExplorationSpec, name).load()
    context = replace(context_for(Discrete(1), actions or Discrete(4)), first_observations=np.zeros((ROWS, 1)))
    return kind(validate(kind.Settings, settings, context={"steps": 1000}), context)


def shares(actions):
    return np.bincount(actions, minlength=4) / len(actions)


@pytest.mark.parametrize(
    ("name", "settings", "mask", "expected"),
    [
        ("greedy", {}, None, [0, 0, 1, 0]),
        ("epsilon-greedy", {"epsilon": 0.05}, None, [0.0125, 0.0125, 0.9625, 0.0125]),
        ("epsilon-greedy", {"epsilon": 0.4}, [1, 1, 0, 0], [0.2, 0.8, 0, 0]),
        ("epsilon-soft", {"epsilon": 0.1}, None, [0.225, 0.225, 0.325, 0.225]),
        ("epsilon-soft", {"epsilon": 1}, None, [0, 0, 1, 0]),
        ("softmax", {}, None, [0.1, 0.2, 0.5, 0.2]),
        ("softmax", {"temperature": 0.5}, None, np.array([1, 4, 25, 4]) / 34),
        ("softmax", {"temperature": 0}, None, [0, 0, 1, 0]),
        ("softmax", {}, [1, 1, 0, 1], [0.2, 0.4, 0, 0.4]),
    ],
)
def test_actions_come_as_often_as_defined_and_as_reported(name, settings, mask, expected):
    exploration = build(name, **settings)
    outputs = ON_VALUES.masked(np.tile(np.array(mask, bool), (ROWS, 1))) if mask else ON_VALUES
    found = shares(exploration.act(outputs, 0))
    assert found == pytest.approx(expected, abs=0.01)
    assert not found[np.array(expected) == 0].any()
    assert exploration.probabilities(outputs, 0)[0] == pytest.approx(expected)


def test_softmax_takes_huge_values():
    outputs = Outputs(np.array([1]), values=np.array([[1e30, 2e30, -1e30, 0]], np.float32))
    assert build("softmax").probabilities(outputs, 0).tolist() == [[0, 1, 0, 0]]


def test_epsilon_can_follow_each_states_visits():
    exploration = build("epsilon-greedy", epsilon={"name": "visits", "power": 0.5})
    actions = exploration.act(ON_VALUES._replace(visits=np.resize([1, 25], ROWS)), 7)
    assert shares(actions[::2]) == pytest.approx([0.25] * 4, abs=0.015)
    assert shares(actions[1::2]) == pytest.approx([0.05, 0.05, 0.85, 0.05], abs=0.015)
    assert exploration.metrics(7) == {}


def test_sample_draws_from_the_policy():
    sample, mean = build("sample"), np.full((ROWS, 1), 0.5, np.float32)
    assert shares(sample.act(Outputs(ON_VALUES.greedy, logits=ON_VALUES.values + 99), 0)) == pytest.approx(
        [0.1, 0.2, 0.5, 0.2], abs=0.01
    )
    plain = sample.act(Outputs(mean, std=mean), 0)
    squashed = sample.act(Outputs(np.tanh(mean), std=mean, unsquashed=mean), 0)
    for draws in (plain, np.arctanh(squashed)):
        assert (draws.mean(), draws.std()) == pytest.approx((0.5, 0.5), abs=0.01)


def test_gaussian_noise_decays_and_is_clipped():
    noise = build("gaussian", Box(-1, 1), sigma={"name": "exponential", "start": 0.1, "decay": 0.999})
    assert noise.act(STILL, 1000).std() == pytest.approx(0.0368, rel=0.02)
    at_the_bound = noise.act(Outputs(STILL.greedy + 1), 0)
    assert at_the_bound.max() == 1 and (at_the_bound == 1).mean() == pytest.approx(0.5, abs=0.01)


def test_ornstein_uhlenbeck_has_its_stationary_spread_and_memory_and_restarts():
    noise = build("ornstein-uhlenbeck", Box(-1, 1), sigma=0.05, theta=0.2)
    *_, before, after = (noise.act(STILL, step)[:, 0] for step in range(30))
    assert after.std() == pytest.approx(0.05 / np.sqrt(1 - 0.8**2), rel=0.02)
    assert np.corrcoef(before, after)[0, 1] == pytest.approx(0.8, abs=0.01)
    which = np.arange(ROWS) % 3
    noise.observe(Transitions(None, None, None, which == 0, which == 1, None))
    next_draws = noise.act(STILL, 30)
    assert [next_draws[which == kind].std() for kind in range(3)] == pytest.approx([0.05, 0.05, after.std()], rel=0.03)


@pytest.mark.parametrize(
    ("table", "expected"),
    [
        ({"name": "constant", "value": 3}, {0: 3, 999: 3}),
        ({"name": "linear", "start": 1, "end": 0.2, "steps": "10%", "delay": 10}, {0: 1, 10: 1, 60: 0.6, 500: 0.2}),
        ({"name": "exponential", "start": 8, "decay": 0.5, "end": 1}, {0: 8, 2: 2, 9: 1}),
        ({"name": "visits", "start": 2, "power": 0.5, "end": 0.1}, {0: 2, 1: 2, 16: 0.5, 10_000: 0.1}),
    ],
)
def test_schedules(table, expected):
    schedule = validate(registry().get(ScheduleSpec, table["name"]).load(), table, context={"steps": 1000})
    assert {count: schedule(count) for count in expected} == pytest.approx(expected)


def test_a_subclass_that_acts_otherwise_does_not_inherit_probabilities():
    class Otherwise(EpsilonGreedy):
        def act(self, outputs, step):
            return outputs.greedy

    assert EpsilonGreedy.gives_probabilities() and not Otherwise.gives_probabilities()


@pytest.mark.parametrize(
    ("algo", "env", "options", "message"),
    [
        ("ppo", "CartPole-v1", ("--exploration", "epsilon-greedy"), "its own policy. Use one of: sample."),
        ("reinforce", "Pendulum-v1", ("--exploration", "gaussian"), "its own policy. Use one of: sample."),
        ("ddqn", "CartPole-v1", ("--exploration", "sample"), "epsilon-soft"),
        ("ddpg", "Pendulum-v1", ("--exploration", "softmax"), "ornstein-uhlenbeck"),
        ("sarsa", "FrozenLake-v1", ("--exploration", "ornstein-uhlenbeck"), "softmax"),
        (
            "ddqn",
            "FrozenLake-v1",
            ("--set", 'exploration.epsilon={name="visits"}'),
            "exploration.epsilon follows visit",
        ),
        ("ppo", "FrozenLake-v1", ("--set", 'algo.lr={name="visits"}'), "algo.lr follows visit counts"),
        ("q-learning", "CartPole-v1", (), "A table needs discrete observations"),
    ],
)
def test_parts_that_do_not_fit_are_refused(cli, tmp_path, algo, env, options, message):
    assert message in cli.refuses("train", "--algo", algo, "--env", env, *options)
    assert not (tmp_path / "runs").exists()
