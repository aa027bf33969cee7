"""The critics of continuous actions that DDPG, TD3 and SAC learn."""

import functools

import torch
from torch import Tensor, nn

from agentzoo.learning import Batch, ReplayAlgorithm, Stateful, Target, losses
from agentzoo.policies import Critic


class _Lowest(nn.ModuleList):
    def forward(self, state: Tensor, action: Tensor) -> Tensor:
        return functools.reduce(torch.minimum, [critic(state, action) for critic in self])


class Critics(Stateful):
    """`count` critics with one optimiser and one target. `lowest` and `target` give the least of their values."""

    saved = ("lowest", "optimiser", "target")

    def __init__(self, algorithm: ReplayAlgorithm, count: int) -> None:
        context = algorithm.context
        self.first, *others = (context.place_critic(Critic(context.network, context.spaces)) for _ in range(count))
        if context.start:  # an agent stores one critic, and equal twins would stay equal for ever
            for parameter in (parameter for critic in others for parameter in critic.parameters()):
                parameter.data.mul_(1 + 0.01 * torch.randn_like(parameter))
        self.lowest = _Lowest([self.first, *others])
        self.optimiser = algorithm.build_optimiser(self.lowest)
        self.target = Target(self.optimiser)

    def fit(self, batch: Batch, state: Tensor, next_value: Tensor) -> dict[str, Tensor]:
        """Step each towards r + d `next_value`. Returns what `ReplayAlgorithm.update` should."""
        target = losses.bootstrap(batch.reward, batch.discount, next_value)
        values = [critic(state, batch.action) for critic in self.lowest]
        loss = functools.reduce(torch.add, [losses.squared_error(value, target, batch.weight) for value in values])
        self.optimiser.minimise(loss)
        return {"loss": loss, "value": values[0], "error": target - values[0].detach()}
