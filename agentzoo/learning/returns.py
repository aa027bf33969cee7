"""Returns and advantages, as pure functions of arrays whose first axis is time.

`discount` is gamma, or 0 where the episode terminated.
"""

import numpy as np


def discounted_sums(terms: np.ndarray, discount: np.ndarray) -> np.ndarray:
    """G_t = x_t + d_t G_{t+1}, up to the last step."""
    sums, ahead = np.empty_like(terms), 0.0
    for t in reversed(range(len(terms))):
        sums[t] = ahead = terms[t] + discount[t] * ahead
    return sums


def generalised_advantages(
    reward: np.ndarray, discount: np.ndarray, value: np.ndarray, next_value: np.ndarray, ended: np.ndarray, trace: float
) -> np.ndarray:
    """A_t = delta_t + d_t lambda A_{t+1}, within each episode (Schulman et al. 2016).

    A `trace` (lambda) of 0 gives the one-step TD error, and 1 the return up to the last step, less the value.
    """
    return discounted_sums(reward + discount * next_value - value, trace * discount * ~ended)
