from agentzoo.registry import Spec, hookimpl

AGENTZOO_API = 1


@hookimpl
def agentzoo_specs() -> list[Spec]:
    return []
