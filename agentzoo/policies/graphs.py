"""Record a tensor function as a CUDA graph, so that all of its kernels start with one call."""

import functools
from collections.abc import Callable, Sequence
from typing import Generic

import numpy as np
import torch
from torch import Tensor
from torch.utils._pytree import tree_map_only

from agentzoo.policies.capture import Forward, OnArrays, ResultT
from agentzoo.policies.recording import Recorder

EAGER_CALLS = 3  # in which libraries choose their kernels and set up workspaces, as they cannot while recording


@functools.cache
def _recording_stream(device: torch.device) -> torch.cuda.Stream:
    """One for all graphs, since autograd ties a parameter to the stream that first used it."""
    return torch.cuda.Stream(device)


class Graphed(Generic[ResultT]):
    """The GPU's `Captured`, with the same demands on `function`. A result is valid until the next call.

    A graph would freeze whatever the function does on the CPU, so one that touches a tensor there is only called.
    """

    def __init__(self, function: Callable[[], ResultT], device: torch.device, pinned: Sequence[Tensor] = ()) -> None:
        """`pinned` are tensors on the CPU that the function only copies from or to, without blocking."""
        self._function, self._device, self._pinned = function, device, pinned
        self._eager_calls, self._uses_cpu = 0, False
        self._graph: torch.cuda.CUDAGraph | None = None

    def __call__(self) -> ResultT:
        if self._uses_cpu:
            return self._function()
        if self._graph is None:
            if self._eager_calls < EAGER_CALLS:
                return self._warm_up()
            graph, stream = torch.cuda.CUDAGraph(), _recording_stream(self._device)
            with torch.cuda.graph(graph, stream=stream, capture_error_mode="thread_local"):
                self._result = self._detached()  # recording runs nothing
            self._graph = graph
        self._graph.replay()
        return self._result

    def _warm_up(self) -> ResultT:
        self._eager_calls += 1
        stream, main = _recording_stream(self._device), torch.cuda.current_stream(self._device)
        stream.wait_stream(main)
        with torch.cuda.stream(stream), Recorder() as recorder:
            result = self._detached()
        main.wait_stream(stream)
        used = {tensor.data_ptr() for tensor in recorder.tensors() if tensor.is_cpu and tensor.numel()}
        self._uses_cpu = not used <= {tensor.data_ptr() for tensor in self._pinned}
        return result

    def _detached(self) -> ResultT:
        return tree_map_only(Tensor, Tensor.detach, self._function())


def graphed_on_arrays(forward: Forward, example: np.ndarray, device: torch.device) -> OnArrays:
    """The copies to the device and back are part of the graph."""
    staged = torch.from_numpy(example).pin_memory()
    with torch.no_grad():
        results = {name: tensor.cpu().pin_memory() for name, tensor in forward(staged.to(device)).items()}

    @torch.no_grad()
    def round_trip() -> None:
        for name, tensor in forward(staged.to(device, non_blocking=True)).items():
            results[name].copy_(tensor, non_blocking=True)

    replay, staged_array = Graphed(round_trip, device, [staged, *results.values()]), staged.numpy()

    def refresh(array: np.ndarray) -> None:
        staged_array[:] = array
        replay()
        torch.cuda.current_stream(device).synchronize()

    return refresh, {name: tensor.numpy() for name, tensor in results.items()}
