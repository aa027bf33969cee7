"""REINFORCE (Williams 1992) with a learnt baseline."""

from typing import Any

import numpy as np
import torch
from pydantic import Field

from agentzoo.learning import (
    Context,
    Experience,
    OnPolicyAlgorithm,
    OnPolicySettings,
    Rollout,
    Transitions,
    discounted_sums,
)
from agentzoo.registry import Size
from agentzoo.zoo.spaces import Spaces
from agentzoo_plugins.algorithms.actor_critic import on_policy_defaults


class ReinforceSettings(OnPolicySettings):
    longest_episode: Size = Field(1_000, description="steps; a longer one is learnt from in pieces, as if cut short")


class Reinforce(OnPolicyAlgorithm):
    """One gradient step whenever episodes end, on the whole of those episodes."""

    Settings = ReinforceSettings
    saved = ["episodes", "lengths"]
    settings: ReinforceSettings

    @classmethod
    def defaults(cls, spaces: Spaces) -> dict[str, Any]:
        algo = {"lr": 2e-3, "critic_lr": 1e-2}
        return on_policy_defaults(spaces, {"steps": 80_000, "env": {"copies": 8}, "algo": algo})

    def __init__(self, settings: ReinforceSettings, context: Context) -> None:
        super().__init__(settings, context)
        self.episodes = Rollout(context, settings.longest_episode, "algo.longest_episode")
        self.lengths, self._copies = np.zeros(context.copies, np.int64), np.arange(context.copies)

    def learn(self, transitions: Transitions, step: int) -> None:
        self.episodes.write((self.lengths, self._copies), transitions)
        self.lengths += 1
        ended = transitions.terminated | transitions.truncated | (self.lengths == self.settings.longest_episode)
        if ended.any():
            self.follow_schedules(step)
            self.latest = self.descend(self._experience(ended, transitions.next_observation[ended]))
            self.updates += 1
            self.lengths[ended] = 0

    def _experience(self, ended: np.ndarray, last_observations: np.ndarray) -> Experience:
        """The episodes that have ended, one after another."""
        copies, times = np.nonzero(np.arange(self.lengths.max()) < (self.lengths * ended)[:, None])
        steps = {name: column[times, copies] for name, column in self.episodes.columns.items()}
        values = self.values(torch.from_numpy(np.concatenate([steps["observation"], last_observations])))
        baseline, beyond = values[: len(times)], values[len(times) :].numpy()
        reward, discount = steps["reward"], self.settings.gamma * ~steps["terminated"]
        last = self.lengths[ended].cumsum() - 1
        reward[last] += discount[last] * beyond  # for an episode that was cut short
        discount[last] = 0
        returns = torch.from_numpy(discounted_sums(reward, discount))
        observation, action = torch.from_numpy(steps["observation"]), torch.from_numpy(steps["action"])
        mask = torch.from_numpy(steps["mask"]) if self.context.masked else None
        return Experience(observation, action, returns - baseline, returns, mask)

    def abandon_episodes(self) -> None:
        self.lengths[:] = 0
