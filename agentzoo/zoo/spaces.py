"""Observation and action spaces as plain data, with just what a policy needs to know of them."""

import math
from typing import Annotated, Literal

from pydantic import Field, model_validator

from agentzoo.registry import Settings, Size

MAX_FEATURES = 2**24

Start = Annotated[int, Field(ge=-(2**40), le=2**40)]


class Leaf(Settings):
    """One array of a space. A Dict or Tuple space has several, each found by its `path` of keys or positions."""

    path: tuple[str | int, ...] = Field((), max_length=16)
    type: Literal["box", "discrete"]
    shape: tuple[Size, ...] = Field((), max_length=8)
    dtype: Literal["bool", "uint8", "int8", "int16", "int32", "int64", "float16", "float32", "float64"]
    # A discrete leaf, one item per element: how many values there are, and the first of them.
    counts: tuple[Size, ...] = ()
    starts: tuple[Start, ...] = ()
    # A box of actions, one item per element; None where there is no bound.
    low: tuple[float | None, ...] = ()
    high: tuple[float | None, ...] = ()

    @model_validator(mode="after")
    def _check_sizes(self) -> "Leaf":
        if self.features > MAX_FEATURES:
            raise ValueError(f"a space may have at most {MAX_FEATURES:,} features.")
        if not len(self.counts) == len(self.starts) == (self.size if self.type == "discrete" else 0):
            raise ValueError("a discrete space needs one count and one start per element.")
        if len(self.low) != len(self.high) or len(self.low) not in (0, self.size):
            raise ValueError("bounds need one low and one high per element.")
        return self

    @property
    def size(self) -> int:
        return math.prod(self.shape)

    @property
    def features(self) -> int:
        """The width after one-hot encoding."""
        return sum(self.counts) if self.type == "discrete" else self.size

    @property
    def is_image(self) -> bool:
        return self.type == "box" and self.dtype == "uint8" and len(self.shape) == 3 and self.shape[1] >= 36

    @property
    def is_bounded(self) -> bool:
        return None not in (*self.low, *self.high)

    def __str__(self) -> str:
        key = "".join(f"[{step!r}]" for step in self.path)
        if self.type == "box":
            return f"{key} Box{self.shape}".strip()
        choices = (f"{start}..{start + count - 1}" for start, count in zip(self.starts, self.counts, strict=True))
        return f"{key} Discrete({', '.join(choices)})".strip()


class Spaces(Settings):
    observation: tuple[Leaf, ...] = Field(min_length=1, max_length=1024)
    action: Leaf

    @model_validator(mode="after")
    def _check_action(self) -> "Spaces":
        if self.action.type == "box" and not self.action.low:
            raise ValueError("continuous actions need their low and high bounds.")
        return self

    @property
    def action_kind(self) -> Literal["discrete", "continuous"]:
        return "discrete" if self.action.type == "discrete" else "continuous"

    @property
    def action_size(self) -> int:
        """How many actions there are to choose from, or how many numbers make a continuous one."""
        return math.prod(self.action.counts) if self.action.type == "discrete" else self.action.size

    @property
    def images(self) -> bool:
        return len(self.observation) == 1 and self.observation[0].is_image

    def __str__(self) -> str:
        return f"observations {', '.join(map(str, self.observation))} and actions {self.action}"
