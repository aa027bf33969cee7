"""The wrappers, ours and Gymnasium's, that a recipe can list. Settings keep the names of the wrappers' arguments."""

import pkgutil
from typing import Annotated, Any, ClassVar

import gymnasium as gym
import numpy as np
from pydantic import AfterValidator, Field

from agentzoo.environments import Wrapping
from agentzoo.registry import Count, Size

Few = Annotated[Size, Field(le=16)]
Side = Annotated[Size, Field(le=256)]
Bound = Annotated[float, AfterValidator(np.float32), Field(validate_default=True)]  # or Box warns of lost precision


class Bounded(Wrapping):
    """Its settings name no file, and their types bound what they cost, so all are safe."""

    wrapper: ClassVar[str]  # by name, so that one which an older Gymnasium lacks spoils no other

    def wrap(self, env: gym.Env) -> gym.Env:
        return pkgutil.resolve_name(self.wrapper)(env, **dict(self))

    @classmethod
    def is_safe(cls, key: str, value: Any) -> bool:
        return True


class TimeFeature(Bounded):
    wrapper = "agentzoo.wrappers:TimeFeature"
    max_steps: Size | None = None


class HideObservation(Bounded):
    wrapper = "agentzoo.wrappers:HideObservation"
    indices: list[Count] = Field(examples=[[1]])


class FlattenObservation(Bounded):
    wrapper = "gymnasium.wrappers:FlattenObservation"


class FilterObservation(Bounded):
    wrapper = "gymnasium.wrappers:FilterObservation"
    filter_keys: list[str] | list[int] = Field(examples=[["position"]])


class FrameStack(Bounded):
    wrapper = "gymnasium.wrappers:FrameStackObservation"
    stack_size: Few = 4


class DelayObservation(Bounded):
    wrapper = "gymnasium.wrappers:DelayObservation"
    delay: Few


class GrayscaleObservation(Bounded):
    wrapper = "gymnasium.wrappers:GrayscaleObservation"
    keep_dim: bool = False


class ResizeObservation(Bounded):
    wrapper = "gymnasium.wrappers:ResizeObservation"
    shape: tuple[Side, Side] = Field(examples=[(36, 36)])


class RescaleObservation(Bounded):
    wrapper = "gymnasium.wrappers:RescaleObservation"
    min_obs: Bound = -1.0
    max_obs: Bound = 1.0


class DiscretizeObservation(Bounded):
    wrapper = "gymnasium.wrappers:DiscretizeObservation"
    bins: Side = Field(examples=[3])


class RepeatAction(Bounded):
    wrapper = "gymnasium.wrappers:RepeatAction"
    num_repeats: Few = Field(examples=[2])


class StickyAction(Bounded):
    wrapper = "gymnasium.wrappers:StickyAction"
    repeat_action_probability: float = Field(ge=0, lt=1, examples=[0.25])


class DiscretizeAction(Bounded):
    wrapper = "gymnasium.wrappers:DiscretizeAction"
    bins: Side = Field(examples=[3])


class RescaleAction(Bounded):
    wrapper = "gymnasium.wrappers:RescaleAction"
    min_action: Bound = -1.0
    max_action: Bound = 1.0


class TimeLimit(Bounded):
    wrapper = "gymnasium.wrappers:TimeLimit"
    max_episode_steps: Size = Field(examples=[5])
