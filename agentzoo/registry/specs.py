"""Light descriptions of what plugins provide. The code behind one is imported on first use."""

import pkgutil
from dataclasses import dataclass
from typing import Any, ClassVar, Literal

from agentzoo.errors import AgentZooError

ActionKind = Literal["discrete", "continuous"]


@dataclass(frozen=True)
class Spec:
    kind: ClassVar[str]

    name: str
    summary: str
    target: str  # "module:attribute"

    def load(self) -> Any:
        try:
            return pkgutil.resolve_name(self.target)
        except AgentZooError:
            raise
        except Exception as error:
            raise AgentZooError(
                f"The {self.kind} {self.name} failed to load from {self.target}: {error!r}. "
                "Repair or reinstall its package; `agentzoo plugins` names it."
            ) from error


@dataclass(frozen=True)
class AlgorithmSpec(Spec):
    """`target` is a subclass of `agentzoo.learning.Algorithm`."""

    kind = "algorithm"
    actions: tuple[ActionKind, ...]


class ExplorationSpec(Spec):
    """`target` is a subclass of `agentzoo.learning.Exploration`."""

    kind = "exploration"


class ScheduleSpec(Spec):
    """`target` is a subclass of `agentzoo.learning.Schedule`."""

    kind = "schedule"


class NetworkSpec(Spec):
    """`target` is a subclass of `agentzoo.policies.Network`."""

    kind = "network"


@dataclass(frozen=True)
class EnvironmentSpec(Spec):
    """`target` is a subclass of `agentzoo.environments.Environment`."""

    kind = "environment"
    claims: str  # a regular expression that matches the whole of each id that it makes
    fallback: bool = False  # asked only when no other plugin claims the id


class WrapperSpec(Spec):
    """`target` is a subclass of `agentzoo.environments.Wrapping`."""

    kind = "wrapper"


class ImporterSpec(Spec):
    """`target` is a subclass of `agentzoo.zoo.importers.Importer`."""

    kind = "importer"


class CatalogueSpec(Spec):
    """`target` is a package whose folders are agents or hold a `recipe.toml`."""

    kind = "catalogue"
