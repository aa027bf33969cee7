"""How a check ends, if not by passing."""

from agentzoo.errors import AgentZooError


class ConformanceError(AgentZooError, AssertionError):
    """A plugin breaks its contract. The message names the fault."""


class NotJudgedError(Exception):
    """A check does not apply to this plugin, or another fault hides its answer."""
