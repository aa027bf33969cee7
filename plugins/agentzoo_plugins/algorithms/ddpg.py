"""Deep deterministic policy gradient (Lillicrap et al. 2016)."""

from typing import Any

from pydantic import Field
from torch import Tensor

from agentzoo.learning import Batch, Context, ReplayAlgorithm, ReplaySettings, Target, losses
from agentzoo.policies import Critic
from agentzoo.registry import Fraction
from agentzoo.zoo.spaces import Spaces


class DDPGSettings(ReplaySettings):
    tau: Fraction = Field(0.005, description="the share of the way that targets move after each update")


class DDPG(ReplayAlgorithm):
    Settings = DDPGSettings
    saved = ("critic", "actor_optimiser", "critic_optimiser", "target_actor", "target_critic")
    capturable = True
    settings: DDPGSettings
    critic: Critic

    @classmethod
    def defaults(cls, spaces: Spaces) -> dict[str, Any]:
        return {
            "steps": 50_000,
            "average_steps": 2_000,
            "env": {"copies": 10},
            "algo": {"lr": 2e-3, "batch_size": 128, "train_every": 4, "n_step": 3, "tau": 0.02, "buffer_size": 200_000},
            "network": {} if spaces.images else {"hidden": [64, 64]},
            "exploration": {"name": "gaussian"},
        }

    def __init__(self, settings: DDPGSettings, context: Context) -> None:
        super().__init__(settings, context)
        self.policy = context.build_policy("deterministic")
        self.actor = self.policy.model
        self.critic = context.place_critic(Critic(context.network, context.spaces))
        self.actor_optimiser, self.critic_optimiser = (
            self.build_optimiser(self.actor),
            self.build_optimiser(self.critic),
        )
        self.target_actor, self.target_critic = Target(self.actor_optimiser), Target(self.critic_optimiser)

    def td_target(self, batch: Batch, next_state: Tensor) -> Tensor:
        next_value = self.target_critic(next_state, self.target_actor(next_state))
        return losses.bootstrap(batch.reward, batch.discount, next_value)

    def update(self, batch: Batch) -> dict[str, Tensor]:
        state = self.policy.encoder(batch.observation)
        target = self.td_target(batch, self.policy.encoder(batch.next_observation))
        value = self.critic(state, batch.action)
        loss = losses.squared_error(value, target, batch.weight)
        self.critic_optimiser.minimise(loss)

        actor_loss = -self.critic(state, self.actor(state)).mean()
        self.actor_optimiser.minimise(actor_loss)

        self.target_actor.follow(self.settings.tau)
        self.target_critic.follow(self.settings.tau)
        return {"loss": loss, "actor_loss": actor_loss, "value": value, "error": target - value.detach()}
