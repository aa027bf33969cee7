"""QR-DQN (Dabney et al. 2018): learn quantiles of each action's return, and act on their mean."""

from typing import Annotated, Any

import torch
from pydantic import Field
from torch import Tensor

from agentzoo.learning import Batch, Context, ReplayAlgorithm, ReplaySettings, Target, Transitions, losses
from agentzoo.registry import ADJUSTABLE, Size
from agentzoo.zoo.spaces import Spaces


def quantiles_of(quantiles: Tensor, action: Tensor) -> Tensor:
    """[B, N] the quantiles of each row's action, from [B, N, A] quantiles and [B] indices."""
    return quantiles.gather(2, action.view(-1, 1, 1).expand(-1, quantiles.shape[1], 1)).squeeze(2)


def quantile_target(reward: Tensor, discount: Tensor, next_quantiles: Tensor, next_mask: Tensor | None) -> Tensor:
    """[B, N] r + d Z(s', b), where b is the allowed action with the highest mean."""
    best = losses.allowed(next_quantiles.mean(dim=1), next_mask).argmax(dim=1)
    return losses.bootstrap(reward.unsqueeze(1), discount.unsqueeze(1), quantiles_of(next_quantiles, best))


def quantile_huber(quantiles: Tensor, target: Tensor) -> Tensor:
    """[B] sum_i mean_j |tau_i - [u_ij < 0]| huber(u_ij), with u_ij = target_j - quantile_i, tau_i = (i + 1/2) / N."""
    count = quantiles.shape[1]
    tau = (torch.arange(count, device=quantiles.device).unsqueeze(1) + 0.5) / count
    ours, theirs = torch.broadcast_tensors(quantiles.unsqueeze(2), target.unsqueeze(1))
    huber = torch.nn.functional.huber_loss(ours, theirs, reduction="none")
    return (torch.where(theirs < ours, 1 - tau, tau) * huber).mean(dim=2).sum(dim=1)


class QRDQNSettings(ReplaySettings):
    quantiles: Annotated[Size, Field(le=1024)] = Field(10, description="per action; the paper has 200 for Atari")
    target_every: Annotated[Size, ADJUSTABLE] = Field(250, description="steps between target copies")


class QRDQN(ReplayAlgorithm):
    Settings = QRDQNSettings
    saved = ["optimiser", "target"]
    capturable = True
    settings: QRDQNSettings

    @classmethod
    def defaults(cls, spaces: Spaces) -> dict[str, Any]:
        shared = {"env": {"copies": 10}, "exploration": {"name": "epsilon-greedy"}}
        if spaces.images:
            algo = {"lr": 1e-4, "quantiles": 50, "train_every": 16, "learning_starts": 10_000, "target_every": 4_000}
            return shared | {"steps": 2_000_000, "algo": algo | {"n_step": 3}}
        algo = {"lr": 2e-3, "batch_size": 128, "train_every": 10, "n_step": 5}
        return shared | {"steps": 100_000, "average_steps": 2_000, "algo": algo, "network": {"hidden": [64, 64]}}

    def __init__(self, settings: QRDQNSettings, context: Context) -> None:
        super().__init__(settings, context)
        self.policy = context.build_policy("quantiles", quantiles=settings.quantiles)
        self.optimiser = self.build_optimiser(self.policy.model)
        self.target = Target(self.optimiser)

    def learn(self, transitions: Transitions, step: int) -> None:
        if self.crossings(step, self.settings.target_every):
            self.target.follow()
        super().learn(transitions, step)

    def update(self, batch: Batch) -> dict[str, Tensor]:
        with torch.no_grad():
            next_quantiles = self.target(self.policy.encoder(batch.next_observation))
            target = quantile_target(batch.reward, batch.discount, next_quantiles, batch.next_mask)
        quantiles = quantiles_of(self.policy.model(self.policy.encoder(batch.observation)), batch.action)
        each = quantile_huber(quantiles, target)
        loss = (each if batch.weight is None else each * batch.weight).mean()
        self.optimiser.minimise(loss)
        return {"loss": loss, "value": quantiles, "error": (target - quantiles.detach()).mean(dim=1)}
