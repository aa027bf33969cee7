"""`config.json`: all that is needed to play an agent and to earn its score again."""

import math
from pathlib import Path
from typing import Annotated, Any, Literal

from pydantic import Field, JsonValue, field_validator
from pydantic_core import from_json

from agentzoo.errors import SettingsError
from agentzoo.registry import Count, EnvConfig, Fraction, Part, Settings, Size, validate
from agentzoo.registry.limits import require_plain, too_deep
from agentzoo.registry.recipes import read_text
from agentzoo.zoo.spaces import MAX_FEATURES, Spaces

FORMAT_VERSION = 1
MANIFEST = "config.json"
WEIGHTS = "model.safetensors"
CRITIC = "critic.safetensors"
RECIPE = "recipe.toml"
CARD = "README.md"
CURVE = "curve.svg"
VIDEO = "replay.mp4"

WeightsFile = Literal["model.safetensors", "critic.safetensors"]
Hashes = dict[WeightsFile, Annotated[str, Field(pattern="^[0-9a-f]{64}$")]]


class PolicyConfig(Settings):
    network: Part
    head: Part  # how the network's features become an action: see `agentzoo.policies.heads`


class Protocol(Settings):
    """The rules under which a score is earned."""

    name: str
    epsilon: Fraction = 0.0  # the chance of a uniformly random action; other actions are greedy
    max_steps: Annotated[Size, Field(le=10_000_000)] = 100_000  # so that an environment with no time limit ends
    env_kwargs: dict[str, JsonValue] = {}

    @property
    def actions(self) -> str:
        return (
            f"greedy actions, {self.epsilon:.3g} of them replaced by random ones" if self.epsilon else "greedy actions"
        )


class Objective(Settings):
    """The units that an agent's values were trained in."""

    gamma: Fraction
    clip_rewards: bool = False
    life_loss_terminates: bool = False


class ValueGap(Settings):
    """Means over the states that an agent visited, in the units of its `Objective`."""

    predicted: float  # its own estimate of each state's value
    earned: float  # the discounted return that really followed


class Score(Settings):
    env: str
    protocol: Protocol
    conditions: str = ""  # the environment's own account of its settings
    episodes: Size
    seed: Count
    mean: float
    std: float
    ci95: tuple[float, float] | None  # for the mean; None after a single episode
    value: ValueGap | None = None


class Change(Settings):
    """A setting that was changed when a run was resumed."""

    step: Count
    key: str
    old: JsonValue
    new: JsonValue


class Effort(Settings):
    steps: Count
    seconds: float


class Provenance(Settings):
    steps: Count  # when these weights were taken
    run_steps: Count  # how far the run went
    updates: Count
    seed: Count
    seconds: float
    hardware: str
    versions: dict[str, str]
    seeds_tried: Size = 1
    started_from: str = ""  # the agent that the run was fine-tuned from
    earlier: Effort | None = None  # all the training behind that one, if it is known
    changes: list[Change] = []
    curve: list[tuple[Count, float]] = []  # the step and mean return of each check that picked the best agent

    @property
    def total(self) -> Effort:
        """With that of the agents that these weights descend from."""
        earlier = self.earlier or Effort(steps=0, seconds=0)
        return Effort(steps=earlier.steps + self.steps, seconds=earlier.seconds + self.seconds)


class Origin(Settings):
    """Credit for an agent that another tool trained."""

    tool: str
    source: str  # a Hub repository and revision, or a file's name
    licence: str = ""  # the Hub's identifier, such as "mit"; empty if the source states none
    notices: list[str] = []  # what the import had to change, such as a retired environment id


class Manifest(Settings):
    format_version: Literal[1] = 1
    name: str
    description: str = ""
    algorithm: str
    env: EnvConfig
    spaces: Spaces
    policy: PolicyConfig
    packages: dict[str, str] = {}  # the plugin package behind each part that is not built in
    sha256: Hashes = {}
    objective: Objective | None = None
    protocol: Protocol
    results: list[Score] = []  # the first is the headline, earned under `protocol`
    provenance: Provenance | None = None
    origin: Origin | None = None
    licence: str = ""  # the Hub's identifier, for an agent whose `origin` states none

    @field_validator("spaces")
    @classmethod
    def _check_action_count(cls, spaces: Spaces) -> Spaces:
        if sum(map(math.log2, spaces.action.counts)) > math.log2(MAX_FEATURES):  # the product could be vast
            raise ValueError(f"there may be at most {MAX_FEATURES:,} actions.")
        return spaces

    @property
    def stated_licence(self) -> str:
        return (self.origin.licence if self.origin else "") or self.licence

    @property
    def mean(self) -> float | None:
        return self.results[0].mean if self.results else None


def read_versioned(path: Path, newest: int) -> dict[str, Any]:
    """A JSON file of ours, refused if a later release wrote it."""
    try:
        data = from_json(read_text(path))
    except ValueError as error:
        if "recursion limit" in str(error):
            raise too_deep(path) from None
        raise SettingsError(f"{path} is not valid JSON: {error}") from None
    version = data.get("format_version") if isinstance(data, dict) else None
    if not isinstance(version, int | float):
        raise SettingsError(f"{path} has no format_version that is a number, so agentzoo did not write it.")
    if version > newest:
        raise SettingsError(f"{path} has format version {version}; this release reads {newest}. Upgrade agentzoo.")
    require_plain(data, path)
    return data


def read_manifest(folder: Path) -> Manifest:
    path = folder / MANIFEST
    return validate(Manifest, read_versioned(path, FORMAT_VERSION), source=path)
