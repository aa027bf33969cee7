"""The one hook that a plugin module implements."""

from collections.abc import Iterable

import pluggy

from agentzoo.registry.specs import Spec

GROUP = "agentzoo"
API_VERSION = 1  # A plugin module states the version it was written for as `AGENTZOO_API`.

hookimpl = pluggy.HookimplMarker(GROUP)
hookspec = pluggy.HookspecMarker(GROUP)


@hookspec
def agentzoo_specs() -> Iterable[Spec]:
    """Describe the parts that this plugin brings. Every command calls this, so it must not import torch."""
    raise NotImplementedError
