"""Record a tensor function's kernels once, then replay them: for a CPU what a CUDA graph is for a GPU.

With small networks most of an update's time goes to modules, autograd, views and allocation. A replay has none of
those. It runs the same kernels on the same memory, so its results are the same to the bit.
"""

import functools
from collections import Counter
from collections.abc import Callable, Iterator
from contextlib import suppress
from itertools import takewhile
from typing import Any, Generic, NamedTuple, TypeVar

import numpy as np
import torch
from torch import Tensor
from torch._ops import OpOverload
from torch.utils._python_dispatch import TorchDispatchMode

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
        self._calls: list[_Call] | None = None
        self._kernels: list[Kernel] = []

    def __call__(self) -> ResultT:
        if self._calls is None:
            with Recorder() as recorder:
                self._result = self._function()
            self._calls = list(_without_copies(list(_worth_replaying(recorder.calls)), self._result))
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


class _Call(NamedTuple):
    op: OpOverload
    args: tuple[Any, ...]
    kwargs: dict[str, Any]
    results: list[Tensor | None]

    @property
    def inputs(self) -> tuple[object, ...]:
        return self.args, self.kwargs

    def written(self) -> Iterator[Tensor]:
        """The arguments that it changes in place."""
        for position, argument in enumerate(self.op._schema.arguments):
            if argument.alias_info and argument.alias_info.is_write:
                yield from _tensors(
                    self.args[position] if position < len(self.args) else self.kwargs.get(argument.name)
                )


class Recorder(TorchDispatchMode):
    def __init__(self) -> None:
        super().__init__()
        self.calls: list[_Call] = []

    def tensors(self) -> Iterator[Tensor]:
        """All that the calls read or made."""
        return _tensors([(call.inputs, call.results) for call in self.calls])

    @classmethod
    def _should_skip_dynamo(cls) -> bool:
        return False  # or torch imports its compiler, which takes over a second

    def __torch_dispatch__(self, op: OpOverload, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        if {torch.Tag.data_dependent_output, torch.Tag.dynamic_output_shape} & set(op.tags):
            raise TypeError(f"{op} depends on a tensor's values, so this code is not capturable")
        result = op(*args, **(kwargs or {}))
        results = list(result) if isinstance(result, tuple | list) else [result]
        self.calls.append(
            _Call(op, _plain(args), {key: _plain(arg) for key, arg in (kwargs or {}).items()}, _plain(results))
        )
        return result


def _plain(value: Any) -> Any:
    """Tensors as they are laid out now, on the same memory, without their autograd history."""
    if isinstance(value, tuple | list):
        return type(value)(map(_plain, value))
    return value.detach() if isinstance(value, Tensor) else value


def _tensors(value: Any) -> Iterator[Tensor]:
    if isinstance(value, Tensor):
        yield value
    elif isinstance(value, tuple | list | dict):
        for item in value.values() if isinstance(value, dict) else value:
            yield from _tensors(item)


def _address(tensor: Tensor) -> int:
    return tensor.untyped_storage().data_ptr()


def _memory(tensors: Any) -> set[int]:
    return set(map(_address, _tensors(tensors)))


def _worth_replaying(calls: list[_Call]) -> Iterator[_Call]:
    """Leave out views, which follow their base, blank tensors, and results that cannot change."""
    overwritten = _memory([tensor for call in calls for tensor in call.written()])
    constant: set[int] = set()
    for call in calls:
        read, made = _memory(call.inputs), _memory(call.results)
        if call.op._schema.is_mutable:
            if torch.Tag.inplace_view not in call.op.tags:
                yield call
        elif not (made <= read or "empty" in call.op._opname):
            fixed = read <= constant or call.op._opname in ("ones_like", "zeros_like", "new_zeros")
            if fixed and not made & overwritten and torch.Tag.nondeterministic_seeded not in call.op.tags:
                constant |= made
            else:
                yield call


def _without_copies(calls: list[_Call], returned: object) -> Iterator[_Call]:
    """Make results that are only gathered somewhere, as gradients are, right there."""
    uses = Counter(map(_address, _tensors([returned, [call.inputs for call in calls]])))
    for position, call in enumerate(calls):
        if call.op is not torch.ops.aten._foreach_copy_.default:
            yield call
            continue
        makers, left = _latest_makers(calls[:position], untouched=_memory(call.args[0])), []
        for home, made in zip(*call.args[:2], strict=True):
            if (maker := makers.get(_address(made))) and uses[_address(made)] == 1 and _can_stand_in(home, made):
                (result,) = _tensors(maker.results)
                maker.results[0] = home.as_strided(result.shape, result.stride())
            else:
                left.append((home, made))
        if left:
            yield call._replace(args=tuple(map(list, zip(*left, strict=True))))


def _latest_makers(calls: list[_Call], untouched: set[int]) -> dict[int, _Call]:
    """The calls with one result, by its address, since the last that used any memory in `untouched`."""
    since = takewhile(lambda call: not untouched & _memory([call.inputs, call.results]), reversed(calls))
    return {address: call for call in since if len(call.results) == 1 for address in _memory(call.results)}


def _can_stand_in(home: Tensor, made: Tensor) -> bool:
    ours, theirs = ((tensor.dtype, tensor.shape, tensor.squeeze().stride()) for tensor in (home, made))
    return ours == theirs and made.nbytes == made.untyped_storage().nbytes()


def _run_and_bind(call: _Call) -> Kernel:
    """Repeat the call by the quickest route that takes its arguments, and return that route."""
    for kernel in _routes(call):
        with suppress(TypeError):  # raised by argument parsing, before anything is changed
            kernel()
            return kernel
    raise TypeError(f"{call.op} cannot be replayed")


def _takes_a_number(call: _Call) -> bool:
    arithmetic = call.op._opname.rstrip("_") in ARITHMETIC and call.op._overloadname == "Tensor"
    return arithmetic and type(call.args[1]) in (int, float) and getattr(call.args[0], "dtype", None) == torch.float32


def _routes(call: _Call) -> Iterator[Kernel]:
    """Ways to make the call write where its results were first put. `torch.f` is quicker than `torch.ops.aten.f`."""
    op, args, kwargs, results = call
    if _takes_a_number(call):
        args = (args[0], args[0].new_tensor(args[1]), *args[2:])  # or each call would convert the number anew
    public = getattr(torch._C._VariableFunctions, op._opname, None) if op.namespace == "aten" else None
    if op._schema.is_mutable:
        yield from (functools.partial(function, *args, **kwargs) for function in (public, op) if function)
        return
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
