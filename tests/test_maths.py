"""Targets, losses and optimisers against hand-worked values and torch's own."""

import copy

import numpy as np
import pytest
import scipy.stats
import torch
from gymnasium.spaces import Box, Discrete
from torch import nn, tensor
from toys import context_for

from agentzoo.evaluation.statistics import mean_interval, student_quantile
from agentzoo.evaluation.values import Visit, add_up
from agentzoo.learning import Batch, Optimiser, OptimiserSettings, Target, losses
from agentzoo.policies import Policy
from agentzoo.registry import AlgorithmSpec, Part, registry
from agentzoo.zoo import PolicyConfig
from agentzoo.zoo.manifest import Objective

REWARD, DISCOUNT = tensor([1.0, 2.0]), tensor([0.5, 0.0])


def build(name, actions, **settings):
    algorithm = registry().get(AlgorithmSpec, name).load()
    return algorithm(algorithm.Settings(batch_size=2, **settings), context_for(Box(-9, 9, (1,)), actions, hidden=()))


def set_linear(module, weight, bias):
    (linear,) = (layer for layer in module.modules() if isinstance(layer, nn.Linear))
    linear.weight.data[:], linear.bias.data[:] = tensor(weight), tensor(bias)


def batch(action, **more):
    return Batch(tensor([[1.0], [1.0]]), action, REWARD, DISCOUNT, tensor([[2.0], [2.0]]), **more)


# At the next state, 2, the online values are (4, 10, 6) and the target network's (20, 8, 30).
@pytest.mark.parametrize(
    ("name", "mask", "next_value"),
    [
        ("dqn-2013", None, 10),
        ("dqn", None, 30),
        ("ddqn", None, 8),
        ("dqn-2013", [True, False, True], 6),
        ("dqn", [True, True, False], 20),
        ("ddqn", [True, False, True], 30),
    ],
)
def test_each_dqn_target(name, mask, next_value):
    algorithm = build(name, Discrete(3))
    set_linear(algorithm.online, [[2.0], [5.0], [3.0]], [0.0, 0.0, 0.0])
    if name != "dqn-2013":
        set_linear(algorithm.target.module, [[10.0], [4.0], [15.0]], [0.0, 0.0, 0.0])
    result = algorithm.update(batch(tensor([0, 2]), next_mask=mask and tensor([mask, mask])))
    errors = [1 + 0.5 * next_value - 2, 2 - 3]
    assert result["error"].tolist() == errors
    assert result["loss"].item() == (errors[0] - 0.5 + 0.5) / 2


def test_double_target_equals_the_plain_one_when_the_networks_agree():
    values = torch.randn(2, 5, requires_grad=True)
    double = losses.double_q_target(REWARD, DISCOUNT, values, values)
    assert torch.equal(double, losses.q_target(REWARD, DISCOUNT, values))
    assert not double.requires_grad


def test_losses_weigh_each_sample():
    value, target, weight = tensor([0.5, 3.0]), torch.zeros(2), tensor([2.0, 0.5])
    assert losses.huber(value, target, weight).item() == (2 * 0.125 + 0.5 * 2.5) / 2
    assert losses.squared_error(value, target, weight).item() == (2 * 0.25 + 0.5 * 9) / 2


def test_ddpg_target_actor_direction_and_soft_update():
    algorithm = build("ddpg", Box(-2, 2, (1,)), tau=0.25, lr=0.1)
    set_linear(algorithm.actor, [[0.0]], [0.0])
    set_linear(algorithm.critic, [[1.0, -3.0]], [0.0])
    set_linear(algorithm.target_actor.module, [[0.0]], [float(np.arctanh(0.5))])
    set_linear(algorithm.target_critic.module, [[4.0, 10.0]], [1.0])
    result = algorithm.update(batch(tensor([[1.0], [0.0]])))
    # y = 1 + 0.5 (4 * 2 + 10 * 0.5 + 1) = 8 against Q = -2, and y = 2 against Q = 1.
    assert result["error"].tolist() == pytest.approx([10, 1])
    # Adam's first step has the size of the learning rate. The critic takes one, and the actor goes where Q rises.
    assert algorithm.critic.linear.weight.flatten().tolist() == pytest.approx([1.1, -2.9])
    assert algorithm.actor.head.linear.bias.item() == pytest.approx(-0.1)
    assert algorithm.target_critic.module.linear.bias.item() == pytest.approx(0.75 * 1 + 0.25 * 0.1)


def test_dueling_head_centres_its_advantages():
    algorithm = build("ddqn", Discrete(2), dueling=True)
    set_linear(algorithm.online, [[10.0], [1.0], [5.0]], [0.0, 0.0, 0.0])
    assert algorithm.online(tensor([[1.0]])).tolist() == [[8, 12]]


