"""The value of a state, or of a continuous action in it."""

import torch
from torch import Tensor, nn

from agentzoo.policies.encoder import encoded_shape
from agentzoo.policies.networks import build_network
from agentzoo.registry import Part
from agentzoo.zoo.spaces import Spaces


class Critic(nn.Module):
    """Q(s, a) or, without `of_actions`, V(s), on the recipe's network.

    An action joins a vector at the input, and an image after its features.
    """

    def __init__(self, network: Part, spaces: Spaces, of_actions: bool = True) -> None:
        super().__init__()
        shape, actions = encoded_shape(spaces), spaces.action_size
        self.of_actions = of_actions
        self.vision = build_network(network, shape) if spaces.images and of_actions else None
        self.network: nn.Module
        if self.vision is None:
            self.network = build_network(network, (shape[0] + actions,) if of_actions else shape)
            width = self.network.width
        else:
            width = self.vision.width
            self.network = nn.Sequential(nn.Linear(width + actions, width), nn.ReLU())
        self.linear = nn.Linear(width, 1)

    def forward(self, encoded: Tensor, action: Tensor | None = None) -> Tensor:
        """[B] values. A critic of states ignores `action`."""
        features = encoded if self.vision is None else self.vision(encoded)
        if self.of_actions and action is not None:
            features = torch.cat([features, action], dim=1)
        return self.linear(self.network(features)).squeeze(1)
