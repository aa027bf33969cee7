"""REINFORCE, actor-critic, A2C and PPO against hand-worked values and torch's own distributions."""

import numpy as np
import pytest
import torch
from gymnasium.spaces import Box, Discrete
from hypothesis import given
from hypothesis import strategies as st
from torch import tensor
from toys import QUIET, context_for

import agentzoo
from agentzoo.learning import Experience, Transitions, distributions, generalised_advantages, losses
from agentzoo.registry import AlgorithmSpec, registry
from agentzoo_plugins.networks.feedforward import MLP


def build(name, actions=None, masked=False, copies=1, **settings):
    """With V(s) = 10 s, and a policy that ignores the state."""
    kind = registry().get(AlgorithmSpec, name).load()
    context = context_for(Box(-9, 9, (1,)), actions or Discrete(2), copies, hidden=(), masked=masked)
    algorithm = kind(kind.Settings(gamma=0.5, **settings), context)
    algorithm.critic.linear.weight.data[:], algorithm.critic.linear.bias.data[:] = 10, 0
    for parameter in algorithm.policy.model.head.linear.parameters():
        parameter.data[:] = 0
    return algorithm


def feed(algorithm, *steps):
    """Each step is a state, a reward, the next state and how it ended. Returns all that `descend` was given."""
    seen, descend = [], algorithm.descend
    algorithm.descend = lambda experience: seen.append(experience) or descend(experience)
    for state, reward, next_state, ending in steps:
        before, after = np.float32([[state]]), np.float32([[next_state]])
        flags = (np.array([ending == kind]) for kind in ("terminated", "truncated"))
        algorithm.learn(Transitions(before, np.array([1]), np.float32([reward]), *flags, after), 0)
    return seen


STEPS = [(1, 1, 2, ""), (2, 2, 3, "truncated"), (4, 4, 5, "terminated"), (6, 8, 7, "")]


@pytest.mark.parametrize(
    ("name", "settings", "first"),
    [
        ("actor-critic", {}, 1 + 0.5 * 20),
        ("a2c", {}, 1 + 0.5 * (2 + 0.5 * 30)),
        ("ppo", {"gae_lambda": 0.5}, (11 + 9.5) / 2),
    ],
)
def test_targets_bootstrap_at_time_limits_and_stay_within_their_episode(name, settings, first):
    algorithm = build(name, rollout_steps=4, **settings)
    feed(algorithm, *STEPS)
    targets = [first, 2 + 0.5 * 30, 4, 8 + 0.5 * 70]
    assert algorithm.experience.target.tolist() == targets
    assert algorithm.experience.advantage.tolist() == (np.array(targets) - [10, 20, 40, 60]).tolist()


def test_no_return_runs_into_an_episode_that_a_resume_began():
    algorithm = build("a2c", rollout_steps=2)
    feed(algorithm, STEPS[0])
    algorithm.abandon_episodes()
    feed(algorithm, STEPS[2])
    assert algorithm.experience.target.tolist() == [1 + 0.5 * 20, 4]


def test_reinforce_learns_from_whole_episodes_less_a_baseline():
    algorithm = build("reinforce", critic_lr=0, longest_episode=3)
    going_on = [(0, 1, 0, ""), (0, 1, 0, ""), (0, 1, 2, ""), (2, 1, 0, "")]
    cut, ended, piece = feed(algorithm, *STEPS[:3], *going_on)
    assert cut.target.tolist() == [9.5, 17] and cut.advantage.tolist() == [9.5 - 10, 17 - 20]
    assert ended.target.tolist() == [4] and piece.target.tolist() == [4.25, 6.5, 11]


def test_reinforce_keeps_apart_the_episodes_that_end_together():
    algorithm, seen = build("reinforce", copies=3), []
    algorithm.descend = seen.append
    states, rewards, never = np.float32([[1], [2], [3]]), np.float32([2, 4, 8]), np.zeros(3, bool)
    for ends in ((never, never), (np.array([False, False, True]), np.array([True, False, False]))):
        algorithm.learn(Transitions(states, np.ones(3, int), rewards, *ends, states), 0)
    assert [experience.target.tolist() for experience in seen] == [[2 + 0.5 * 7, 2 + 0.5 * 10, 12, 8]]


