"""Find plugins through entry points. A broken plugin harms only itself."""

import contextlib
import functools
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass
from importlib.metadata import EntryPoint, entry_points
from typing import Any, TypeVar

import pluggy

from agentzoo.errors import AgentZooError, UnknownNameError
from agentzoo.registry import hooks
from agentzoo.registry.specs import CatalogueSpec, Spec

SpecT = TypeVar("SpecT", bound=Spec)

BUILT_IN = "agentzoo"  # the distribution


@dataclass(frozen=True)
class Listing:
    """One row of `agentzoo plugins`."""

    kind: str
    name: str
    distribution: str
    summary: str = ""
    error: str | None = None


class Registry:
    def __init__(self, points: Iterable[EntryPoint]) -> None:
        self.listings: list[Listing] = []
        self._specs: dict[tuple[str, str], Spec] = {}
        self._owners: dict[tuple[str, str], str] = {}
        found = [(point.dist.name if point.dist else point.module, point) for point in points]
        # Sorted, and ours first, so that the order of installation never decides who keeps a contested name.
        for distribution, point in sorted(found, key=lambda pair: (pair[0] != BUILT_IN, pair[0], pair[1].name)):
            try:
                specs = _specs_of(point)
            except (Exception, SystemExit) as error:
                cause = f"{type(error).__name__}: {error}"
                self.listings.append(Listing("plugin", point.name, distribution, error=cause))
                continue
            for spec in specs:
                self.add(spec, distribution)

    def add(self, spec: Spec, distribution: str) -> None:
        key = spec.kind, spec.name
        error = f"the name is taken by {self._owners[key]}" if key in self._specs else None
        self.listings.append(Listing(spec.kind, spec.name, distribution, spec.summary, error))
        if error is None:
            self._specs[key], self._owners[key] = spec, distribution

    def all(self, kind: type[SpecT]) -> list[SpecT]:
        return [spec for spec in self._specs.values() if isinstance(spec, kind)]

    def loadable(self, kind: type[SpecT]) -> Iterator[tuple[SpecT, Any]]:
        """Each spec with its target, less any that fails to load, so that a broken plugin ends no search."""
        for spec in self.all(kind):
            with contextlib.suppress(AgentZooError):
                yield spec, spec.load()

    def get(self, kind: type[SpecT], name: str) -> SpecT:
        specs = {spec.name: spec for spec in self.all(kind)}
        if name not in specs:
            raise UnknownNameError(kind.kind, name, specs, self.failures())
        return specs[name]

    def distribution(self, kind: type[Spec], name: str) -> str:
        return self._owners[kind.kind, name]

    def require(self, packages: Mapping[str, str], *kinds: type[Spec]) -> None:
        """Name the package behind a missing part of these kinds. `packages` is what `packages_for` recorded."""
        for key, package in packages.items():
            kind, _, name = key.partition(" ")
            if any(kind == wanted.kind for wanted in kinds) and (kind, name) not in self._specs:
                raise AgentZooError(
                    f"This agent needs the {kind} {name!r}, from the plugin package {package!r}. "
                    f"If you trust that package, install or upgrade it. {self.failures()}".strip()
                )

    def failures(self) -> str:
        """Sentences about the plugins that did not load, one of which may hold a name that is missing."""
        failed = (row for row in self.listings if row.kind == "plugin")
        return " ".join(f"The plugin package {row.distribution} failed to load ({row.error})." for row in failed)


def _specs_of(point: EntryPoint) -> list[Spec]:
    plugin = point.load()
    # A manager of its own, since pluggy stops at the first fault among all that it holds.
    manager = pluggy.PluginManager(hooks.GROUP)
    manager.add_hookspecs(hooks)
    manager.register(plugin, name=point.name)
    manager.check_pending()
    if (stated := getattr(plugin, "AGENTZOO_API", None)) != hooks.API_VERSION:
        raise ValueError(f"it states AGENTZOO_API = {stated}, and this agentzoo needs {hooks.API_VERSION}")
    specs = [spec for result in manager.hook.agentzoo_specs() for spec in result]
    if not manager.get_hookcallers(plugin) or not all(isinstance(spec, Spec) for spec in specs):
        raise TypeError("it needs a function agentzoo_specs, marked @hookimpl, that returns a list of specs")
    for spec in specs:
        if isinstance(spec, CatalogueSpec) and not hasattr(spec.load(), "__path__"):  # every `list` will load it
            raise TypeError(f"the catalogue {spec.name} must be a package, and {spec.target} is not")
    return specs


@functools.cache
def registry() -> Registry:
    """The plugins installed in this Python environment."""
    return Registry(entry_points(group=hooks.GROUP))
