"""Errors whose message tells the user the cause and the next step."""

import difflib
import importlib.util
from collections.abc import Iterable


class AgentZooError(Exception):
    """The command line prints these without a traceback."""


class UnknownNameError(AgentZooError):
    def __init__(self, kind: str, name: str, choices: Iterable[str], next_step: str = "") -> None:
        super().__init__(" ".join(filter(None, [f"Unknown {kind} {name!r}.", suggest(name, choices), next_step])))


class SettingsError(AgentZooError):
    """A recipe, manifest or option holds a wrong key or value."""


class IncompatibleError(AgentZooError):
    """Two valid parts do not fit together, such as an algorithm and an action space."""


class UntrustedError(AgentZooError):
    """A folder asks for something that only the user may allow."""


class TrainingError(AgentZooError):
    """A run stopped early. Its folder still holds the last checkpoint and the best agent."""


class DivergedError(TrainingError):
    def __init__(self, what: str) -> None:
        super().__init__(f"the loss has made {what} infinite or NaN; a lower algo.lr may help")


def suggest(name: str, choices: Iterable[str], prefix: str = "") -> str:
    """A sentence that names the nearest valid choice or, if none is near, a short list of them."""
    by_lower_case = {choice.lower(): choice for choice in sorted(choices)}
    few = len(by_lower_case) <= 20
    if near := difflib.get_close_matches(name.lower(), by_lower_case, n=1, cutoff=0.6 if few else 0.4):
        return f"Did you mean {prefix}{by_lower_case[near[0]]}?"
    return f"Choose from: {', '.join(by_lower_case.values())}." if by_lower_case and few else ""


def missing_extra(what: str, extra: str) -> AgentZooError:
    return AgentZooError(f'{what} needs the {extra} extra. In your agentzoo checkout, run: pip install ".[{extra}]"')


def require_extra(what: str, extra: str, *modules: str) -> None:
    if not all(map(importlib.util.find_spec, modules)):
        raise missing_extra(what, extra)
