"""Convolving distinct patches once, against torch's own convolutions."""

import numpy as np
import pytest
import torch
from hypothesis import given, settings
from hypothesis import strategies as st

from agentzoo.policies import Captured
from agentzoo.policies.threads import torch_threads
from agentzoo_plugins.networks import feedforward, patches
from agentzoo_plugins.networks.feedforward import CNN, CNNSettings


def screens(seed, channels=4, shape=(40, 48), count=16):
    """One background, and in each image a few stray pixels, down to a single grey level."""
    rng = np.random.default_rng(seed)
    pixels = np.zeros((count, channels, *shape), np.uint8)
    pixels[:, :, :8] = rng.integers(256, size=(channels, 8, shape[1]))
    pixels.reshape(-1)[rng.integers(pixels.size, size=count)] ^= rng.choice(np.uint8([1, 128]), count)
    return torch.from_numpy(pixels)


@pytest.fixture
def shared(monkeypatch):
    """For each forward pass, whether it took the short cut."""
    taken = []

    def watched(*arguments):
        taken.append((result := patches.convolve_distinct(*arguments)) is not None)
        return result

    monkeypatch.setattr(feedforward, "convolve_distinct", watched)
    return taken


@given(
    seed=st.integers(0, 1000),
    channels=st.sampled_from([1, 3, 4]),
    first=st.sampled_from([4, 8]),
    depth=st.integers(1, 3),
)
@settings(max_examples=25)
def test_features_and_gradients_equal_the_plain_ones(shared, seed, channels, first, depth):
    torch.manual_seed(seed)
    convolutions = [(6, first, 4), (5, 4, 2), (7, 3, 1)][:depth]
    pixels = screens(seed, channels)
    network = CNN(CNNSettings(convolutions=convolutions, hidden=[]), pixels.shape[1:])
    results = []
    for given_pixels in (pixels, pixels.float()):
        features = network(given_pixels)
        results.append([features, *torch.autograd.grad(features.square().sum(), list(network.parameters()))])
    assert shared[-2:] == [True, False]
    for ours, plain in zip(*results, strict=True):
        assert (ours - plain).abs().max() <= 1e-4 * plain.abs().max()


def test_noise_small_batches_and_other_strides_take_the_plain_route(shared):
    network = CNN(CNNSettings(hidden=[]), (4, 40, 48))
    network(torch.randint(256, (16, 4, 40, 48), dtype=torch.uint8))
    network(screens(0, count=4))
    CNN(CNNSettings(convolutions=[(4, 4, 2)], hidden=[]), (4, 40, 48))(screens(0))
    CNN(CNNSettings(convolutions=[(4, 8, 4), (4, 3, 2)], hidden=[]), (4, 40, 48))(screens(0))
    assert shared == [False] * 4


def test_a_captured_pass_follows_new_pixels():
    network, pixels = CNN(CNNSettings(hidden=[]), (4, 40, 48)).requires_grad_(False), screens(0)
    captured = Captured(lambda: network(pixels))
    captured()
    pixels.copy_(screens(1))
    assert torch.allclose(captured(), network(pixels), atol=1e-6)


@pytest.mark.parametrize("threads", [1, 2, 3])
def test_one_image_and_any_number_of_threads_give_what_torchs_layers_give(threads):
    network, pixels = CNN(CNNSettings(), (4, 84, 84)), torch.randint(256, (2, 4, 84, 84), dtype=torch.uint8)
    expected = pixels / 255
    for convolution in network.convolutions:
        expected = convolution(expected).relu()
    expected = network.dense.layers[0](expected.permute(0, 2, 3, 1).flatten(1)).relu()
    with torch_threads(threads):
        for count in (1, 2):
            assert torch.allclose(network(pixels[:count]), expected[:count], atol=1e-6)
