"""Twin delayed DDPG (Fujimoto, van Hoof and Meger 2018)."""

from typing import Annotated, Any

import torch
from pydantic import Field
from torch import Tensor

from agentzoo.learning import Batch, Context
from agentzoo.registry import ADJUSTABLE, Amount, Size
from agentzoo.zoo.spaces import Spaces
from agentzoo_plugins.algorithms.critics import CriticSettings, shared_defaults
from agentzoo_plugins.algorithms.ddpg import DDPG


class TD3Settings(CriticSettings):
    policy_delay: Annotated[Size, ADJUSTABLE] = Field(2, description="critic updates for each of actor and targets")
    target_noise: Annotated[Amount, ADJUSTABLE] = Field(0.2, description="standard deviation, on the target's action")
    target_noise_clip: Annotated[Amount, ADJUSTABLE] = Field(0.5, description="the most that noise may be")


class TD3(DDPG):
    Settings = TD3Settings
    capturable = True
    twins = True
    settings: TD3Settings

    @classmethod
    def defaults(cls, spaces: Spaces) -> dict[str, Any]:
        return shared_defaults(spaces, "gaussian")

    def __init__(self, settings: TD3Settings, context: Context) -> None:
        super().__init__(settings, context)
        encoder, batch = self.policy.encoder, self.replay.batch
        self._delayed = self.captured(lambda: self.update_actor_and_targets(encoder(batch.observation)))

    def next_action(self, next_state: Tensor) -> Tensor:
        action, clip = self.target_actor(next_state), self.settings.target_noise_clip
        noise = torch.empty_like(action).normal_(0, self.settings.target_noise)
        return (action + noise.clamp(-clip, clip)).clamp(-1, 1)

    def update(self, batch: Batch) -> dict[str, Tensor]:
        return self.update_critics(batch, self.policy.encoder(batch.observation), self.next_value(batch))

    def after_update(self) -> None:
        if self.updates % self.settings.policy_delay == 0:
            self._delayed()
