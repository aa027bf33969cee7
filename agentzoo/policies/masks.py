"""Action masks, as environments give them in `info`."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from agentzoo.errors import IncompatibleError, suggest
from agentzoo.zoo.spaces import Spaces


def read_masks(infos: Sequence[dict[str, Any]], key: str, spaces: Spaces) -> np.ndarray:
    """[B, A] the allowed actions."""
    if spaces.action_kind != "discrete" or spaces.action.shape:
        raise IncompatibleError(f"env.action_mask needs a Discrete action space, not {spaces.action}.")
    for info in infos:
        if key not in info:
            raise IncompatibleError(
                f"env.action_mask is {key!r}, which is not in the environment's info. {suggest(key, info)}"
            )
        if np.shape(info[key]) != (spaces.action_size,):
            raise IncompatibleError(f"info[{key!r}] has shape {np.shape(info[key])}, not ({spaces.action_size},).")
    masks = np.array([info[key] for info in infos], dtype=bool)
    return masks | ~masks.any(axis=1, keepdims=True)  # a final state may allow nothing, and a maximum needs something
