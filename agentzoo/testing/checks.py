"""Find a plugin's checks by its name, and run them."""

import functools
import traceback
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import Any, Literal

from agentzoo.environments.opening import known_ids
from agentzoo.environments.survey import fault_of
from agentzoo.errors import AgentZooError, UnknownNameError
from agentzoo.registry import Spec, registry
from agentzoo.registry.recipes import nest
from agentzoo.testing.faults import ConformanceError, NotJudgedError
from agentzoo.testing.suites import SUITES, Suite, Tables, environment_id


@dataclass(frozen=True)
class Outcome:
    kind: str
    name: str
    check: str
    status: Literal["passed", "failed", "skipped"]
    detail: str = ""  # the fault, or why the check was skipped


@dataclass(frozen=True)
class Check:
    """Call it in a test: it raises `ConformanceError` on a fault. `run` returns the outcome instead."""

    kind: str
    name: str
    title: str
    function: Callable[[], None] = field(repr=False)

    def __str__(self) -> str:
        return f"{self.kind} {self.name}: {self.title}"

    def __call__(self) -> Outcome:
        try:
            self.function()
        except NotJudgedError as reason:
            return Outcome(self.kind, self.name, self.title, "skipped", str(reason))
        except ConformanceError:
            raise
        except Exception as error:
            raise ConformanceError(_describe(error)) from error
        return Outcome(self.kind, self.name, self.title, "passed")

    def run(self) -> Outcome:
        try:
            return self()
        except ConformanceError as fault:
            return Outcome(self.kind, self.name, self.title, "failed", str(fault))


def _describe(error: Exception) -> str:
    if isinstance(error, AgentZooError):
        return str(error)
    where = traceback.extract_tb(error.__traceback__)[-1]
    return f"it raised {type(error).__name__}: {error} ({where.filename}, line {where.lineno})"


def _loads(spec: Spec) -> None:
    if fault := fault_of(spec):
        raise ConformanceError(f"it fails to load: {fault}")
    base, _ = SUITES[spec.kind]
    if base and not (isinstance(target := spec.load(), type) and issubclass(target, base)):
        raise ConformanceError(f"its target {spec.target} is not a subclass of {base.__name__}")
    for row in registry().listings:
        if (row.kind, row.name) == (spec.kind, spec.name) and row.error:
            raise ConformanceError(f"the package {row.distribution} registers it too, but {row.error}")


def _suite(spec: Spec, tables: Tables) -> Suite:
    _loads(spec)
    _, suite = SUITES[spec.kind]
    yield "loads", functools.partial(_loads, spec)
    yield from suite(spec, tables) if suite else ()


def _listed(kind: str, name: str, suite: Callable[[], Suite]) -> list[Check]:
    """A plugin too broken for its checks to be listed gets one, which fails by trying again."""

    def list_them() -> None:
        list(suite())

    try:
        return [Check(kind, name, *titled) for titled in suite()]
    except Exception:
        return [Check(kind, name, "loads", list_them)]


def checks_for(name: str, *, kind: str | None = None, settings: Mapping[str, Any] | None = None) -> list[Check]:
    """The checks of the plugin or environment id `name`. `settings` has dotted recipe keys, as for `train`."""
    tables = nest(settings or {})
    known = [spec for spec in registry().all(Spec) if kind in (None, spec.kind)]
    if specs := [spec for spec in known if spec.name == name]:
        return [check for spec in specs for check in _listed(spec.kind, name, functools.partial(_suite, spec, tables))]
    if kind in (None, "environment") and (":" in name or name in known_ids()):
        return _listed("environment", name, lambda: environment_id(name, tables))
    next_step = registry().failures() or "If it is yours, install it first: pip install -e DIR"
    raise UnknownNameError(kind or "plugin", name, [spec.name for spec in known], next_step)


def check_plugin(name: str, *, kind: str | None = None, settings: Mapping[str, Any] | None = None) -> list[Outcome]:
    """Run all of `checks_for(name)`."""
    return [check.run() for check in checks_for(name, kind=kind, settings=settings)]


def assert_conforms(name: str, *, kind: str | None = None, settings: Mapping[str, Any] | None = None) -> None:
    """Raise a `ConformanceError` that lists every fault which `check_plugin` finds."""
    failed = [outcome for outcome in check_plugin(name, kind=kind, settings=settings) if outcome.status == "failed"]
    if failed:
        raise ConformanceError("\n".join(f"{name} fails {outcome.check}: {outcome.detail}" for outcome in failed))
