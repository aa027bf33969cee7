"""The YAML at the head of a card, in the form that the Hub's reinforcement-learning pages and other uploaders share."""

import math
import re
from contextlib import suppress
from typing import Any

import yaml

from agentzoo.zoo.manifest import Manifest

LIBRARY = "agentzoo"
TASK = "reinforcement-learning"
MAX_CHARACTERS = 20_000


def render_metadata(manifest: Manifest) -> str:
    results = [
        {
            "task": {"type": TASK, "name": TASK},
            "dataset": {"name": score.env, "type": score.env},
            "metrics": [
                {"type": "mean_reward", "name": "mean_reward", "value": f"{score.mean:.2f} +/- {score.std:.2f}"}
            ],
        }
        for score in manifest.results[:1]
    ]
    metadata = {
        "library_name": LIBRARY,
        "pipeline_tag": TASK,
        "license": manifest.stated_licence,
        "tags": [manifest.env.id, manifest.algorithm, LIBRARY, TASK, f"deep-{TASK}"],
        "model-index": results and [{"name": manifest.name, "results": results}],
    }
    stated = {key: _on_one_line(value) for key, value in metadata.items() if value}
    return f"---\n{yaml.safe_dump(stated, sort_keys=False, allow_unicode=True, width=math.inf)}---"


def _on_one_line(value: Any) -> Any:
    """The Hub finds the end of the metadata by its dashes alone, without parsing it."""
    if isinstance(value, dict):
        return {key: _on_one_line(item) for key, item in value.items()}
    return list(map(_on_one_line, value)) if isinstance(value, list) else " ".join(value.split())


def read_metadata(card: str) -> Any:
    """The metadata of a stranger's card, with every value as text; None if there is none that can be read."""
    if found := re.match(r"\s*---\n(.*?)\n---", card[:MAX_CHARACTERS], re.DOTALL):
        # The base loader builds no objects, and does not expand merge keys, which can grow exponentially.
        with suppress(yaml.YAMLError, RecursionError):
            return yaml.load(found[1], yaml.BaseLoader)
    return None


def dig(data: Any, *path: str | int) -> Any:
    """The item at `path` in a stranger's data, or None."""
    with suppress(LookupError, TypeError):
        for step in path:
            data = data[step]
        return data
    return None


def headline(metadata: Any) -> tuple[str | None, float | None]:
    """The environment and mean return that a card's metadata state, as far as they do."""
    result = dig(metadata, "model-index", 0, "results", 0)
    env, metrics = dig(result, "dataset", "name"), dig(result, "metrics")
    values = [dig(m, "value") for m in metrics if dig(m, "type") == "mean_reward"] if isinstance(metrics, list) else []
    mean = math.nan
    if values and isinstance(values[0], str | int | float):
        with suppress(ValueError):
            mean = float(re.split(r"\+/-|±", str(values[0]))[0])
    return env if isinstance(env, str) else None, mean if math.isfinite(mean) else None
