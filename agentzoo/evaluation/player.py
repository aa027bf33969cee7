"""A policy as evaluation uses it: greedy actions and state values, whatever the number of observations."""

import itertools
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import torch

from agentzoo.environments import pack
from agentzoo.policies import Critic, Policy
from agentzoo.policies.masks import read_masks
from agentzoo.zoo.manifest import Objective


def block_size(policy: Policy) -> int:
    """Rows per forward pass. It is fixed because kernels round differently for batches of different sizes."""
    return 4 if policy.spaces.images else 32


@dataclass
class Player:
    """Not to be shared between threads."""

    policy: Policy
    mask_key: str = ""
    critic: Critic | None = None
    objective: Objective | None = None  # without it no values are asked for
    _actor: Any = field(default=None, init=False)

    def masks(self, infos: Sequence[dict[str, Any]]) -> np.ndarray | None:
        return read_masks(infos, self.mask_key, self.policy.spaces) if self.mask_key else None

    def decide(self, observations: list[Any], masks: np.ndarray | None) -> tuple[np.ndarray, list[float]]:
        """The greedy actions, and each state's value if the agent predicts one."""
        block, count = block_size(self.policy), len(observations)
        packed = pack(self.policy.spaces, [*observations, *itertools.repeat(observations[0], -count % block)])
        self._actor = self._actor or self.policy.actor(packed[:block])
        actions, values = [], []
        for start in range(0, count, block):
            outputs = self._actor(packed[start : start + block])
            if masks is not None:
                outputs = outputs.masked(masks.take(range(start, start + block), axis=0, mode="clip"))
            actions.append(outputs.greedy.copy())
            if self.objective is None:
                continue
            if outputs.values is not None:
                values += outputs.values.max(axis=1).tolist()
            elif outputs.value is not None:
                values += outputs.value.tolist()
            elif self.critic is not None:
                values += self._ask_critic(self.critic, packed[start : start + block], actions[-1])
        return np.concatenate(actions)[:count], values[:count]

    def _ask_critic(self, critic: Critic, packed: np.ndarray, actions: np.ndarray) -> list[float]:
        device = self.policy.device
        with torch.inference_mode():
            state = self.policy.encoder(torch.from_numpy(packed).to(device))
            return critic(state, torch.from_numpy(actions).to(device)).tolist()
