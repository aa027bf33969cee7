"""Draw indices in proportion to their priorities."""

import numpy as np

from agentzoo.learning.state import Stateful

BRANCHES = 32


class SumTree(Stateful):
    """A wide tree has few levels, and each level costs the same few NumPy calls whatever its width."""

    saved = ["leaves"]

    def __init__(self, size: int) -> None:
        self._levels: list[np.ndarray] = []  # leaves first; each row's sum is one item of the next level
        while size > 1 or not self._levels:
            size = -(-size // BRANCHES)
            self._levels.append(np.zeros((size, BRANCHES)))
        self.leaves = self._levels[0].reshape(-1)

    def set(self, index: np.ndarray, priority: np.ndarray | float) -> None:
        self.leaves[index] = priority
        # Sums are recomputed, never adjusted, so rounding errors cannot pile up.
        for level, parents in zip(self._levels, self._levels[1:], strict=False):
            index = index // BRANCHES
            parents.reshape(-1)[index] = level[index].sum(axis=1)

    def find(self, quantiles: np.ndarray) -> np.ndarray:
        """The leaf at each quantile, in [0, 1), of the total priority. Never one whose priority is 0."""
        index, rows = np.zeros(len(quantiles), dtype=np.int64), np.arange(len(quantiles))
        remaining = quantiles * self._levels[-1].sum()
        for level in reversed(self._levels):
            children = level[index]
            ends = children.cumsum(axis=1)
            remaining = np.minimum(np.maximum(remaining, 0), np.nextafter(ends[:, -1], 0))
            child = (ends > remaining[:, None]).argmax(axis=1)
            remaining -= (ends - children)[rows, child]
            index = index * BRANCHES + child
        return index

    def load_state_dict(self, state: dict[str, np.ndarray]) -> None:
        super().load_state_dict(state)
        for level, parents in zip(self._levels, self._levels[1:], strict=False):
            parents.reshape(-1)[: len(level)] = level.sum(axis=1)
