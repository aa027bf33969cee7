"""DQN (Mnih et al. 2013 and 2015) and Double DQN (van Hasselt, Guez and Silver 2016). Only the target differs."""

from typing import Annotated, Any, Literal

import torch
from pydantic import Field
from torch import Tensor

from agentzoo.learning import Batch, Context, ReplayAlgorithm, ReplaySettings, Target, Transitions, losses
from agentzoo.registry import ADJUSTABLE, Size, merge
from agentzoo.zoo.spaces import Spaces

FOR_VECTORS = {
    "steps": 100_000,
    "average_steps": 2_000,
    "env": {"copies": 10},
    "algo": {
        "lr": {"name": "linear", "start": 2e-3, "end": 3e-4, "delay": "20%", "steps": "80%"},
        "gamma": 0.997,
        "buffer_size": 40_000,
        "train_every": 8,
        "n_step": 20,
        "target_every": 100,
        "dueling": True,
    },
    "network": {"name": "mlp", "hidden": [128, 128]},
    "exploration": {"name": "epsilon-greedy", "epsilon": {"name": "linear", "start": 1.0, "end": 0.1, "steps": "8%"}},
}
# In a grid or a card game one step matters, so a long return mostly measures the random actions inside it.
FOR_DISCRETE_STATES = merge(
    FOR_VECTORS, {"algo": {"gamma": 0.99, "n_step": 1, "loss": "squared"}, "exploration": {"epsilon": {"steps": "30%"}}}
)
FOR_IMAGES = {
    "steps": 2_000_000,
    "average_steps": 50_000,
    "env": {"copies": 16},  # as many as the steps between updates, so that each update has a step to hide
    "algo": {
        "lr": {"name": "linear", "start": 4e-4, "end": 4e-5, "delay": "30%", "steps": "70%"},
        "optimiser_epsilon": 1e-5,
        "buffer_size": 1_000_000,
        "learning_starts": 10_000,
        "train_every": 16,
        "n_step": 4,
        "priority_exponent": 0.5,
        "target_every": 4_000,
        "dueling": True,
    },
    "network": {
        "name": "cnn",
        "convolutions": [[16, 8, 4], [32, 4, 2], [32, 3, 1]],
        "hidden": [256],
        "layer_norm": True,
    },
    "exploration": {"name": "epsilon-greedy", "epsilon": {"name": "linear", "start": 1.0, "end": 0.01, "steps": "5%"}},
}


class DQNSettings(ReplaySettings):
    target_every: Annotated[Size, ADJUSTABLE] = Field(
        1_000, description="steps between target copies; `dqn-2013` has none"
    )
    loss: Literal["huber", "squared"] = Field("huber", description="on the TD error; `huber` is linear beyond 1")
    dueling: bool = Field(False, description="learn a state value and advantages (Wang et al. 2016)")
    shared_bias: bool = Field(False, description="one output bias for all actions")

    search_ranges = {"target_every": "50..10000:log"}


class DQN2013(ReplayAlgorithm):
    Settings = DQNSettings
    saved = ["optimiser"]
    capturable = True
    settings: DQNSettings

    @classmethod
    def defaults(cls, spaces: Spaces) -> dict[str, Any]:
        if all(leaf.type == "discrete" for leaf in spaces.observation):
            return FOR_DISCRETE_STATES
        return FOR_IMAGES if spaces.images else FOR_VECTORS

    def __init__(self, settings: DQNSettings, context: Context) -> None:
        super().__init__(settings, context)
        self.policy = context.build_policy("q-values", dueling=settings.dueling, shared_bias=settings.shared_bias)
        self.loss = losses.huber if settings.loss == "huber" else losses.squared_error
        self.online = self.policy.model
        self.optimiser = self.build_optimiser(self.online)

    def td_target(self, batch: Batch, next_state: Tensor) -> Tensor:
        return losses.q_target(batch.reward, batch.discount, losses.allowed(self.online(next_state), batch.next_mask))

    def update(self, batch: Batch) -> dict[str, Tensor]:
        with torch.no_grad():
            target = self.td_target(batch, self.policy.encoder(batch.next_observation))
        value = losses.taken(self.online(self.policy.encoder(batch.observation)), batch.action)
        loss = self.loss(value, target, batch.weight)
        self.optimiser.minimise(loss)
        return {"loss": loss, "value": value, "error": target - value.detach()}


class DQN(DQN2013):
    saved = ["target"]
    capturable = True

    def __init__(self, settings: DQNSettings, context: Context) -> None:
        super().__init__(settings, context)
        self.target = Target(self.optimiser)

    def learn(self, transitions: Transitions, step: int) -> None:
        if self.crossings(step, self.settings.target_every):
            self.target.follow()
        super().learn(transitions, step)

    def td_target(self, batch: Batch, next_state: Tensor) -> Tensor:
        return losses.q_target(batch.reward, batch.discount, losses.allowed(self.target(next_state), batch.next_mask))


class DoubleDQN(DQN):
    capturable = True

    def td_target(self, batch: Batch, next_state: Tensor) -> Tensor:
        choosing = losses.allowed(self.online(next_state), batch.next_mask)
        return losses.double_q_target(batch.reward, batch.discount, choosing, self.target(next_state))
