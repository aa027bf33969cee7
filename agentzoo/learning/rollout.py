"""The latest steps of every environment copy, in order."""

from typing import Any, NamedTuple

import numpy as np
import torch
from torch import Tensor

from agentzoo.learning.interfaces import Context, Transitions
from agentzoo.learning.memory import require_memory
from agentzoo.learning.state import Stateful


class Experience(NamedTuple):
    """Steps to learn from, one in each row, with what is known of their outcome."""

    observation: Tensor  # packed: pass it through `policy.encoder`
    action: Tensor
    advantage: Tensor
    target: Tensor  # for the critic
    mask: Tensor | None = None  # the actions that were allowed


class Rollout(Stateful):
    """The fields of `Transitions` as [T, B, ...] arrays, which are refilled in place."""

    def __init__(self, context: Context, length: int, setting: str) -> None:
        """`setting` is what the user should lower if this is too large."""
        first, spaces = context.first_observations[0], context.spaces
        discrete, flag = spaces.action_kind == "discrete", np.zeros((), bool)
        examples = {
            "observation": first,
            "action": np.zeros((), np.int64) if discrete else np.zeros(spaces.action_size, np.float32),
            "reward": np.zeros((), np.float32),
            "terminated": flag,
            "truncated": flag,
            "next_observation": first,
            **({"mask": np.zeros(spaces.action_size, bool)} if context.masked else {}),
        }
        rows = length * context.copies
        # Every row also passes through a network at once, as floats.
        require_memory(rows * (first.size * 16 + 4096), f"A rollout of {rows:,} steps", setting)
        self.columns = {
            name: np.zeros((length, context.copies, *row.shape), row.dtype) for name, row in examples.items()
        }

    def __getitem__(self, name: str) -> np.ndarray:
        return self.columns[name]

    def write(self, where: Any, transitions: Transitions) -> None:
        """`where` is a time, or a pair of arrays that gives each copy its own."""
        for name, column in self.columns.items():
            column[where] = getattr(transitions, name)

    def rows(self, name: str) -> Any:
        """A column as a [T * B, ...] tensor on the same memory, or None for the mask of a run that has none."""
        return torch.from_numpy(self.columns[name]).flatten(0, 1) if name in self.columns else None

    def state_dict(self) -> dict[str, Any]:
        return dict(self.columns)

    def load_state_dict(self, state: dict[str, Any]) -> None:
        for name, column in self.columns.items():
            column[...] = state[name]
