"""The tensors in a file that `torch.save` wrote, read without torch and without unpickling."""

import functools
import io
import math
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from agentzoo_plugins.importers.pickles import MAX_PICKLE_BYTES, PERSISTENT, Record, items_of, read_pickle, sizes
from agentzoo_plugins.importers.reading import LimitError, Zip

MAX_NUMBERS = 64_000_000  # over all tensors, of which many can share one storage

_LEGACY_MAGIC = 0x1950A86A20F9469CFC6C
_DTYPES: dict[str, np.dtype] = {
    "torch.FloatStorage": np.dtype("<f4"),
    "torch.DoubleStorage": np.dtype("<f8"),
    "torch.HalfStorage": np.dtype("<f2"),
    "torch.LongStorage": np.dtype("<i8"),
}


class _View(NamedTuple):
    storage: str
    dtype: np.dtype
    offset: int
    shape: tuple[int, ...]
    strides: tuple[int, ...]


Storages = Callable[[str], bytes]


def read_state_dict(content: bytes) -> dict[str, np.ndarray]:
    """Read-only arrays by name. The device that they were saved from makes no difference."""
    views, storages = _open_zipped(content) if content.startswith(b"PK") else _open_legacy(content)
    if sum(math.prod(view.shape) for view in views.values()) > MAX_NUMBERS:
        raise LimitError(MAX_NUMBERS, "weights")
    arrays = {}
    for name, (storage, dtype, offset, shape, strides) in views.items():
        stored = storages(storage)
        end = offset + sum((size - 1) * stride for size, stride in zip(shape, strides, strict=True)) + 1
        if 0 in shape or end * dtype.itemsize > len(stored):
            raise ValueError(f"{name} lies outside its storage")
        arrays[name] = np.ndarray(shape, dtype, stored, offset * dtype.itemsize, [s * dtype.itemsize for s in strides])
    return arrays


def _open_zipped(content: bytes) -> tuple[dict[str, _View], Storages]:
    archive = Zip(content)
    folder = archive.names[0].partition("/")[0]
    if f"{folder}/byteorder" in archive.names and archive.read(f"{folder}/byteorder") != b"little":
        raise ValueError("it was written on a big-endian machine")
    views = _views(read_pickle(io.BytesIO(archive.read(f"{folder}/data.pkl", MAX_PICKLE_BYTES))))
    return views, functools.cache(lambda key: archive.read(f"{folder}/data/{key}"))


def _open_legacy(content: bytes) -> tuple[dict[str, _View], Storages]:
    """Before torch 1.6: five pickles, then each storage as its number of items and its bytes."""
    stream = io.BytesIO(content[:MAX_PICKLE_BYTES])
    if read_pickle(stream) != _LEGACY_MAGIC:
        raise ValueError("torch did not write it")
    _version, _system, state, keys = (read_pickle(stream) for _ in range(4))
    views, start = _views(state), stream.tell()
    dtypes = {view.storage: view.dtype for view in views.values()}
    storages = {}
    for key in keys if isinstance(keys, list) else []:
        end = start + 8 + int.from_bytes(content[start : start + 8], "little") * dtypes[key].itemsize
        storages[key], start = content[start + 8 : end], end
    return views, storages.__getitem__


def _views(state: Any) -> dict[str, _View]:
    return {name: _view(name, tensor) for name, tensor in items_of(state).items()}


def _view(name: str, tensor: Any) -> _View:
    match tensor:
        case Record(
            "torch._utils._rebuild_tensor_v2",
            [Record(reference, ["storage", str(kind), str(key), *_]), int(offset), shape, strides, *_],
        ) if reference == PERSISTENT and kind in _DTYPES and offset >= 0:
            return _View(key, _DTYPES[kind], offset, sizes(shape), sizes(strides))
    raise ValueError(f"{name} is not a plain tensor")
