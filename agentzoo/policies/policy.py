"""A policy: an encoder, a network and an action head."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
import torch
from torch import Tensor, nn

from agentzoo.environments import to_env_actions
from agentzoo.policies.encoder import Encoder, encoded_shape
from agentzoo.policies.heads import Head, build_head
from agentzoo.policies.networks import Network, build_network
from agentzoo.registry.recipes import Precision
from agentzoo.zoo import PolicyConfig
from agentzoo.zoo.spaces import Spaces


class Outputs(NamedTuple):
    """What a policy makes of a batch of observations. Its head decides which fields are filled."""

    greedy: np.ndarray  # [B] action indices, or [B, A] continuous actions
    values: Any = None  # [B, A]
    logits: Any = None  # [B, A]


class Model(nn.Module):
    """The trainable part of a policy. A target network is a copy of this, and shares the policy's encoder."""

    def __init__(self, network: Network, head: Head, precision: Precision) -> None:
        super().__init__()
        self.network, self.head, self.precision = network, head, precision

    def forward(self, encoded: Tensor) -> Tensor:
        if self.precision == "float32":
            return self.head(self.network(encoded))
        # The head stays in float32: bfloat16 has too few digits to tell close action values apart.
        with torch.autocast(encoded.device.type, torch.bfloat16, cache_enabled=False):
            features = self.network(encoded)
        return self.head(features.float())


class Policy(nn.Module):
    def __init__(self, config: PolicyConfig, spaces: Spaces, precision: Precision = "float32") -> None:
        super().__init__()
        self.config, self.spaces = config, spaces
        network = build_network(config.network, encoded_shape(spaces))
        self.encoder = Encoder(spaces, network)
        self.model = Model(network, build_head(config.head, network.width, spaces), precision)

    @property
    def device(self) -> torch.device:
        return next(self.model.head.parameters()).device

    def forward(self, packed: Tensor) -> dict[str, Tensor]:
        return self.model.head.outputs(self.model(self.encoder(packed)))

    def outputs(self, packed: np.ndarray) -> Outputs:
        with torch.inference_mode():
            tensors = self(torch.from_numpy(packed).to(self.device))
        return Outputs(**{name: tensor.cpu().numpy() for name, tensor in tensors.items()})

    def env_actions(self, actions: np.ndarray) -> Sequence[Any]:
        return to_env_actions(self.spaces, actions, self.model.head.rescaled)

    def random_actions(self, rng: np.random.Generator, count: int) -> np.ndarray:
        """Uniform actions, in the units of `Outputs.greedy`."""
        if self.spaces.action_kind == "discrete":
            return rng.integers(self.spaces.action_size, size=count)
        return rng.uniform(-1, 1, (count, self.spaces.action_size)).astype(np.float32)
