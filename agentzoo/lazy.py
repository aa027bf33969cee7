"""Keep heavy imports short, and out of the commands that only read files."""

import gc
import importlib
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from typing import Any


@contextmanager
def heavy_imports() -> Iterator[None]:
    """Importing torch makes many objects and no garbage. Looking for some would take a sixth of the time."""
    collecting = gc.isenabled()
    gc.disable()
    try:
        yield
    finally:
        if collecting:
            if not gc.get_freeze_count():  # this moves them to the oldest generation, without a look at each on the way
                gc.freeze()
                gc.unfreeze()
            gc.enable()


def on_first_use(package: str, homes: Mapping[str, str]) -> Callable[[str], Any]:
    """A `__getattr__` for `package`. `homes` gives the submodule that holds each name."""

    def find(name: str) -> Any:
        if name not in homes:
            raise AttributeError(f"module {package!r} has no attribute {name!r}")
        with heavy_imports():
            return getattr(importlib.import_module(f"{package}.{homes[name]}"), name)

    return find
