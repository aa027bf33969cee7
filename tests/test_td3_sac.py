"""TD3 and SAC against hand-worked values and torch's own distributions."""

import math

import pytest
import torch
from gymnasium.spaces import Box
from torch import tensor
from toys import QUIET, context_for

import agentzoo
from agentzoo.learning import Batch, squashed_sample
from agentzoo.registry import AlgorithmSpec, registry
from agentzoo.training.checkpoints import read_checkpoint
from agentzoo_plugins.networks.feedforward import MLP

BATCH = Batch(torch.ones(2, 1), tensor([[1.0], [0.0]]), tensor([1.0, 2.0]), tensor([0.5, 0.0]), torch.full((2, 1), 2.0))


def build(name, **settings):
    kind = registry().get(AlgorithmSpec, name).load()
    return kind(
        kind.Settings(batch_size=2, lr=0.1, tau=0.25, **settings), context_for(Box(-9, 9), Box(-2, 2), hidden=())
    )


def set_linear(linear, weight, bias):
    linear.weight.data[:], linear.bias.data[:] = tensor(weight), tensor(bias)


def set_twins(twins, first, second):
    """Each is the weight of the state, that of the action, and the bias."""
    for critic, (*weights, bias) in zip(twins, (first, second), strict=True):
        set_linear(critic.linear, weights, bias)


@pytest.mark.parametrize("order", [1, -1])
def test_td3_takes_the_lower_target_and_delays_the_actor_and_all_targets(order):
    td3 = build("td3", target_noise=0)
    set_linear(td3.actor.head.linear, 0.0, 0.0)
    set_linear(td3.target_actor.module.head.linear, 0.0, math.atanh(0.5))
    set_twins(td3.critics, (1.0, -3.0, 0.0), (0.0, 9.0, -50.0))
    set_twins(td3.target_critic.module, *[(4.0, 10.0, 1.0), (9.0, 9.0, 9.0)][::order])
    delayed = [td3.actor_optimiser.weights, td3.target_actor.weights, td3.target_critic.weights]
    before = [weights.clone() for weights in delayed]
    # y = 1 + 0.5 (4 * 2 + 10 * 0.5 + 1) = 8 against Q = -2, and y = 2 against Q = 1.
    assert td3.update(BATCH)["error"].tolist() == pytest.approx([10, 1])
    assert [critic.linear.bias.item() for critic in td3.critics] == pytest.approx([0.1, -49.9])
    for td3.updates, moved in ((1, False), (2, True)):
        td3.after_update()
        assert [not torch.equal(*pair) for pair in zip(before, delayed, strict=True)] == [moved] * 3
    assert td3.actor.head.linear.bias.item() == pytest.approx(-0.1)  # up the first critic, though the second is lower


def test_td3_clips_its_target_noise_and_then_the_action():
    torch.manual_seed(0)
    td3 = build("td3")
    set_linear(td3.target_actor.module.head.linear, 0.0, math.atanh(0.7))
    actions = td3.next_action(torch.zeros(20_000, 1))
    assert (actions.min().item(), actions.max().item()) == pytest.approx((0.2, 1))
    assert (actions < 0.5).float().mean().item() == pytest.approx(0.1587, abs=0.01)  # one standard deviation down


def test_a_squashed_sample_has_the_density_that_torch_gives_it():
    torch.manual_seed(0)
    mean, log_std = (0.5 * torch.randn(2, 50, 3, dtype=torch.float64)).requires_grad_()
    action, log_density = squashed_sample(mean, log_std)
    normal = torch.distributions.Normal(mean, log_std.exp())
    squashed = torch.distributions.TransformedDistribution(normal, torch.distributions.TanhTransform())
    torch.testing.assert_close(log_density, squashed.log_prob(action).sum(1), atol=1e-5, rtol=0)
    torch.testing.assert_close(torch.autograd.grad(action.sum(), mean)[0], 1 - action**2)
    assert squashed_sample(tensor([[90.0]]), tensor([[0.0]]))[1].isfinite()


@pytest.mark.parametrize(("target_entropy", "direction"), [(-9, -1), (9, 1)])
def test_sacs_soft_target_actor_and_temperature(monkeypatch, target_entropy, direction):
    def fixed_sample(mean, log_std):
        return mean.tanh(), torch.full((2,), 3.0)

    monkeypatch.setattr("agentzoo_plugins.algorithms.sac.squashed_sample", fixed_sample)
    sac = build("sac", initial_alpha=2, target_entropy=target_entropy)
    set_linear(sac.actor.head.linear, 0.0, math.atanh(0.5))
    set_twins(sac.critics, (1.0, -3.0, 0.0), (0.0, 9.0, -50.0))
    set_twins(sac.target_critic.module, (9.0, 9.0, 9.0), (4.0, 10.0, 1.0))
    # y = 1 + 0.5 (14 - 2 * 3) = 5 against Q = -2, and y = 2 against Q = 1.
    assert sac.update(BATCH)["error"].tolist() == pytest.approx([7, 1])
    assert sac.actor.head.linear.bias[0].item() == pytest.approx(math.atanh(0.5) + 0.1)  # up the lower critic
    assert sac.log_alpha.item() == pytest.approx(math.log(2) + 0.1 * direction)
    assert sac.target_critic.module[0].linear.bias.item() == pytest.approx(0.75 * 9 + 0.25 * 0.1)


def test_sac_plays_the_squashed_mean_and_clamps_its_spread():
    policy = build("sac").policy
    set_linear(policy.model.head.linear, [[0.0], [99.0]], [0.3, 0.0])
    outputs = policy.outputs(tensor([[1.0], [-1.0]]).numpy())
    assert policy.env_actions(outputs.greedy)[0] == pytest.approx([2 * math.tanh(0.3)])
    assert outputs.std[:, 0] == pytest.approx([math.exp(2), math.exp(-20)])


BRIEF_RUN = {"env": "Pendulum-v1", "steps": 200, "seed": 0, "device": "cpu"}
EAGER = QUIET | {"algo.learning_starts": 100, "algo.priority_exponent": 0.5, "network.normalise": True}


@pytest.mark.parametrize("algo", ["td3", "sac"])
def test_capture_changes_no_bit(monkeypatch, algo):
    def weights():
        run = agentzoo.train(algo=algo, **BRIEF_RUN, settings=EAGER)
        assert run.updates > 6
        return [(run.agent / name).read_bytes() for name in ("model.safetensors", "critic.safetensors")]

    captured = weights()
    monkeypatch.setattr(MLP, "capturable", False)
    assert weights() == captured


def test_fine_tuning_starts_both_twins_near_the_stored_critic_but_apart(pendulum_run):
    run = agentzoo.train(algo="td3", init=pendulum_run.agent, **BRIEF_RUN, settings=QUIET)
    critics = read_checkpoint(run.run / "checkpoint.npz")["trainer"]["algorithm"]["critics"]
    first, second = critics["0.linear.weight"], critics["1.linear.weight"]
    assert second == pytest.approx(first, rel=0.05) and (first != second).any()
