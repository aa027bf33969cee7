"""Save and restore whatever a run must remember."""

from collections.abc import Sequence
from typing import Any, ClassVar

import numpy as np
import torch
from torch import Tensor, nn


class Stateful:
    """Name in `saved` each attribute that changes during training, and checkpoints will carry it.

    It may hold a module, tensor, array, NumPy generator, another `Stateful`, or JSON data. A subclass names only its
    own additions.
    """

    saved: ClassVar[Sequence[str]] = []

    def _saved_names(self) -> list[str]:
        return [name for cls in type(self).__mro__ for name in vars(cls).get("saved", ())]

    def state_dict(self) -> dict[str, Any]:
        """Nested dicts of arrays and JSON data. The arrays are not copies."""
        return {name: _state_of(getattr(self, name)) for name in self._saved_names()}

    def load_state_dict(self, state: dict[str, Any]) -> None:
        for name in self._saved_names():
            setattr(self, name, _restored(getattr(self, name), state[name]))


def _state_of(value: Any) -> Any:
    if isinstance(value, Stateful):
        return value.state_dict()
    if isinstance(value, nn.Module):
        return {name: _state_of(tensor) for name, tensor in value.state_dict().items()}
    if isinstance(value, Tensor):
        return value.detach().cpu().numpy()
    if isinstance(value, np.random.Generator):
        return value.bit_generator.state
    return value.item() if isinstance(value, np.generic) else value


def _restored(value: Any, state: Any) -> Any:
    """Restore in place where possible, since other objects hold views of these."""
    if isinstance(value, Stateful):
        value.load_state_dict(state)
    elif isinstance(value, nn.Module):
        value.load_state_dict({name: torch.tensor(array) for name, array in state.items()})
    elif isinstance(value, Tensor):
        value.detach().copy_(torch.tensor(state))
    elif isinstance(value, np.random.Generator):
        value.bit_generator.state = state
    elif isinstance(value, np.ndarray) and value.shape == np.shape(state):
        value[...] = state
    else:
        return state
    return value
