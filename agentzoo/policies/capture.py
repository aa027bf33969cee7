"""Record a tensor function's kernels once, then replay them: for a CPU what a CUDA graph is for a GPU.

With small networks most of an update's time goes to modules, autograd, views and allocation. A replay has none of
those. It runs the same kernels on the same numbers, so its results are the same to the bit.
"""

import functools
from collections.abc import Callable, Iterator
from contextlib import suppress
from typing import Generic, TypeVar

import numpy as np
import torch
from torch import Tensor
from torch._ops import OpOverload

from agentzoo.policies.recording import Call, Recorder
from agentzoo.policies.streamlining import streamlined

ResultT = TypeVar("ResultT")
Kernel = Callable[[], object]
Forward = Callable[[Tensor], dict[str, Tensor]]
OnArrays = tuple[Callable[[np.ndarray], None], dict[str, np.ndarray]]  # a function, and the arrays that it refreshes

ARITHMETIC = ("add", "sub", "mul", "div")


def is_capturable(part: object) -> bool:
    """A class must say so itself, since a subclass may add Python logic that a replay would skip."""
    return bool(vars(type(part)).get("capturable"))


class Captured(Generic[ResultT]):
    """Calls `function` once, and from then on refreshes the tensors that it returned.

    The function takes its input from tensors that are refilled in place. Its shapes, Python numbers and branches must
    be the same at every call.
    """

    def __init__(self, function: Callable[[], ResultT]) -> None:
        self._function = function
        self._calls: list[Call] | None = None
        self._kernels: list[Kernel] = []

    def __call__(self) -> ResultT:
        if self._calls is None:
            with Recorder() as recorder:
                self._result = self._function()
            self._calls = streamlined(recorder)
            return self._result
        with torch.inference_mode():
            if self._kernels:
                for kernel in self._kernels:
                    kernel()
            else:
                self._kernels = [_run_and_bind(call) for call in self._calls]
        return self._result


def captured_on_arrays(forward: Forward, example: np.ndarray) -> OnArrays:
    staged = example.copy()
    replay = Captured(torch.no_grad()(functools.partial(forward, torch.from_numpy(staged))))

    def refresh(array: np.ndarray) -> None:
        staged[:] = array
        replay()

    return refresh, {name: tensor.detach().numpy() for name, tensor in replay().items()}


def _run_and_bind(call: Call) -> Kernel:
    """Repeat the call by the quickest route that takes its arguments, and return that route."""
    for kernel in _routes(call):
        with suppress(TypeError):  # raised by argument parsing, before anything is changed
            kernel()
            return kernel
    raise TypeError(f"{call.op} cannot be replayed")


def _takes_a_number(call: Call) -> bool:
    arithmetic = call.op._opname.rstrip("_") in ARITHMETIC and call.op._overloadname == "Tensor"
    return arithmetic and type(call.args[1]) in (int, float) and getattr(call.args[0], "dtype", None) == torch.float32


def _routes(call: Call) -> Iterator[Kernel]:
    """Ways to make the call write where its results were first put. `torch.f` is quicker than `torch.ops.aten.f`."""
    op, args, kwargs, results = call
    if _takes_a_number(call):
        args = (args[0], args[0].new_tensor(args[1]), *args[2:])  # or each call would convert the number anew
    public = getattr(torch._C._VariableFunctions, op._opname, None) if op.namespace == "aten" else None
    if op._schema.is_mutable:
        yield from (functools.partial(function, *args, **kwargs) for function in (public, op) if function)
        return
    if op is torch.ops.aten.clone.default and results[0] is not None:  # its `out` form copies twice
        yield functools.partial(results[0].copy_, args[0])
    writer = _writing_overload(op)
    # Losses use their output as scratch space, and warn as they resize it.
    if writer and all(result is not None for result in results) and not op._opname.endswith("_loss"):
        names = [argument.name for argument in writer._schema.arguments if argument.is_out]
        if public and len(results) == 1:
            yield functools.partial(public, *args, **kwargs, out=results[0])
        if len(names) == len(results):
            yield functools.partial(writer, *args, **kwargs, **dict(zip(names, results, strict=True)))

    def compute_and_copy() -> None:
        fresh = op(*args, **kwargs)
        for kept, new in zip(results, fresh if isinstance(fresh, tuple | list) else [fresh], strict=True):
            if kept is not None:
                kept.copy_(new)

    yield compute_and_copy


@functools.cache
def _writing_overload(op: OpOverload) -> OpOverload | None:
    def inputs(overload: OpOverload) -> list[tuple[str, str]]:
        return [(argument.name, str(argument.type)) for argument in overload._schema.arguments if not argument.is_out]

    overloads = (getattr(op.overloadpacket, name) for name in op.overloadpacket.overloads())
    return next((other for other in overloads if other._schema.is_mutable and inputs(other) == inputs(op)), None)
