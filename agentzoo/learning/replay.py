"""Experience replay with n-step returns and optional priorities."""

from typing import Any, NamedTuple

import numpy as np
import torch
from torch import Tensor

from agentzoo.learning.frames import FrameCodec, references_from_state, references_to_state
from agentzoo.learning.interfaces import Context, Transitions
from agentzoo.learning.memory import require_memory
from agentzoo.learning.priorities import SumTree
from agentzoo.learning.state import Stateful

PRIORITY_FLOOR = 0.01  # added to each error, so that every transition can be drawn again


class Batch(NamedTuple):
    """The same tensors every time, refilled by each `sample`."""

    observation: Tensor  # packed: pass it through `policy.encoder`
    action: Tensor
    reward: Tensor  # the discounted sum over up to n steps
    discount: Tensor  # gamma to the power of those steps, or 0 after a termination
    next_observation: Tensor  # after those steps
    weight: Tensor | None = None  # corrects for prioritised sampling; its mean is 1


class Replay(Stateful):
    """A ring of transitions.

    Each enters as a one-step transition and grows by a step whenever its copy moves on, until it spans n steps or its
    episode ends. Every row is thus valid at all times, and sampling is a plain gather.
    """

    saved = ("size", "cursor", "growing", "tree", "top_priority")

    def __init__(
        self,
        context: Context,
        capacity: int,
        batch_size: int,
        gamma: float,
        n_step: int = 1,
        priority_exponent: float = 0.0,
    ) -> None:
        first, copies = context.first_observations, context.copies
        self.rng, self.gamma, self.n_step, self.priority_exponent = context.rng, gamma, n_step, priority_exponent
        self.capacity = max(capacity // copies, n_step) * copies
        self.size = self.cursor = 0
        self.growing = np.zeros(copies, dtype=np.int64)  # how many of each copy's latest rows can still grow
        self._lags = np.arange(1, n_step)[:, None]

        discrete = context.spaces.action_kind == "discrete"
        action = np.zeros((), np.int64) if discrete else np.zeros(context.spaces.action_size, np.float32)
        number = np.zeros((), np.float32)
        examples = [first[0], action, number, number, first[0]]  # in the order of `Batch`
        self.codec = FrameCodec(copies, first.shape[1:]) if context.spaces.images else None
        stored = np.empty(self.codec.depth, dtype=object) if self.codec else first[0]
        row_bytes = 2 * stored.nbytes + action.nbytes + 16 + (self.codec.bytes_per_step(first) if self.codec else 0)
        require_memory(self.capacity * row_bytes, f"A replay of {self.capacity:,} transitions", "algo.buffer_size")
        require_memory(batch_size * first[0].size * 16, f"A batch of {batch_size:,}", "algo.batch_size")

        self.observations = np.empty((self.capacity, 2, *stored.shape), stored.dtype)  # before and after
        self.actions = np.empty((self.capacity, *action.shape), action.dtype)
        self.rewards, self.discounts = np.empty((2, self.capacity), np.float32)
        self.tree, self.top_priority = SumTree(self.capacity) if priority_exponent else None, 1.0

        examples += [number] if self.tree else []
        self._staging = [np.zeros((batch_size, *example.shape), example.dtype) for example in examples]
        self._on_host = [torch.from_numpy(array) for array in self._staging]
        self.batch = Batch(*(tensor.to(context.device) for tensor in self._on_host))
        self._on_cpu = context.device.type == "cpu"
        self._drawn = np.zeros(batch_size, dtype=np.int64)

    def add(self, step: Transitions) -> None:
        before, after = step.observation, step.next_observation
        if self.codec:
            before, after = self.codec.encode(before), self.codec.encode(after)
        discount = self.gamma * ~step.terminated
        if self.n_step > 1:
            self._grow(step.reward, discount, after)
            self.growing = (self.growing + 1) * ~(step.terminated | step.truncated)
        rows = slice(self.cursor, self.cursor + len(discount))
        self.observations[rows, 0], self.observations[rows, 1] = before, after
        self.actions[rows], self.rewards[rows], self.discounts[rows] = step.action, step.reward, discount
        if self.tree:
            self.tree.set(np.arange(rows.start, rows.stop), self.top_priority)
        self.size, self.cursor = max(self.size, rows.stop), rows.stop % self.capacity

    def _grow(self, reward: np.ndarray, discount: np.ndarray, after: np.ndarray) -> None:
        lag, copy = np.nonzero(self._lags <= self.growing)
        rows = (self.cursor + copy - (lag + 1) * len(reward)) % self.capacity
        so_far = self.discounts[rows]
        self.rewards[rows] += so_far * reward[copy]
        self.discounts[rows] = so_far * discount[copy]
        self.observations[rows, 1] = after[copy]

    def abandon_episodes(self) -> None:
        self.growing[:] = 0

    def sample(self, importance_exponent: float = 1.0) -> Batch:
        before, action, reward, discount, after, *weight = self._staging
        uniform = self.rng.random(len(reward))
        if self.tree:
            rows = self.tree.find((np.arange(len(uniform)) + uniform) / len(uniform))  # one from each stratum
            correction = self.tree.leaves[rows] ** -importance_exponent
            weight[0][:] = correction / correction.mean()
        else:
            rows = (uniform * self.size).astype(np.int64)
        self._drawn = rows
        pairs = self.observations.take(rows, axis=0)
        if self.codec:
            self.codec.decode(pairs[:, 0], before)
            self.codec.decode(pairs[:, 1], after)
        else:
            before[:], after[:] = pairs[:, 0], pairs[:, 1]
        action[:], reward[:], discount[:] = self.actions.take(rows, axis=0), self.rewards[rows], self.discounts[rows]
        if not self._on_cpu:
            for on_device, on_host in zip(self.batch, self._on_host, strict=False):
                on_device.copy_(on_host)  # type: ignore[union-attr]
        return self.batch

    def prioritise(self, error: Tensor) -> None:
        """Give the latest batch its priorities, from [B] TD errors. This waits for the device."""
        if self.tree:
            priority = (np.abs(error.numpy(force=True)) + PRIORITY_FLOOR) ** self.priority_exponent
            if not np.isfinite(highest := float(priority.max())):
                raise FloatingPointError("a TD error is not finite")
            self.tree.set(self._drawn, priority)
            self.top_priority = max(self.top_priority, highest)

    def state_dict(self) -> dict[str, Any]:
        observations = self.observations[: self.size]
        return super().state_dict() | {
            "observations": references_to_state(observations) if self.codec else observations,
            **{name: getattr(self, name)[: self.size] for name in ("actions", "rewards", "discounts")},
        }

    def load_state_dict(self, state: dict[str, Any]) -> None:
        super().load_state_dict(state)
        observations = state["observations"]
        self.observations[: self.size] = references_from_state(observations) if self.codec else observations
        for name in ("actions", "rewards", "discounts"):
            getattr(self, name)[: self.size] = state[name]
