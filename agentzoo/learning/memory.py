"""Refuse an allocation that would end in the system killing the run hours later."""

import contextlib
from pathlib import Path

import psutil

from agentzoo.errors import SettingsError


def available_bytes() -> int:
    available = psutil.virtual_memory().available
    with contextlib.suppress(OSError, ValueError):  # absent outside Linux, and "max" outside a container
        available = min(available, int(Path("/sys/fs/cgroup/memory.max").read_text()))
    return available


def require_memory(needed: int, what: str, setting: str) -> None:
    if needed > (available := available_bytes()):
        raise SettingsError(
            f"{what} needs about {needed / 1e9:,.1f} GB of memory, and {available / 1e9:,.1f} GB is available. "
            f"Lower {setting}."
        )
