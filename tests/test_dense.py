"""However the dense network lays out its work, it gives the values and gradients of torch's plain layers."""

import pytest
import torch

from agentzoo.policies.threads import torch_threads
from agentzoo_plugins.networks.feedforward import MLP, MLPSettings


@pytest.mark.parametrize(
    ("inputs", "hidden", "rows", "threads", "transposed"),
    [
        (4, [400, 300], 256, 2, True),
        (4, [400, 300], 100, 2, False),
        (4, [400, 300], 256, 1, False),
        (2048, [64], 32, 2, False),
    ],
)
def test_values_and_gradients_are_those_of_plain_layers(inputs, hidden, rows, threads, transposed):
    torch.manual_seed(0)
    network = MLP(MLPSettings(hidden=hidden, activation="tanh"), (inputs,))
    plain = torch.nn.Sequential(*(part for layer in network.layers for part in (layer, torch.nn.Tanh())))
    batch, direction = torch.randn(rows, inputs, requires_grad=True), torch.randn(rows, hidden[-1])
    with torch_threads(threads):
        ours, theirs = network(batch), plain(batch)
    assert ours.T.is_contiguous() == transposed
    torch.testing.assert_close(ours, theirs)
    gradients = [torch.autograd.grad(each, [batch, *network.parameters()], direction) for each in (ours, theirs)]
    torch.testing.assert_close(*gradients, rtol=1e-4, atol=1e-4)
