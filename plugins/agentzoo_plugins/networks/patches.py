"""Convolve a batch of screens by computing each distinct patch once.

A game's screens share their background and sprites, so most patches in a batch are copies of others. Each layer
becomes a table with one row per distinct patch, and a map from positions to rows. Patches overlap in blocks of one
stride, which repeat more often still: only distinct blocks meet the kernel, and a patch sums its blocks' shares. The
result is that of the plain convolution, up to rounding, and so is the gradient.
"""

import functools
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
import torch
from numpy.lib.stride_tricks import sliding_window_view
from torch import Tensor
from torch.nn.functional import embedding_bag

WORD = 4  # pixels that are read as one number, and so the first layer's stride
SMALLEST_BATCH = 16
MOST_DISTINCT = 0.25  # of the first layer's blocks; beyond it the plain convolution is quicker


class Layer(NamedTuple):
    kernel: Tensor  # [out, size, size, in]
    bias: Tensor
    stride: int

    @property
    def size(self) -> int:
        return self.kernel.shape[1]


def convolve_distinct(pixels: Tensor, layers: Sequence[Layer]) -> Tensor | None:
    """[B, H, W, C] features of [B, C, H, W] bytes, with a ReLU after each layer; or None where it would not pay."""
    if not _applies(pixels, layers):
        return None
    words = pixels.numpy().view(np.uint32)
    count, channels, height, width = words.shape
    lines = np.einsum("bcn,c->bn", words.reshape(count, channels, -1), _multipliers(channels, level=1))
    hashes = np.einsum("bykx,k->byx", lines.reshape(count, -1, WORD, width), _multipliers(WORD, level=2))
    examples, rows = _distinct(hashes)
    if len(examples) > MOST_DISTINCT * rows.size:
        return None

    image, y, x = np.unravel_index(examples, rows.shape)
    corners = (image * channels * height + y * WORD) * width + x
    block = (np.arange(channels)[:, None] * height + np.arange(WORD)).reshape(-1) * width
    table = torch.from_numpy(words.take(corners[:, None] + block).view(np.uint8)).float()
    with torch.autocast("cpu", enabled=False):  # a gradient summed over thousands of copies needs float32's digits
        for depth, (kernel, bias, stride) in enumerate(layers):
            across = kernel.shape[1] // stride  # blocks on a patch's side
            kernel = kernel.reshape(len(bias), across, stride, across, stride, -1)
            kernel = kernel.permute(*((2, 4, 5) if depth else (5, 2, 4)), 1, 3, 0)  # pixels come channel by channel
            if depth and stride > 1:
                members, rows = _distinct_windows(rows, stride, stride)
                table = _look_up(table, members).flatten(1)
            shares = (table @ kernel.reshape(table.shape[1], -1)).view(-1, len(bias))
            members, rows = _distinct_windows(rows, across, 1)
            table = _SumOfRows.apply(shares, members * across**2 + np.arange(across**2)).add_(bias).relu_()
    return _look_up(table, rows)


def _applies(pixels: Tensor, layers: Sequence[Layer]) -> bool:
    # The tables' sizes depend on the pixels, so nothing may be recording these calls.
    recorded = torch._C._len_torch_dispatch_stack() or torch.compiler.is_compiling() or torch.jit.is_tracing()
    if recorded or not (pixels.is_cpu and pixels.dtype == torch.uint8 and pixels.is_contiguous()):
        return False
    whole_words = layers[0].stride == WORD and not any(side % WORD for side in pixels.shape[2:])
    return whole_words and not any(layer.size % layer.stride for layer in layers) and len(pixels) >= SMALLEST_BATCH


class _SumOfRows(torch.autograd.Function):
    """`table[rows].sum(1)`. Its gradient is such a sum too, and so found far sooner than torch's own."""

    @staticmethod
    def forward(context: Any, table: Tensor, rows: np.ndarray) -> Tensor:
        context.rows, context.length = rows, len(table)
        return embedding_bag(torch.from_numpy(rows), table.detach(), mode="sum")

    @staticmethod
    def backward(context: Any, gradient: Tensor) -> tuple[Tensor, None]:
        rows = context.rows
        readers = np.sort(rows << 32 | np.arange(len(rows))[:, None], axis=None) & 0xFFFFFFFF  # grouped by row
        counts = np.bincount(rows.reshape(-1), minlength=context.length)
        starts = torch.from_numpy(counts.cumsum() - counts)
        return embedding_bag(torch.from_numpy(readers), gradient.contiguous(), starts, mode="sum"), None


def _look_up(table: Tensor, rows: np.ndarray) -> Tensor:
    return _SumOfRows.apply(table, rows.reshape(-1, 1)).view(*rows.shape, -1)


@functools.cache
def _multipliers(count: int, level: int = 0) -> np.ndarray:
    """A hash of hashes needs another `level`, or their terms could swap places unnoticed."""
    return np.random.default_rng([count, level]).integers(2**64, size=count, dtype=np.uint64) | 1


@functools.lru_cache(32)
def _windows(shape: tuple[int, ...], size: int, stride: int) -> np.ndarray:
    """[B, Y, X, size * size] the flat positions in each window of a [B, H, W] grid."""
    windows = sliding_window_view(np.arange(np.prod(shape)).reshape(shape), (size, size), (1, 2))[:, ::stride, ::stride]
    return np.ascontiguousarray(windows).reshape(*windows.shape[:3], -1)


def _distinct_windows(rows: np.ndarray, size: int, stride: int) -> tuple[np.ndarray, np.ndarray]:
    """The members of each distinct window of a [B, H, W] grid, and the grid of those windows' numbers."""
    members = rows.take(_windows(rows.shape, size, stride))
    examples, numbers = _distinct(members.view(np.uint64) @ _multipliers(size**2))
    return members.reshape(-1, size**2).take(examples, axis=0), numbers


def _distinct(hashes: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The flat position of one example of each hash, and in every place the number of its example.

    Hashes have 64 bits, so once in a great many batches one patch may take another's place.
    """
    flat, everyone = hashes.reshape(-1), np.arange(hashes.size)
    # Quicker than sorting: each writes itself into its slot, and follows the one that stays if they are equal.
    bits = hashes.size.bit_length() + 1
    slots, holders = (flat >> (64 - bits)).view(np.int64), np.empty(2**bits, np.int64)
    holders[slots] = everyone
    leaders = holders.take(slots)
    alone = np.flatnonzero(flat.take(leaders) != flat)
    leaders[alone] = alone
    examples, numbers = np.flatnonzero(leaders == everyone), np.empty_like(everyone)
    numbers[examples] = everyone[: len(examples)]
    return examples, numbers.take(leaders).reshape(hashes.shape)
