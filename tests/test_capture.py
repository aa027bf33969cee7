"""A replayed function must do exactly what the function would."""

import pytest
import torch
from toys import QUIET

import agentzoo
from agentzoo.policies import Captured
from agentzoo.policies.capture import is_capturable
from agentzoo_plugins.algorithms.dqn import DoubleDQN
from agentzoo_plugins.networks.feedforward import MLP

EVERYTHING = {
    "algo.lr": {"name": "linear", "start": 1e-2, "end": 0, "steps": "100%"},
    "algo.priority_exponent": 0.5,
    "network.layer_norm": True,
    "network.normalise": True,
    "network.activation": "gelu",
}


@pytest.mark.parametrize(
    ("algo", "env", "settings"),
    [
        ("ddqn", "CartPole-v1", {}),
        ("ddqn", "Taxi-v4", EVERYTHING | {"algo.dueling": True, "env.action_mask": "action_mask"}),
        ("dqn-2013", "CartPole-v1", {"algo.optimiser": "rmsprop", "algo.optimiser_epsilon": 0.01}),
        ("ddpg", "Pendulum-v1", EVERYTHING),
        ("ddpg", "Pendulum-v1", {"threads": 2, "network.hidden": [40, 30]}),
    ],
)
def test_training_gives_the_same_bits_with_and_without(monkeypatch, algo, env, settings):
    def weights():
        run = agentzoo.train(algo=algo, env=env, steps=1300, seed=0, settings=QUIET | settings, device="cpu")
        return (run.last_agent / "model.safetensors").read_bytes()

    captured = weights()
    monkeypatch.setattr(MLP, "capturable", False)
    assert weights() == captured


def test_random_and_overwritten_results_are_refreshed():
    source = torch.zeros(3)

    def function():
        return torch.zeros(3).add_(source) + torch.randn(3) * torch.arange(3), source.max(dim=0).values.clone()

    captured = Captured(function)
    for seed in range(4):
        source.fill_(seed)
        torch.manual_seed(seed)
        expected = function()
        torch.manual_seed(seed)
        assert all(map(torch.equal, captured(), expected))


@pytest.mark.parametrize("read", [torch.Tensor.item, bool, torch.nonzero])
def test_reading_a_value_is_refused_rather_than_frozen(read):
    with pytest.raises(TypeError, match="not capturable"):
        Captured(lambda: read(torch.ones(1)))()


@pytest.mark.parametrize("case", ["only copied", "returned", "read again", "home read", "other layout", "part"])
def test_a_result_that_is_copied_stays_right_wherever_it_is_used(case):
    def run(wrap):
        given, home = torch.ones(2, 3), torch.zeros(3, 2).T if case == "other layout" else torch.zeros(2, 3)

        def function():
            made = (given.repeat(2, 1) + 1)[2:] if case == "part" else given + 1
            before = home + 1 if case == "home read" else given
            torch._foreach_copy_([home], [made])
            home.mul_(2)
            return {"before": before, "after": {"returned": lambda: made, "read again": made.neg}.get(case, home.neg)()}

        call = wrap(function)
        for step in range(4):
            given.copy_(torch.arange(6).view(2, 3) * step)
            result = call()
        return result

    torch.testing.assert_close(run(Captured), run(lambda function: function), rtol=0, atol=0)


def test_a_subclass_does_not_inherit_the_promise():
    assert is_capturable(object.__new__(DoubleDQN))
    assert not is_capturable(object.__new__(type("Mine", (DoubleDQN,), {})))