@pytest.mark.parametrize("max_grad_norm", [0, 0.05])
def test_flat_adam_matches_torch(max_grad_norm):
    torch.manual_seed(0)
    ours = nn.Sequential(nn.Conv2d(3, 5, 2), nn.Flatten(), nn.Linear(20, 1)).to(memory_format=torch.channels_last)
    theirs, inputs = copy.deepcopy(ours), torch.randn(4, 3, 3, 3)
    optimiser = Optimiser(ours, OptimiserSettings(lr=0.01, max_grad_norm=max_grad_norm))
    reference = torch.optim.Adam(theirs.parameters(), lr=0.01)
    for _ in range(10):
        optimiser.minimise(ours(inputs).square().mean())
        reference.zero_grad()
        theirs(inputs).square().mean().backward()
        if max_grad_norm:
            nn.utils.clip_grad_norm_(theirs.parameters(), max_grad_norm)
        reference.step()
    torch.testing.assert_close(ours.state_dict(), theirs.state_dict())


def test_rmsprop_is_centred_with_epsilon_inside_the_root():
    layer = nn.Linear(1, 1, bias=False)
    layer.weight.data[:] = 1
    Optimiser(layer, OptimiserSettings(optimiser="rmsprop", lr=0.1, optimiser_epsilon=0.06)).minimise(
        2 * layer.weight.sum()
    )
    # The moments are 0.1 and 0.2, so the root is sqrt(0.2 - 0.01 + 0.06) = 0.5.
    assert layer.weight.item() == pytest.approx(1 - 0.1 * 2 / 0.5)


def test_target_starts_as_a_copy_and_moves_only_when_told():
    layer, inputs = nn.Linear(2, 1), torch.ones(1, 2)
    optimiser = Optimiser(layer, OptimiserSettings())
    target, before = Target(optimiser), layer(inputs).item()
    optimiser.minimise(layer(inputs).sum())
    assert target(inputs).item() == before != layer(inputs).item()
    target.follow()
    assert target(inputs).item() == layer(inputs).item()


def atari_policy(**network):
    spaces = context_for(Box(0, 255, (4, 84, 84), np.uint8), Discrete(6)).spaces
    return Policy(PolicyConfig(network=Part(name="cnn", **network), head=Part(name="q-values")), spaces)


def test_atari_networks_have_the_papers_sizes():
    assert sum(map(torch.numel, atari_policy().parameters())) == 1_684_128 + 513 * 6
    small = atari_policy(convolutions=[[16, 8, 4], [32, 4, 2]], hidden=[256])
    assert sum(map(torch.numel, small.parameters())) == 676_144 + 257 * 6


def test_motion_gain_equals_feeding_frame_differences():
    moving, plain = atari_policy(motion_gain=8), atari_policy()
    plain.load_state_dict(moving.state_dict())
    frames = torch.randint(256, (2, 4, 84, 84)).float()
    differences = torch.cat([8 * frames.diff(dim=1), frames[:, -1:]], dim=1)
    torch.testing.assert_close(moving.model(frames), plain.model(differences))


def test_normaliser_matches_numpy():
    spaces = context_for(Box(-99, 99, (3,)), Discrete(2)).spaces
    encoder = Policy(PolicyConfig(network=Part(name="mlp", normalise=True), head=Part(name="q-values")), spaces).encoder
    data = np.random.default_rng(0).normal([5, -20, 0], [1, 10, 0.01], (101, 3)).astype(np.float32)
    for part in np.split(data, [1, 30]):
        encoder.observe(part)
    np.testing.assert_allclose(encoder(torch.from_numpy(data)), (data - data.mean(0)) / data.std(0), atol=1e-3)


@pytest.mark.parametrize("freedom", [1, 2, 5, 29, 99, 10_000])
@pytest.mark.parametrize("probability", [0.975, 0.999])
def test_student_quantile_matches_scipy(freedom, probability):
    assert student_quantile(probability, freedom) == pytest.approx(scipy.stats.t.ppf(probability, freedom), rel=1e-5)


def test_interval_matches_scipy():
    scores = [3.0, 9.0, 4.0, 40.0]
    assert mean_interval(scores) == pytest.approx(tuple(scipy.stats.ttest_1samp(scores, 0).confidence_interval()))
    assert mean_interval([3.0]) is None


def test_earned_value_is_in_the_learners_units():
    visits = [Visit(1.0, 4.0, False), Visit(2.0, 7.0, True), Visit(3.0, 1.0, False)]
    assert add_up(visits, False, Objective(gamma=0.5)) == (3, 6, 7.75 + 7.5 + 1)
    assert add_up(visits, False, Objective(gamma=0.5, clip_rewards=True, life_loss_terminates=True)) == (3, 6, 3.5)


def test_states_near_a_time_limit_are_left_out():
    # 0.5 ** 5 is the first power below 0.05, so the last four states go.
    assert add_up([Visit(3.0, 1.0, False)] * 10, True, Objective(gamma=0.5)) == (6, 18, 12)
    assert add_up([Visit(3.0, 1.0, False)] * 20, True, Objective(gamma=0.99)) == pytest.approx((2, 6, 200))