@given(st.lists(st.tuples(*[st.floats(-9, 9)] * 2), min_size=1, max_size=8), st.floats(0, 1), st.floats(0, 1))
def test_generalised_advantages_are_the_weighted_mean_of_n_step_returns(steps, gamma, trace):
    reward, next_value = np.array(steps).T
    count, value = len(steps), np.append(3.0, next_value[:-1])
    returns = np.cumsum(gamma ** np.arange(count) * reward) + gamma ** np.arange(1, count + 1) * next_value
    weights = trace ** np.arange(count) * np.append([1 - trace] * (count - 1), 1)
    found = generalised_advantages(reward, np.full(count, gamma), value, next_value, np.zeros(count, bool), trace)
    assert found[0] == pytest.approx(weights @ returns - 3, abs=1e-9)


def test_distributions_agree_with_torchs():
    torch.manual_seed(0)
    mean, log_std, action = torch.randn(3, 5, 4)
    normal, categorical = torch.distributions.Normal(mean, log_std.exp()), torch.distributions.Categorical(logits=mean)
    expected = normal.log_prob(action).sum(1), normal.entropy().sum(1)
    torch.testing.assert_close(distributions.normal(mean, log_std, action), expected)
    choice = action.argmax(1)
    expected = categorical.log_prob(choice), categorical.entropy()
    torch.testing.assert_close(distributions.categorical(mean, choice), expected)


def test_the_clip_removes_only_the_incentive_to_move_further():
    log_ratio = tensor([1.5, 0.5, 1.5, 0.5, 1.1]).log().requires_grad_()
    loss = losses.clipped_surrogate(log_ratio, torch.zeros(5), tensor([1.0, 1, -1, -1, 2]), 0.2)
    loss.backward()
    assert -5 * loss.item() == pytest.approx(1.2 + 0.5 - 1.5 - 0.8 + 2.2)
    assert (-5 * log_ratio.grad).tolist() == pytest.approx([0, 0.5, -1.5, 0, 2.2])


def test_ppo_stops_near_its_clip_however_many_epochs():
    algorithm = build("ppo", rollout_steps=1, epochs=200, lr=1e-3, clip=0.1)
    feed(algorithm, (0, 1, 0, "terminated"))
    assert 0.55 < algorithm.policy.model.head.linear.bias.softmax(0)[1] < 0.56


@pytest.mark.parametrize(("advantage", "entropy_weight", "direction"), [(1, 0, 1), (-1, 0, -1), (0, 1, -1)])
def test_a_step_follows_advantage_and_entropy_and_spares_forbidden_actions(advantage, entropy_weight, direction):
    algorithm = build("a2c", Discrete(3), masked=True, entropy_weight=entropy_weight, lr=0.1)
    bias = algorithm.policy.model.head.linear.bias
    bias.data[:] = tensor([1.0, 0, 5])
    mask = tensor([[True, True, False]])
    numbers = algorithm.descend(Experience(torch.zeros(1, 1), tensor([0]), tensor([advantage]), tensor([3.0]), mask))
    assert bias.tolist() == pytest.approx([1 + 0.1 * direction, -0.1 * direction, 5])
    assert numbers["loss"].item() == 9 and algorithm.critic.linear.bias.item() > 0


def test_a_gaussian_policy_starts_in_the_middle_of_any_bounds():
    low, high = np.float32([10, -np.inf]), np.float32([30, 4])
    outputs = build("ppo", Box(low, high), initial_std=0.25).policy.outputs(np.zeros((1, 1), np.float32))
    assert outputs.greedy.tolist() == [[20, 0]] and outputs.std[0] == pytest.approx([2.5, 0.25])


@pytest.mark.parametrize(
    ("algo", "env", "settings"),
    [
        ("actor-critic", "Pendulum-v1", {"algo.optimiser": "rmsprop"}),
        ("a2c", "Taxi-v4", {"env.action_mask": "action_mask", "algo.entropy_weight": 0.1}),
        ("ppo", "Taxi-v4", {"env.action_mask": "action_mask", "algo.rollout_steps": 5, "algo.epochs": 2}),
        ("ppo", "Pendulum-v1", {"network.normalise": True, "algo.rollout_steps": 5, "algo.batch_size": 33}),
    ],
)
def test_capture_changes_no_bit(monkeypatch, algo, env, settings):
    def weights():
        run = agentzoo.train(algo=algo, env=env, steps=300, seed=0, settings=QUIET | settings | {"env.copies": 4})
        assert run.updates > 3
        return [(run.agent / name).read_bytes() for name in ("model.safetensors", "critic.safetensors")]

    captured = weights()
    monkeypatch.setattr(MLP, "capturable", False)
    assert weights() == captured
