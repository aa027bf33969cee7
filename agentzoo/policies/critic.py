"""The value of a continuous action."""

import torch
from torch import Tensor, nn

from agentzoo.policies.encoder import encoded_shape
from agentzoo.policies.networks import build_network
from agentzoo.registry import Part
from agentzoo.zoo.spaces import Spaces


class Critic(nn.Module):
    """Q(s, a) on the recipe's network. The action joins a vector at the input, and an image after its features."""

    def __init__(self, network: Part, spaces: Spaces) -> None:
        super().__init__()
        shape, actions = encoded_shape(spaces), spaces.action_size
        self.vision = build_network(network, shape) if spaces.images else None
        self.network: nn.Module
        if self.vision is None:
            self.network = build_network(network, (shape[0] + actions,))
            width = self.network.width
        else:
            width = self.vision.width
            self.network = nn.Sequential(nn.Linear(width + actions, width), nn.ReLU())
        self.linear = nn.Linear(width, 1)

    def forward(self, encoded: Tensor, action: Tensor) -> Tensor:
        """[B] values."""
        features = encoded if self.vision is None else self.vision(encoded)
        return self.linear(self.network(torch.cat([features, action], dim=1))).squeeze(1)
