"""The interface of wrapper plugins."""

from abc import abstractmethod
from typing import Any

import gymnasium as gym

from agentzoo.registry import Part, Settings, WrapperSpec, registry, validate


class Wrapping(Settings):
    """One item of `env.wrappers`. Its fields are its settings.

    The wrapper is made anew for every copy, in training and in evaluation alike. So it must leave rewards as they are,
    and keep nothing from one episode to the next.
    """

    @abstractmethod
    def wrap(self, env: gym.Env) -> gym.Env: ...

    @classmethod
    def is_safe(cls, key: str, value: Any) -> bool:
        """Whether a stranger's folder may pass this setting: it reaches no file or code, and costs little memory."""
        return False


def wrapping_for(part: Part) -> Wrapping:
    kind: type[Wrapping] = registry().get(WrapperSpec, part.name).load()
    return validate(kind, part.settings, table=f"env.wrappers.{part.name}")
