"""How many threads torch gets."""

import os
from collections.abc import Iterator
from contextlib import contextmanager

import torch

from agentzoo.zoo.spaces import Spaces

MAX_DEFAULT_THREADS = 4


def usable_cores() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


def default_threads(spaces: Spaces) -> int:
    """`OMP_NUM_THREADS` if it is set. Otherwise a few for convolutions, and one for networks too small to share out."""
    if (asked := os.environ.get("OMP_NUM_THREADS", "")).isdecimal() and int(asked):
        return int(asked)
    return min(usable_cores(), MAX_DEFAULT_THREADS) if spaces.images else 1


@contextmanager
def torch_threads(count: int) -> Iterator[None]:
    before = torch.get_num_threads()
    torch.set_num_threads(count)
    try:
        yield
    finally:
        torch.set_num_threads(before)
