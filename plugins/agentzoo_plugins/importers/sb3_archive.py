"""What a Stable-Baselines3 zip and its `VecNormalize` file hold."""

import base64
import io
import math
import re
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Any

import numpy as np
from pydantic import BaseModel, BeforeValidator, Field
from pydantic_core import from_json

from agentzoo.errors import AgentZooError, IncompatibleError
from agentzoo.registry import Count, validate
from agentzoo_plugins.importers.pickles import MAX_PICKLE_BYTES, Record, read_pickle, to_array
from agentzoo_plugins.importers.reading import MAX_ARCHIVE_BYTES, Zip, read_bytes, reading
from agentzoo_plugins.importers.state_dicts import read_state_dict

MAX_DATA_BYTES = 16_000_000
MAX_PRINTED_CHARACTERS = 100_000

_VERSION = "_stable_baselines3_version"


def _numbers(printed: Any) -> list[float]:
    """The numbers in a printed array. There are none if NumPy left some out."""
    text = str(printed)
    if printed is None or "..." in text or len(text) > MAX_PRINTED_CHARACTERS:
        return []
    return [float(word) for word in re.findall(r"[^\[\](),\s]+", text)]


Printed = Annotated[list[float], BeforeValidator(_numbers)]
Shape = Annotated[tuple[Count, ...], Field(max_length=8)]


class SavedSpace(BaseModel):
    """The readable copy of a space. Its pickle is left alone."""

    type: str = Field(alias=":type:")
    shape: Shape | None = None
    new_shape: Shape | None = Field(None, alias="_shape")
    dtype: str | None = None
    n: Printed = []
    nvec: Printed = []
    low: Printed = []
    high: Printed = []

    @property
    def kind(self) -> str:
        return class_name(self.type)

    @property
    def sides(self) -> tuple[int, ...]:
        return self.new_shape or self.shape or ()


class PolicyClass(BaseModel):
    module: str = Field(alias="__module__")


class PolicyOptions(BaseModel):
    """The `policy_kwargs` that change how the weights act."""

    activation_fn: str | None = None
    features_extractor_class: str | None = None
    normalize_images: bool = True
    squash_output: bool = False
    clip_mean: float = Field(2.0, allow_inf_nan=False)
    n_critics: int = 2


class Data(BaseModel):
    """The fields of `data` that matter here."""

    policy_class: PolicyClass
    policy_kwargs: PolicyOptions = PolicyOptions()
    observation_space: SavedSpace
    action_space: SavedSpace
    num_timesteps: Count = 0
    use_sde: bool = False
    last_observation: Any = Field(None, alias="_last_obs")
    last_raw_observation: Any = Field(None, alias="_last_original_obs")
    # No field names the algorithm, but each of these belongs to one alone.
    clip_range: Any = None
    cg_max_steps: Any = None
    policy_delay: Any = None


@dataclass(frozen=True)
class Archive:
    data: Data
    tensors: dict[str, np.ndarray]
    version: str  # empty in the oldest


@dataclass(frozen=True)
class Statistics:
    mean: np.ndarray
    variance: np.ndarray
    count: float
    clip: float
    epsilon: float


def unsupported(what: str) -> IncompatibleError:
    return IncompatibleError(f"This agent uses {what}, which cannot be imported. docs/importing.md lists what can.")


def class_name(text: str) -> str:
    """`ReLU`, from `<class 'torch.nn.modules.activation.ReLU'>` or a dotted name."""
    return text.removesuffix("'>").rpartition(".")[2][:80]


def read_archive(path: Path) -> Archive:
    with reading(path.name):
        archive = Zip(read_bytes(path, MAX_ARCHIVE_BYTES))
        if not {"data", "policy.pth"} <= {*archive.names}:
            raise AgentZooError(f"{path.name} is not a Stable-Baselines3 agent: it should hold data and policy.pth.")
        fields = from_json(archive.read("data", MAX_DATA_BYTES))  # which stops at 200 levels
        data = validate(Data, fields, source=f"data in {path.name}")
        version = archive.read(_VERSION, 100).decode().strip() if _VERSION in archive.names else ""
        weights = archive.read("policy.pth")
    with reading(f"policy.pth in {path.name}"):
        return Archive(data, read_state_dict(weights), version)


def saved_array(field: Any) -> np.ndarray | None:
    """The array of floats that a field of `data` has as its pickle, if it has one."""
    try:
        with reading("a field"):
            return to_array(read_pickle(io.BytesIO(base64.b64decode(field[":serialized:"]))))
    except AgentZooError:
        return None


def read_statistics(path: Path) -> Statistics | None:
    """None if only rewards were normalised."""
    with reading(path.name):
        match read_pickle(io.BytesIO(read_bytes(path, MAX_PICKLE_BYTES))):
            case Record(state={"norm_obs": False}):
                return None
            case Record(state={"obs_rms": Record(state=dict(moments)), "clip_obs": clip, "epsilon": epsilon}):
                mean, variance = (to_array(moments.get(key)).astype(np.float64) for key in ("mean", "var"))
                if mean.shape != variance.shape or not np.isfinite([mean, variance]).all() or (variance < 0).any():
                    raise ValueError("its means and variances are impossible")
                return Statistics(mean, variance, *map(_positive, (moments.get("count"), clip, epsilon)))
        raise ValueError("it does not hold the statistics of a VecNormalize")


def _positive(value: Any) -> float:
    if not isinstance(value, int | float) or math.isnan(value) or value < 0:
        raise ValueError("its count, clip_obs and epsilon should be positive numbers")
    # `clip_obs=inf` and `epsilon=0` are allowed there, and a manifest takes neither.
    return min(max(float(value), 1e-300), 1e38)
