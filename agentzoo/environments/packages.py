"""Record which plugin packages an agent needs in order to play, so that a missing one can be named."""

from agentzoo.environments.opening import spec_for
from agentzoo.registry import EnvConfig, EnvironmentSpec, NetworkSpec, Part, Spec, WrapperSpec, registry
from agentzoo.registry.discovery import BUILT_IN


def packages_for(env: EnvConfig, network: Part) -> dict[str, str]:
    """Such as `{"wrapper noisy": "agentzoo-noisy"}`, for `Registry.require`. Built-in parts are left out."""
    parts: list[tuple[type[Spec], str]] = [(NetworkSpec, network.name), (EnvironmentSpec, spec_for(env.id).name)]
    parts += [(WrapperSpec, wrapper.name) for wrapper in env.wrappers]
    owners = {f"{kind.kind} {name}": registry().distribution(kind, name) for kind, name in parts}
    return {part: owner for part, owner in owners.items() if owner != BUILT_IN}
