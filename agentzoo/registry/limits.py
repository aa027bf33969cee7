"""Limits on a stranger's JSON and TOML, applied before anything else looks at the data."""

import math
import tomllib
from typing import Any

from agentzoo.errors import SettingsError

MAX_DEPTH = 16
MAX_RECIPE_CHARACTERS = 100_000
MAX_DOTS = 100  # in a line of TOML: the parser's time and memory grow with the square of a dotted key's length


def too_deep(source: object) -> SettingsError:
    return SettingsError(f"{source} is nested more deeply than the limit of {MAX_DEPTH} levels.")


def require_plain(value: Any, source: object, path: tuple[object, ...] = ()) -> None:
    """Refuse deep nesting, and numbers that other programs could not read back."""
    if isinstance(value, dict | list):
        if len(path) == MAX_DEPTH:
            raise too_deep(source)
        for key, item in value.items() if isinstance(value, dict) else enumerate(value):
            require_plain(item, source, (*path, key))
    elif (isinstance(value, float) and not math.isfinite(value)) or (isinstance(value, int) and abs(value) >= 2**64):
        raise SettingsError(f"{source}: {'.'.join(map(str, path)):.100} should be a finite number of at most 64 bits.")


def parse_recipe(text: str, source: object) -> dict[str, Any]:
    if len(text) > MAX_RECIPE_CHARACTERS:
        raise SettingsError(f"{source} is longer than the limit of {MAX_RECIPE_CHARACTERS:,} characters.")
    if any(line.count(".") > MAX_DOTS for line in text.split("\n")):
        raise SettingsError(f"{source} has a line with more than the limit of {MAX_DOTS} dots. Split the line.")
    try:
        tables = tomllib.loads(text)
    except RecursionError:
        raise too_deep(source) from None
    except ValueError as error:
        raise SettingsError(f"{source} is not valid TOML: {error}") from None
    require_plain(tables, source)
    return tables
