"""The ways to turn features into an action. They live in the core so that playing needs no algorithm plugin."""

import math
from typing import Annotated, Any, ClassVar

import torch
from pydantic import Field
from torch import Tensor, nn

from agentzoo.errors import IncompatibleError, UnknownNameError
from agentzoo.registry import Part, Positive, Settings, Size, validate
from agentzoo.registry.specs import ActionKind
from agentzoo.zoo.spaces import MAX_FEATURES, Spaces


class Head(nn.Module):
    """`forward` gives the tensor that algorithms train, and `outputs` reads it for acting."""

    Settings: ClassVar[type[Any]] = Settings
    actions: ClassVar[ActionKind] = "discrete"
    provides: ClassVar[tuple[str, ...]] = ()  # the fields of `Outputs` that it fills, besides `greedy`
    rescaled = False  # whether actions lie in [-1, 1], to be stretched to the environment's bounds

    def outputs(self, raw: Any) -> dict[str, Tensor]:
        raise NotImplementedError


class QSettings(Settings):
    dueling: bool = False
    shared_bias: bool = False  # one bias for all actions, as in the tuned Double DQN


class QValues(Head):
    """[B, A] action values."""

    Settings = QSettings
    provides = ("values",)

    def __init__(self, settings: QSettings, width: int, spaces: Spaces) -> None:
        super().__init__()
        self.dueling = settings.dueling
        self.linear = nn.Linear(width, spaces.action_size + settings.dueling, bias=not settings.shared_bias)
        self.bias = nn.Parameter(torch.zeros(1)) if settings.shared_bias else None

    def forward(self, features: Tensor) -> Tensor:
        values = self.linear(features)
        if self.dueling:
            value, advantages = values.split([1, values.shape[1] - 1], dim=1)
            values = advantages + (value - advantages.mean(dim=1, keepdim=True))
        return values if self.bias is None else values + self.bias

    def outputs(self, raw: Tensor) -> dict[str, Tensor]:
        return {"greedy": raw.argmax(dim=1), "values": raw}


class Table(Head):
    """[B, A] action values, looked up by state. Its features are the one-hot observations themselves."""

    provides = ("values",)
    places: Tensor

    def __init__(self, settings: Settings, width: int, spaces: Spaces) -> None:
        super().__init__()
        if any(leaf.type != "discrete" for leaf in spaces.observation):
            raise IncompatibleError(
                f"A table needs discrete observations, and this environment has {spaces}. Use ddqn or ppo."
            )
        counts = [count for leaf in spaces.observation for count in leaf.counts]
        if len(counts) > 64 or math.prod(counts) * spaces.action_size > MAX_FEATURES:
            raise IncompatibleError(f"A table holds at most {MAX_FEATURES:,} values, too few here. Use ddqn or ppo.")
        self.table = nn.Parameter(torch.zeros(math.prod(counts), spaces.action_size))
        # What each feature adds to the row's number. Below 2**24 a float holds that exactly.
        places = [torch.arange(count, device="cpu") * math.prod(counts[at + 1 :]) for at, count in enumerate(counts)]
        self.register_buffer("places", torch.cat(places).float(), persistent=False)

    def forward(self, features: Tensor) -> Tensor:
        return self.table.index_select(0, (features * self.places).sum(dim=1).long())

    outputs = QValues.outputs


class QuantileSettings(Settings):
    quantiles: Annotated[Size, Field(le=4096)]


class Quantiles(Head):
    """[B, N, A] quantiles of each action's return."""

    Settings = QuantileSettings
    provides = ("values",)

    def __init__(self, settings: QuantileSettings, width: int, spaces: Spaces) -> None:
        super().__init__()
        self.shape = settings.quantiles, spaces.action_size
        self.linear = nn.Linear(width, settings.quantiles * spaces.action_size)

    def forward(self, features: Tensor) -> Tensor:
        return self.linear(features).view(-1, *self.shape)

    def outputs(self, raw: Tensor) -> dict[str, Tensor]:
        values = raw.mean(dim=1)
        return {"greedy": values.argmax(dim=1), "values": values}


