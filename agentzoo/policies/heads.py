"""The ways to turn features into an action. They live in the core so that playing needs no algorithm plugin."""

from typing import Annotated, Any, ClassVar

import torch
from pydantic import Field
from torch import Tensor, nn

from agentzoo.errors import IncompatibleError, UnknownNameError
from agentzoo.registry import Part, Positive, Settings, Size, validate
from agentzoo.registry.specs import ActionKind
from agentzoo.zoo.spaces import Spaces


class Head(nn.Module):
    """`forward` gives the tensor that algorithms train, and `outputs` reads it for acting."""

    Settings: ClassVar[type[Any]] = Settings
    actions: ClassVar[ActionKind] = "discrete"
    provides: ClassVar[tuple[str, ...]] = ()  # the fields of `Outputs` that it fills, besides `greedy`
    rescaled = False  # whether actions lie in [-1, 1], to be stretched to the environment's bounds

    def outputs(self, raw: Tensor) -> dict[str, Tensor]:
        raise NotImplementedError


class QSettings(Settings):
    dueling: bool = False
    shared_bias: bool = False  # one bias for all actions, as in the tuned Double DQN


class QValues(Head):
    """[B, A] action values."""

    Settings = QSettings
    provides = ("values",)

    def __init__(self, settings: QSettings, width: int, actions: int) -> None:
        super().__init__()
        self.dueling = settings.dueling
        self.linear = nn.Linear(width, actions + settings.dueling, bias=not settings.shared_bias)
        self.bias = nn.Parameter(torch.zeros(1)) if settings.shared_bias else None

    def forward(self, features: Tensor) -> Tensor:
        values = self.linear(features)
        if self.dueling:
            value, advantages = values.split([1, values.shape[1] - 1], dim=1)
            values = advantages + (value - advantages.mean(dim=1, keepdim=True))
        return values if self.bias is None else values + self.bias

    def outputs(self, raw: Tensor) -> dict[str, Tensor]:
        return {"greedy": raw.argmax(dim=1), "values": raw}


class QuantileSettings(Settings):
    quantiles: Annotated[Size, Field(le=4096)]


class Quantiles(Head):
    """[B, N, A] quantiles of each action's return."""

    Settings = QuantileSettings
    provides = ("values",)

    def __init__(self, settings: QuantileSettings, width: int, actions: int) -> None:
        super().__init__()
        self.shape = settings.quantiles, actions
        self.linear = nn.Linear(width, settings.quantiles * actions)

    def forward(self, features: Tensor) -> Tensor:
        return self.linear(features).view(-1, *self.shape)

    def outputs(self, raw: Tensor) -> dict[str, Tensor]:
        values = raw.mean(dim=1)
        return {"greedy": values.argmax(dim=1), "values": values}


class Categorical(Head):
    """[B, A] logits."""

    provides = ("logits",)

    def __init__(self, settings: Settings, width: int, actions: int) -> None:
        super().__init__()
        self.linear = nn.Linear(width, actions)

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

    def __init__(self, settings: DeterministicSettings, width: int, actions: int) -> None:
        super().__init__()
        self.rescaled, self.limit = settings.squash, settings.limit
        self.linear = nn.Linear(width, actions)

    def forward(self, features: Tensor) -> Tensor:
        action = self.linear(features)
        if self.limit is not None:
            action = action.clamp(-self.limit, self.limit)
        return action.tanh() if self.rescaled else action

    def outputs(self, raw: Tensor) -> dict[str, Tensor]:
        return {"greedy": raw}


HEADS: dict[str, type[Head]] = {
    "q-values": QValues,
    "quantiles": Quantiles,
    "categorical": Categorical,
    "deterministic": Deterministic,
}


def build_head(part: Part, width: int, spaces: Spaces) -> Head:
    if part.name not in HEADS:
        raise UnknownNameError("policy head", part.name, HEADS, "A newer agentzoo may have it.")
    kind = HEADS[part.name]
    if kind.actions != spaces.action_kind:
        raise IncompatibleError(f"A {part.name} head makes {kind.actions} actions, not {spaces.action}.")
    head = kind(validate(kind.Settings, part.settings, table="policy.head"), width, spaces.action_size)
    if head.rescaled and not spaces.action.is_bounded:
        raise IncompatibleError(
            "This algorithm scales its actions to their bounds, and the environment's are infinite. "
            "Give its action space a finite low and high."
        )
    return head
