"""The interface of network plugins."""

from typing import Any, ClassVar

from pydantic import Field
from torch import nn

from agentzoo.registry import NetworkSpec, Part, Positive, Settings, registry, validate

CACHE_LINE = 16  # floats


class NetworkSettings(Settings):
    normalise: bool = Field(False, description="standardise observations by their running mean and variance")
    normalise_clip: Positive = Field(10.0, description="the largest standardised value")
    normalise_epsilon: Positive = Field(1e-8, description="added to the variance")


class Network(nn.Module):
    """Maps a batch of encoded observations, each of `shape`, to `width` features each.

    `shape` is (features,) or, for images, (channels, height, width).
    """

    Settings: ClassVar[type[NetworkSettings]] = NetworkSettings
    # True to receive pixels in [0, 255] and not [0, 1]. Scaling a kernel costs less than scaling a batch.
    scales_pixels: ClassVar[bool] = False
    # True if, besides, it can take them as uint8 in any layout, and calls `float_pixels` when it needs to.
    takes_bytes: ClassVar[bool] = False
    # True, on this very class, if `forward` has no Python logic that varies between calls: see `Captured`.
    capturable: ClassVar[bool] = False

    width: int

    def __init__(self, settings: Any, shape: tuple[int, ...]) -> None:
        super().__init__()
        self.settings = settings


def build_network(part: Part, shape: tuple[int, ...]) -> Network:
    network: type[Network] = registry().get(NetworkSpec, part.name).load()
    return network(validate(network.Settings, part.settings, table="network"), shape)
