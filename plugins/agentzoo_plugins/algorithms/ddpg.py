"""Deep deterministic policy gradient (Lillicrap et al. 2016)."""

from typing import Any

from torch import Tensor

from agentzoo.learning import Batch, Context, Target
from agentzoo.zoo.spaces import Spaces
from agentzoo_plugins.algorithms.critics import ActorWithCritics, CriticSettings, shared_defaults


class DDPG(ActorWithCritics):
    saved = ["target_actor"]
    capturable = True

    @classmethod
    def defaults(cls, spaces: Spaces) -> dict[str, Any]:
        return shared_defaults(spaces, "gaussian") | {"steps": 50_000}

    def __init__(self, settings: CriticSettings, context: Context) -> None:
        super().__init__(settings, context, context.build_policy("deterministic"))
        self.target_actor = Target(self.actor_optimiser)

    def next_action(self, next_state: Tensor) -> Tensor:
        return self.target_actor(next_state)

    def next_value(self, batch: Batch) -> Tensor:
        next_state = self.policy.encoder(batch.next_observation)
        return self.target_critic(next_state, self.next_action(next_state))

    def update_actor_and_targets(self, state: Tensor) -> dict[str, Tensor]:
        actor_loss = -self.critic(state, self.actor(state)).mean()
        self.actor_optimiser.minimise(actor_loss)
        self.target_actor.follow(self.settings.tau)
        self.target_critic.follow(self.settings.tau)
        return {"actor_loss": actor_loss}

    def update(self, batch: Batch) -> dict[str, Tensor]:
        state = self.policy.encoder(batch.observation)
        return self.update_critics(batch, state, self.next_value(batch)) | self.update_actor_and_targets(state)
