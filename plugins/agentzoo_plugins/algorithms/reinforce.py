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
    """One gradient step for each episode, as it ends."""

    Settings = ReinforceSettings
    saved = ("episodes", "lengths")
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
        for copy in ended.nonzero()[0]:
            self.follow_schedules(step)
            self.latest = self.descend(self._experience(copy))
            self.updates += 1
            self.lengths[copy] = 0

    def _experience(self, copy: int) -> Experience:
        episode = {name: column[: self.lengths[copy], copy] for name, column in self.episodes.columns.items()}
        states = torch.from_numpy(np.concatenate([episode["observation"], episode["next_observation"][-1:]]))
        values = self.values(states)
        discount = self.settings.gamma * ~episode["terminated"]
        returns = torch.from_numpy(discounted_sums(episode["reward"], discount, values[-1].item()))
        mask = torch.from_numpy(episode["mask"]) if self.context.masked else None
        return Experience(states[:-1], torch.from_numpy(episode["action"]), returns - values[:-1], returns, mask)

    def abandon_episodes(self) -> None:
        self.lengths[:] = 0
