"""Dense and convolutional networks."""

import math
from collections.abc import Callable
from typing import Annotated, Any, Literal

import torch
from pydantic import Field
from torch import Tensor, nn
from torch.nn import functional

from agentzoo.errors import IncompatibleError
from agentzoo.policies import CACHE_LINE, Network, NetworkSettings, float_pixels
from agentzoo.registry import Amount, Size
from agentzoo_plugins.networks.patches import Layer, convolve_distinct

Width = Annotated[Size, Field(le=16_384)]

MAX_ACTIVATIONS = 2**24  # per layer and image
LONG_INPUT = 1024

ACTIVATIONS: dict[str, Callable[[Tensor], Tensor]] = {
    "relu": torch.relu_,
    "tanh": torch.tanh,
    "elu": functional.elu,
    "gelu": functional.gelu,
    "silu": functional.silu,
    "leaky-relu": functional.leaky_relu,
}


class MLPSettings(NetworkSettings):
    hidden: list[Width] = Field([256, 256], max_length=64, description="the width of each dense layer")
    activation: Literal["relu", "tanh", "elu", "gelu", "silu", "leaky-relu"] = Field("relu", description="after each")
    layer_norm: bool = Field(False, description="LayerNorm before each dense layer's activation")


class MLP(Network):
    Settings = MLPSettings
    capturable = True

    def __init__(self, settings: MLPSettings, shape: tuple[int, ...]) -> None:
        super().__init__(settings, shape)
        widths = [math.prod(shape), *settings.hidden]
        self.layers = nn.ModuleList(map(nn.Linear, widths, settings.hidden))
        for weight in (weight for weight in self.layers.parameters() if weight.ndim == 2):
            # Same shape, laid out input-major: the product that gives its gradient is then up to five times as fast.
            weight.data = weight.data.t().contiguous().t()
        self.norms = nn.ModuleList(nn.LayerNorm(width) for width in settings.hidden if settings.layer_norm)
        self.activation, self.width = ACTIVATIONS[settings.activation], widths[-1]

    def forward(self, features: Tensor) -> Tensor:
        features = features.flatten(1)
        if self._quicker_transposed(features):
            learning = torch.is_grad_enabled() and self.layers[0].weight.requires_grad
            columns = features.T.contiguous() if learning else features.T  # the copy speeds up the first gradient
            for layer in self.layers:
                columns = self.activation(_dense_on_columns(layer, columns))
            return columns.T
        for depth, layer in enumerate(self.layers):
            features = _dense(layer, features)
            features = self.activation(self.norms[depth](features) if self.norms else features)
        return features

    def _quicker_transposed(self, features: Tensor) -> bool:
        """Threads get in each other's way on rows that end within a cache line, as the common width of 300 does."""
        ragged = any(width % CACHE_LINE for width in self.settings.hidden) and not self.norms
        return ragged and _on_plain_cpu(features) and torch.get_num_threads() > 1 and len(features) % CACHE_LINE == 0


def _on_plain_cpu(tensor: Tensor) -> bool:
    """Not in bfloat16, and not being exported."""
    return tensor.is_cpu and not (torch.compiler.is_compiling() or torch.is_autocast_enabled("cpu"))


def _dense(layer: Any, features: Tensor) -> Tensor:
    """Of many inputs, each thread multiplies its own share. MKL gains little from threads on so flat a product."""
    long = layer.in_features >= LONG_INPUT and _on_plain_cpu(features)
    if not long or (shares := math.gcd(torch.get_num_threads(), layer.in_features)) == 1:
        return layer(features)
    products = torch.bmm(features.unflatten(1, (shares, -1)).transpose(0, 1), layer.weight.T.unflatten(0, (shares, -1)))
    return products.sum(0) + layer.bias


def _dense_on_columns(layer: Any, columns: Tensor) -> Tensor:
    return torch.addmm(layer.bias.unsqueeze(1), layer.weight, columns)


class CNNSettings(MLPSettings):
    hidden: list[Width] = Field([512], max_length=64, description="the width of each dense layer")
    convolutions: list[tuple[Width, Width, Width]] = Field(
        [(32, 8, 4), (64, 4, 2), (64, 3, 1)],
        min_length=1,
        max_length=64,
        description="filters, size and stride of each",
    )
    motion_gain: Amount = Field(
        0.0, description="above 0, see the newest stacked frame and the changes between frames, times this"
    )


class CNN(Network):
    """By default the network of Mnih et al. 2015."""

    Settings = CNNSettings
    scales_pixels = takes_bytes = True
    capturable = True
    mixing: Tensor

    def __init__(self, settings: CNNSettings, shape: tuple[int, ...]) -> None:
        super().__init__(settings, shape)
        if len(shape) != 3 or shape[0] > 64:
            raise IncompatibleError("The cnn network needs uint8 images of up to 64 channels. Use network.name=mlp.")
        channels, *sides = shape
        self.register_buffer("mixing", _input_mixing(channels, settings.motion_gain), persistent=False)
        self.convolutions = nn.ModuleList()
        for filters, size, stride in settings.convolutions:
            sides = [(side - size) // stride + 1 for side in sides]
            if min(sides) < 1 or filters * math.prod(sides) > MAX_ACTIVATIONS:
                raise IncompatibleError(f"network.convolutions do not fit images of shape {shape}. Change their sizes.")
            self.convolutions.append(nn.Conv2d(channels, filters, size, stride))
            channels = filters
        self.convolutions.to(memory_format=torch.channels_last)  # type: ignore[call-overload]
        self.dense = MLP(settings, (channels, *sides))
        self.width = self.dense.width

    def forward(self, pixels: Tensor) -> Tensor:
        each: Any = self.convolutions
        layers = [Layer(conv.weight.permute(0, 2, 3, 1), conv.bias, conv.stride[0]) for conv in each]
        with torch.autocast(pixels.device.type, enabled=False):
            layers[0] = layers[0]._replace(kernel=layers[0].kernel @ self.mixing)
        if (features := convolve_distinct(pixels, layers)) is None:
            features = float_pixels(pixels).permute(0, 2, 3, 1)  # in memory order, so that flattening needs no copy
            for layer in layers:
                features = _convolve(features, layer).relu_()
        return self.dense(features)


def _convolve(images: Tensor, layer: Layer) -> Tensor:
    """From and to [B, H, W, C]. For one image, setting up a convolution takes longer than a plain product."""
    (kernel, bias, stride), size = layer, layer.size
    if _on_plain_cpu(images) and len(images) == 1:
        patches = images.unfold(1, size, stride).unfold(2, size, stride).permute(0, 1, 2, 4, 5, 3)
        return functional.linear(patches.flatten(3), kernel.flatten(1), bias)
    return functional.conv2d(images.permute(0, 3, 1, 2), kernel.permute(0, 3, 1, 2), bias, stride).permute(0, 2, 3, 1)


def _input_mixing(channels: int, motion_gain: float) -> Tensor:
    """The matrix from raw frames to what the first convolution sees. It is applied to the kernel, which is smaller."""
    mixing = torch.eye(channels, device="cpu")
    if motion_gain:
        mixing[:-1] = motion_gain * mixing.diff(dim=0)
    return mixing / 255
