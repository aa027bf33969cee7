"""For plugin authors: a package to start from, and checks that a plugin keeps its contract."""

from agentzoo.testing.checks import Check, Outcome, assert_conforms, check_plugin, checks_for
from agentzoo.testing.faults import ConformanceError
from agentzoo.testing.scaffold import new_plugin

__all__ = ["Check", "ConformanceError", "Outcome", "assert_conforms", "check_plugin", "checks_for", "new_plugin"]