class Categorical(Head):
    """[B, A] logits."""

    provides = ("logits",)

    def __init__(self, settings: Settings, width: int, spaces: Spaces) -> None:
        super().__init__()
        self.linear = nn.Linear(width, spaces.action_size)

    def forward(self, features: Tensor) -> Tensor:
        return self.linear(features)

    def outputs(self, raw: Tensor) -> dict[str, Tensor]:
        return {"greedy": raw.argmax(dim=1), "logits": raw}


class DeterministicSettings(Settings):
    squash: bool = True  # through tanh into the bounds; otherwise in the environment's units, clipped
    limit: Positive | None = None  # clamps the output before that


class Deterministic(Head):
    """[B, A] continuous actions."""

    Settings = DeterministicSettings
    actions = "continuous"

    def __init__(self, settings: DeterministicSettings, width: int, spaces: Spaces) -> None:
        super().__init__()
        self.rescaled, self.limit = settings.squash, settings.limit
        self.linear = nn.Linear(width, spaces.action_size)

    def forward(self, features: Tensor) -> Tensor:
        action = self.linear(features)
        if self.limit is not None:
            action = action.clamp(-self.limit, self.limit)
        return action.tanh() if self.rescaled else action

    def outputs(self, raw: Tensor) -> dict[str, Tensor]:
        return {"greedy": raw}


class GaussianSettings(Settings):
    squash: bool = False  # draws go through tanh into the bounds; otherwise they are in the environment's units
    initial_std: Positive | None = None  # of a spread that all states share, as a share of half of a finite range


class Gaussian(Head):
    """The [B, A] means and log standard deviations of independent normals."""

    Settings = GaussianSettings
    actions = "continuous"
    provides = ("std",)
    centre: Tensor
    reach: Tensor

    def __init__(self, settings: GaussianSettings, width: int, spaces: Spaces) -> None:
        super().__init__()
        self.rescaled = settings.squash
        self.linear = nn.Linear(width, spaces.action_size * (1 if settings.initial_std else 2))
        bounds = zip(spaces.action.low, spaces.action.high, strict=True)
        ends = [(-1, 1) if self.rescaled or None in pair or pair[0] == pair[1] else pair for pair in bounds]
        low, high = torch.tensor(ends, dtype=torch.float32, device="cpu").T / 2
        self.register_buffer("centre", high + low, persistent=False)
        self.register_buffer("reach", high - low, persistent=False)
        self.log_std = nn.Parameter((settings.initial_std * self.reach).log()) if settings.initial_std else None

    def forward(self, features: Tensor) -> tuple[Tensor, Tensor]:
        mean = self.linear(features)
        if self.log_std is None:
            mean, log_std = mean.chunk(2, dim=1)
            log_std = log_std.clamp(-20, 2)
        else:
            log_std = self.log_std.expand_as(mean)
        return mean if self.rescaled else torch.addcmul(self.centre, self.reach, mean), log_std

    def outputs(self, raw: tuple[Tensor, Tensor]) -> dict[str, Tensor]:
        mean, std = raw[0], raw[1].exp()
        return (
            {"greedy": mean.tanh(), "unsquashed": mean, "std": std} if self.rescaled else {"greedy": mean, "std": std}
        )


HEADS: dict[str, type[Head]] = {
    "q-values": QValues,
    "table": Table,
    "quantiles": Quantiles,
    "categorical": Categorical,
    "deterministic": Deterministic,
    "gaussian": Gaussian,
}


def build_head(part: Part, width: int, spaces: Spaces) -> Head:
    if part.name not in HEADS:
        raise UnknownNameError("policy head", part.name, HEADS, "A newer agentzoo may have it.")
    kind = HEADS[part.name]
    if kind.actions != spaces.action_kind:
        raise IncompatibleError(f"A {part.name} head makes {kind.actions} actions, not {spaces.action}.")
    head = kind(validate(kind.Settings, part.settings, table="policy.head"), width, spaces)
    if head.rescaled and not spaces.action.is_bounded:
        raise IncompatibleError(
            "This algorithm scales its actions to their bounds, and the environment's are infinite. "
            "Give its action space a finite low and high."
        )
    return head
