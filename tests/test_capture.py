"""A replayed function must do exactly what the function would."""

import functools

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from toys import QUIET

import agentzoo
from agentzoo.policies import Captured
from agentzoo.policies.capture import is_capturable
from agentzoo.policies.recording import Recorder, memory_of
from agentzoo.policies.streamlining import streamlined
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


def assert_replays_exactly(build, pattern):
    """`build` makes a function, with fresh state, of a tensor that is refilled with multiples of `pattern`."""

    def run(wrap):
        source = torch.ones(pattern.shape)
        call = wrap(build(source))
        for step in range(4):
            source.copy_(pattern * step)
            result = call()
        return result

    torch.testing.assert_close(run(Captured), run(lambda function: function), rtol=0, atol=0)


@pytest.mark.parametrize("case", ["only copied", "returned", "read again", "home read", "other layout", "part"])
def test_a_result_that_is_copied_stays_right_wherever_it_is_used(case):
    def build(source):
        home = torch.zeros(3, 2).T if case == "other layout" else torch.zeros(2, 3)

        def function():
            made = (source.repeat(2, 1) + 1)[2:] if case == "part" else source + 1
            before = home + 1 if case == "home read" else source
            torch._foreach_copy_([home], [made])
            home.mul_(2)
            return {"before": before, "after": {"returned": lambda: made, "read again": made.neg}.get(case, home.neg)()}

        return function

    assert_replays_exactly(build, torch.arange(6).view(2, 3))


STEPS = {
    "new": lambda a, b: a - 0.5 * b,
    "product": lambda a, b: (a @ b).tanh(),
    "view": lambda a, b: a.T,
    "part": lambda a, b: torch.cat([a, b])[1:4],
    "copy": lambda a, b: a.clone(),
    "in place": lambda a, b: a.mul_(0.5),
    "two results": lambda a, b: a.sort().values,
    "constant": lambda a, b: torch.ones(3, 3),
    "blank": lambda a, b: torch.empty(3, 3).copy_(b),
    "gathered": lambda a, b: (torch._foreach_copy_([a], [b + 1]), a)[1],
}
HOLDS = [None, None, lambda tensor: tensor, lambda tensor: tensor[1], torch.Tensor.numpy]


@given(
    st.lists(
        st.tuples(st.sampled_from(list(STEPS)), st.integers(0, 5), st.integers(0, 5), st.sampled_from(HOLDS)),
        max_size=25,
    )
)
def test_whatever_a_function_returns_or_puts_aside_stays_right(program):
    def build(source):
        aside = {}

        def function():
            made = [source]
            for place, (name, first, second, hold) in enumerate(program):
                result = STEPS[name](made[~(first % len(made))], made[~(second % len(made))])
                made.append(result)
                if hold:
                    aside[place] = hold(result)
            return made[-1], aside

        return function

    assert_replays_exactly(build, torch.arange(9).view(3, 3).cos())


def test_an_array_that_a_function_changes_through_a_tensor_is_still_changed():
    source, total = torch.ones(3), np.zeros(3, np.float32)
    captured = Captured(lambda: torch.from_numpy(total).add_((source + 1) * 2).sum())
    assert [captured().item() for _ in range(3)] == [12, 24, 36]
    assert total.tolist() == [12, 12, 12]


def test_passing_results_take_turns_in_the_same_memory():
    source = torch.zeros(100)
    with Recorder() as record:
        result = functools.reduce(torch.add, [source] * 21)
    assert len(memory_of([call.results for call in record.calls])) == 20
    calls = streamlined(record)
    assert len(memory_of([call.results for call in calls]) - memory_of(result)) == 2


def test_a_subclass_does_not_inherit_the_promise():
    assert is_capturable(object.__new__(DoubleDQN))
    assert not is_capturable(object.__new__(type("Mine", (DoubleDQN,), {})))
