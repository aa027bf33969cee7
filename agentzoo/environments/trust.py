"""A folder is a stranger's wherever it lies. Only the user can let it import a module or pass an unchecked argument."""

import hashlib
import json
import shlex
from collections import Counter
from collections.abc import Collection, Iterator
from pathlib import Path

from agentzoo.environments.opening import plugin_for
from agentzoo.environments.wrapping import wrapping_for
from agentzoo.errors import UntrustedError
from agentzoo.registry import EnvConfig, Part
from agentzoo.zoo.files import home


def _marker(config: EnvConfig) -> Path:
    described = json.dumps(config.model_dump(mode="json", exclude_defaults=True), sort_keys=True)
    return home() / "trusted" / hashlib.sha256(described.encode()).hexdigest()


def _requests(config: EnvConfig) -> list[str]:
    """What `config` asks for beyond registered ids and arguments that are declared safe."""
    module, colon, _ = config.id.partition(":")
    plugin = plugin_for(config.id)
    unchecked = [key for key, value in config.kwargs.items() if not plugin.is_safe(config.id, key, value)]
    imports = [f"import the module {module!r}"] if colon else []
    arguments = [f"pass {key}={config.kwargs[key]!r:.80} to its environment" for key in unchecked]
    return imports + arguments + list(_wrapper_requests(config.wrappers))


def _wrapper_requests(parts: list[Part]) -> Iterator[str]:
    for part in parts:
        wrapping = wrapping_for(part)
        for key, value in part.settings.items():
            if not wrapping.is_safe(key, value):
                yield f"pass {key}={value!r:.80} to the wrapper {part.name}"
    # Each wrapper bounds its own cost, but a stack of stacks multiplies it.
    for name, times in Counter(part.name for part in parts).items():
        if times > 1:
            yield f"apply the wrapper {name} {times} times"


def remember_consent(config: EnvConfig) -> None:
    """Record that the user chose this very environment, so that their own folders need no flag."""
    if _requests(config):
        marker = _marker(config)
        marker.parent.mkdir(parents=True, exist_ok=True)
        marker.write_text(config.model_dump_json(), encoding="utf-8")


def require_trust(config: EnvConfig, trust: Collection[str] = ()) -> None:
    """Refuse a config from a folder unless it is safe, allowed earlier, or its module or id is in `trust`."""
    subject = config.id.partition(":")[0]
    if subject in ([trust] if isinstance(trust, str) else trust):
        remember_consent(config)
    elif (requests := _requests(config)) and not _marker(config).exists():
        raise UntrustedError(
            f"This folder asks to {' and to '.join(requests)}. If you trust that, add: --trust {shlex.quote(subject)}"
        )
