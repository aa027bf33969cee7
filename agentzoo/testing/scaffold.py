"""Write a small plugin package that works as it is."""

import importlib.util
import os
import re
from collections.abc import Iterator
from pathlib import Path
from string import Template

from agentzoo.environments.opening import known_ids
from agentzoo.errors import AgentZooError, UnknownNameError
from agentzoo.registry import API_VERSION, Spec, registry
from agentzoo.zoo.files import require_vacant

TEMPLATES = Path(__file__).parent / "templates"
# By kind, the options with which `train` uses the new plugin.
TRAINING = {
    "algorithm": "--algo {} --env CartPole-v1",
    "exploration": "--algo ddqn --env CartPole-v1 --exploration {}",
    "environment": "--algo ddqn --env {}-v0",
}


def new_plugin(name: str, kind: str, out: str | os.PathLike[str]) -> Path:
    """Write into `out`, a new or empty folder, the package `agentzoo-<name>`, which registers `name`."""
    if kind not in TRAINING:
        raise UnknownNameError("kind of template", kind, TRAINING)
    if len(name) > 50 or not re.fullmatch(r"[A-Za-z][A-Za-z0-9]*([-_][A-Za-z0-9]+)*", name):
        raise AgentZooError(
            f"{name!r:.60} cannot name a plugin. Use up to 50 letters, digits and hyphens, as in my-idea."
        )
    words = re.split("[-_]", name.lower())
    module = "_".join(["agentzoo", *words])
    taken = any((spec.kind, spec.name) == (kind, name) for spec in registry().all(Spec))
    if taken or importlib.util.find_spec(module) or (kind == "environment" and f"{name}-v0" in known_ids()):
        raise AgentZooError(f"The name {name} is taken by something that is installed. Choose another.")
    folder = require_vacant(out)
    fields = {
        "name": name,
        "kind": kind,
        "module": module,
        "distribution": module.replace("_", "-"),
        "api": API_VERSION,
        "training": TRAINING[kind].format(name),
    }
    for relative, text in _templates(kind):
        path = folder / relative.replace("package/", f"{module}/")
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(Template(text).substitute(fields), encoding="utf-8")
    return folder


def _templates(kind: str) -> Iterator[tuple[str, str]]:
    for root in (TEMPLATES / "common", TEMPLATES / kind):
        for path in root.rglob("*.tmpl"):
            yield path.relative_to(root).with_suffix("").as_posix(), path.read_text(encoding="utf-8")
