"""Open the environment that another tool's files name."""

from collections.abc import Collection

from agentzoo.environments import Environment, open_environment, successor_of
from agentzoo.environments.trust import remember_consent, require_trust
from agentzoo.errors import UntrustedError
from agentzoo.registry import EnvConfig


def open_recorded(config: EnvConfig, notices: list[str], *, named: str | None, trust: Collection[str]) -> Environment:
    """Replace a retired id by its successor, with a notice, and refuse what a stranger may not ask for.

    `named` is the id that the user gave, if any. It is their consent to its module, but not to the source's arguments.
    """
    if successor := successor_of(config.id):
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
