"""Open the environment that another tool's files name."""

from collections.abc import Collection

import gymnasium as gym

from agentzoo.environments import Environment, open_environment
from agentzoo.environments.trust import remember_consent, require_trust
from agentzoo.errors import UntrustedError
from agentzoo.registry import EnvConfig


def open_recorded(config: EnvConfig, notices: list[str], *, named: str | None, trust: Collection[str]) -> Environment:
    """Replace a retired id by its successor, with a notice, and refuse what a stranger may not ask for.

    `named` is the id that the user gave, if any. It is their consent to its module, but not to the source's arguments.
    """
    if successor := _successor(config.id):
        notices.append(
            f"It was trained on {config.id}, which is retired. It plays the successor, {successor}, "
            "where scores may differ."
        )
        config = config.model_copy(update={"id": successor})
    if config.id == named and not config.kwargs:
        remember_consent(config)
    try:
        require_trust(config, trust)
    except UntrustedError as error:
        # A Hub agent is imported on the fly by commands whose own `--trust` does not reach here.
        raise UntrustedError(str(error).replace(", add: ", ", run `agentzoo import` with: ")) from None
    return open_environment(config)


def _successor(env_id: str) -> str | None:
    """The nearest later version of an id that Gymnasium no longer runs, and so the one that has changed least."""
    stem, _, version = env_id.rpartition("-v")
    specs = [spec for spec in gym.registry.values() if spec.id == f"{stem}-v{spec.version}"]
    # The old MuJoCo ids stay registered, with a function of Gymnasium's that only raises.
    runnable = [spec.version or 0 for spec in specs if getattr(spec.entry_point, "__module__", "") != "gymnasium.envs"]
    if not version.isdecimal() or int(version) in runnable:
        return None
    later = [number for number in runnable if number > int(version)]
    return f"{stem}-v{min(later)}" if later else None
