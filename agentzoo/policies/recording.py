"""A record of the kernels that a tensor function calls, and of the memory that they use."""

from collections import Counter
from collections.abc import Iterator
from typing import Any, NamedTuple

import torch
from torch import Tensor
from torch._ops import OpOverload
from torch.utils._python_dispatch import TorchDispatchMode


class Call(NamedTuple):
    op: OpOverload
    args: tuple[Any, ...]
    kwargs: dict[str, Any]
    results: list[Tensor | None]

    @property
    def inputs(self) -> tuple[object, ...]:
        return self.args, self.kwargs

    @property
    def operands(self) -> tuple[object, ...]:
        return self.inputs, self.results

    def written(self) -> Iterator[Tensor]:
        """The arguments that it changes in place."""
        for position, argument in enumerate(self.op._schema.arguments):
            if argument.alias_info and argument.alias_info.is_write:
                yield from tensors_in(
                    self.args[position] if position < len(self.args) else self.kwargs.get(argument.name)
                )


class Recorder(TorchDispatchMode):
    def __init__(self) -> None:
        super().__init__()
        self.calls: list[Call] = []

    def tensors(self) -> Iterator[Tensor]:
        """All that the calls read or made."""
        return tensors_in([call.operands for call in self.calls])

    def held_elsewhere(self) -> set[int]:
        """The addresses of the memory that anything but this record refers to, such as results and weights."""
        ours = Counter(tensor.untyped_storage() for tensor in self.tensors())
        # The storage's Python object counts as one more user.
        return {each.data_ptr() for each, count in ours.items() if torch._C._storage_Use_Count(each._cdata) > count + 1}

    @classmethod
    def _should_skip_dynamo(cls) -> bool:
        return False  # or torch imports its compiler, which takes over a second

    def __torch_dispatch__(self, op: OpOverload, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        if {torch.Tag.data_dependent_output, torch.Tag.dynamic_output_shape} & set(op.tags):
            raise TypeError(f"{op} depends on a tensor's values, so this code is not capturable")
        result = op(*args, **(kwargs or {}))
        results = list(result) if isinstance(result, tuple | list) else [result]
        self.calls.append(
            Call(op, _plain(args), {key: _plain(arg) for key, arg in (kwargs or {}).items()}, _plain(results))
        )
        return result


def _plain(value: Any) -> Any:
    """Tensors as they are laid out now, on the same memory, without their autograd history."""
    if isinstance(value, tuple | list):
        return type(value)(map(_plain, value))
    return value.detach() if isinstance(value, Tensor) else value


def tensors_in(value: Any) -> Iterator[Tensor]:
    if isinstance(value, Tensor):
        yield value
    elif isinstance(value, tuple | list | dict):
        for item in value.values() if isinstance(value, dict) else value:
            yield from tensors_in(item)


def address_of(tensor: Tensor) -> int:
    return tensor.untyped_storage().data_ptr()


def memory_of(tensors: Any) -> set[int]:
    return set(map(address_of, tensors_in(tensors)))
