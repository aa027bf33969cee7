"""Soft actor-critic with a learnt temperature (Haarnoja et al. 2018)."""

import math
from typing import Annotated, Any

import torch
from pydantic import Field
from torch import Tensor, nn

from agentzoo.learning import Batch, Context, squashed_sample
from agentzoo.registry import ADJUSTABLE, Positive
from agentzoo.zoo.spaces import Spaces
from agentzoo_plugins.algorithms.critics import ActorWithCritics, CriticSettings, shared_defaults


class SACSettings(CriticSettings):
    initial_alpha: Positive = Field(0.2, description="the first weight of entropy against reward")
    target_entropy: Annotated[float, ADJUSTABLE] = Field(
        -1.0, description="per action number; alpha is learnt to meet it"
    )


class SAC(ActorWithCritics):
    Settings = SACSettings
    saved = ["log_alpha", "alpha_optimiser"]
    capturable = True
    twins = True
    settings: SACSettings

    @classmethod
    def defaults(cls, spaces: Spaces) -> dict[str, Any]:
        return shared_defaults(spaces, "sample")

    def __init__(self, settings: SACSettings, context: Context) -> None:
        super().__init__(settings, context, context.build_policy("gaussian", squash=True))
        self.log_alpha = nn.Parameter(torch.tensor([math.log(settings.initial_alpha)], device=context.device))
        self.alpha_optimiser = self.build_optimiser(nn.ParameterList([self.log_alpha]))

    def update(self, batch: Batch) -> dict[str, Tensor]:
        state, next_state = self.policy.encoder(batch.observation), self.policy.encoder(batch.next_observation)
        with torch.no_grad():
            alpha = self.log_alpha.exp()
            next_action, next_log_density = squashed_sample(*self.actor(next_state))
            next_value = self.target_critic(next_state, next_action) - alpha * next_log_density
        numbers = self.update_critics(batch, state, next_value)
        self.target_critic.follow(self.settings.tau)

        action, log_density = squashed_sample(*self.actor(state))
        actor_loss = (alpha * log_density - self.critics(state, action)).mean()
        self.actor_optimiser.minimise(actor_loss)

        entropy = -log_density.detach().mean()
        excess = entropy - self.settings.target_entropy * self.context.spaces.action_size
        self.alpha_optimiser.minimise((self.log_alpha * excess).sum())
        return numbers | {"actor_loss": actor_loss, "alpha": alpha, "entropy": entropy}
