"""What the methods that follow the gradient of their own stochastic policy share."""

from abc import abstractmethod
from typing import Annotated

import numpy as np
import torch
from pydantic import Field
from torch import Tensor

from agentzoo.learning import distributions, losses
from agentzoo.learning.interfaces import Algorithm, Context, Exploration, Transitions
from agentzoo.learning.optimiser import Optimiser, OptimiserSettings
from agentzoo.learning.returns import generalised_advantages
from agentzoo.learning.rollout import Experience, Rollout
from agentzoo.learning.schedules import ScheduledAmount
from agentzoo.policies import Critic
from agentzoo.registry import ADJUSTABLE, Amount, Fraction, Positive, Size


class OnPolicySettings(OptimiserSettings):
    gamma: Fraction = Field(0.99, description="discount")
    critic_lr: ScheduledAmount = Field(1e-3, description="the critic's learning rate")  # type: ignore[assignment]
    entropy_weight: Annotated[Amount, ADJUSTABLE] = Field(0.0, description="of the policy's entropy, as a bonus")
    normalise_advantages: bool = Field(False, description="to mean 0 and standard deviation 1 in each batch")
    initial_std: Positive = Field(0.5, description="of continuous actions, where finite bounds are -1 and 1")

    search_ranges = {
        "lr": "1e-4..1e-2:log",
        "critic_lr": "1e-4..2e-2:log",
        "gamma": [0.9, 0.95, 0.98, 0.99, 0.997],
        "entropy_weight": "1e-5..1e-1:log",
    }


class OnPolicyAlgorithm(Algorithm):
    """A stochastic policy and a critic of states, each with its own network and optimiser."""

    Settings = OnPolicySettings
    saved = ["critic", "actor_optimiser", "critic_optimiser"]
    settings: OnPolicySettings
    critic: Critic

    @classmethod
    def objection(cls, exploration: type[Exploration]) -> str:
        return "" if exploration.follows_policy else "it learns only from actions drawn from its own policy"

    def __init__(self, settings: OnPolicySettings, context: Context) -> None:
        super().__init__(settings, context)
        spaces = context.spaces
        if spaces.action_kind == "discrete":
            self.policy = context.build_policy("categorical")
        else:
            self.policy = context.build_policy("gaussian", initial_std=settings.initial_std)
        self.critic = context.place_critic(Critic(context.network, spaces, of_actions=False))
        self.actor_optimiser = Optimiser(self.policy.model, settings)
        self.critic_optimiser = Optimiser(self.critic, settings.model_copy(update={"lr": settings.critic_lr}))
        self.optimisers = [self.actor_optimiser, self.critic_optimiser]
        self.latest: dict[str, Tensor] = {}  # for the log

    def values(self, packed: Tensor) -> Tensor:
        """The critic's [B] estimates, on the CPU and with no gradient."""
        with torch.no_grad():
            return self.critic(self.policy.encoder(packed.to(self.context.device))).cpu()

    def judge(self, experience: Experience) -> tuple[Tensor, Tensor, Tensor]:
        """The encoded observations, the [B] log-probabilities of the actions, and the policy's [B] entropies."""
        device = self.context.device
        state, action = self.policy.encoder(experience.observation.to(device)), experience.action.to(device)
        raw = self.policy.model(state)
        if self.context.spaces.action_kind == "continuous":
            return state, *distributions.normal(raw[0], raw[1], action)
        mask = None if experience.mask is None else experience.mask.to(device)
        return state, *distributions.categorical(losses.allowed(raw, mask), action)

    def policy_loss(self, log_probability: Tensor, advantage: Tensor) -> Tensor:
        return losses.policy_gradient(log_probability, advantage)

    def descend(self, experience: Experience) -> dict[str, Tensor]:
        """One gradient step for the policy and one for the critic. Returns numbers for the log."""
        settings, device = self.settings, self.context.device
        state, log_probability, entropies = self.judge(experience)
        advantage = experience.advantage.to(device)
        if settings.normalise_advantages and len(advantage) > 1:
            advantage = losses.standardised(advantage)
        actor_loss, entropy = self.policy_loss(log_probability, advantage), entropies.mean()
        bonus = settings.entropy_weight
        self.actor_optimiser.minimise(actor_loss - bonus * entropy if bonus else actor_loss)
        loss = losses.squared_error(self.critic(state), experience.target.to(device))
        self.critic_optimiser.minimise(loss)
        return {"loss": loss, "actor_loss": actor_loss, "entropy": entropy}

    def follow_schedules(self, step: int) -> None:
        for optimiser in self.optimisers:
            optimiser.follow_schedule(step)

    def note(self, metrics: dict[str, float]) -> None:
        self.latest |= {name: torch.tensor(number) for name, number in metrics.items()}

    def metrics(self, step: int) -> dict[str, float]:
        rates = {"lr": self.settings.lr(step), "critic_lr": self.settings.critic_lr(step)}
        return {name: tensor.item() for name, tensor in self.latest.items()} | rates


class RolloutSettings(OnPolicySettings):
    rollout_steps: Size = Field(5, description="steps of each copy between updates")

    search_ranges = {"rollout_steps": "2..64:log"}


class RolloutAlgorithm(OnPolicyAlgorithm):
    """Gathers `rollout_steps` from every copy, fills `self.experience` from them, and calls `improve`."""

    Settings = RolloutSettings
    saved = ["rollout", "filled"]
    settings: RolloutSettings

    def __init__(self, settings: RolloutSettings, context: Context, trace: float) -> None:
        """`trace` is the lambda of generalised advantage estimation."""
        super().__init__(settings, context)
        self.trace, self.filled = trace, 0
        self.rollout = rollout = Rollout(context, settings.rollout_steps, "algo.rollout_steps")
        self._advantage, self._target = np.zeros_like(rollout["reward"]), np.zeros_like(rollout["reward"])
        estimates = (torch.from_numpy(array).flatten() for array in (self._advantage, self._target))
        self.experience = Experience(
            rollout.rows("observation"), rollout.rows("action"), next(estimates), next(estimates), rollout.rows("mask")
        )
        both = [rollout.rows("observation"), rollout.rows("next_observation")]
        self._values = self.captured(lambda: self.values(torch.cat(both)))

    @abstractmethod
    def improve(self) -> None:
        """Learn from `self.experience`, and count the `updates`."""

    def learn(self, transitions: Transitions, step: int) -> None:
        self.rollout.write(self.filled, transitions)
        self.filled = (self.filled + 1) % self.settings.rollout_steps
        if not self.filled:
            self._estimate_advantages()
            self.follow_schedules(step)
            self.improve()

    def _estimate_advantages(self) -> None:
        reward, terminated = self.rollout["reward"], self.rollout["terminated"]
        value, next_value = self._values().numpy().reshape(2, *reward.shape)
        discount, ended = self.settings.gamma * ~terminated, terminated | self.rollout["truncated"]
        self._advantage[:] = generalised_advantages(reward, discount, value, next_value, ended, self.trace)
        self._target[:] = self._advantage + value

    def abandon_episodes(self) -> None:
        self.rollout["truncated"][self.filled - 1] = True
