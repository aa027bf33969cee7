"""The faults of installed plugins, including those that show only once their code is imported."""

import dataclasses
import re

from agentzoo.environments.opening import spec_for
from agentzoo.registry import EnvironmentSpec, Spec, registry
from agentzoo.registry.discovery import BUILT_IN, Listing


def survey() -> list[Listing]:
    """The registry's listings. Other packages' targets are imported, which ours need not be."""
    specs = {(spec.kind, spec.name): spec for spec in registry().all(Spec)}
    return [
        row
        if row.error or row.distribution == BUILT_IN
        else dataclasses.replace(row, error=fault_of(specs[row.kind, row.name]))
        for row in registry().listings
    ]


def fault_of(spec: Spec) -> str | None:
    try:
        target = spec.load()
        if not isinstance(spec, EnvironmentSpec) or spec.fallback:
            return None
        ids = target.ids()
    except Exception as error:
        cause = error.__cause__ or error
        return f"{type(cause).__name__}: {cause}"
    for env_id in ids:
        if re.fullmatch(spec.claims, env_id) and (maker := spec_for(env_id)) is not spec:
            return f"the id {env_id} is taken by the plugin {maker.name}"
    return None
