"""Check an experiment's output file before any long work."""

import os
from collections.abc import Collection
from pathlib import Path

from agentzoo.errors import AgentZooError
from agentzoo.zoo.manifest import MANIFEST
from agentzoo.zoo.store import RUN_FILE, SWEEP_FILE

FIGURES = (".png", ".svg", ".pdf")


def output_file(out: str | os.PathLike[str], suffixes: Collection[str]) -> Path:
    path = Path(out).expanduser().absolute()
    if path.suffix.lower() not in suffixes or path.is_dir():
        raise AgentZooError(f"Cannot write {out}. Give --out a file that ends in one of: {', '.join(suffixes)}.")
    if not (nearest := next(folder for folder in path.parents if folder.exists())).is_dir():
        raise AgentZooError(f"Cannot write {out}: {nearest} is a file. Give another --out.")
    if path.exists() and (path.name in (SWEEP_FILE, RUN_FILE) or path.with_name(MANIFEST).exists()):
        raise AgentZooError(f"{out} is part of a sweep, run or agent, and would be lost. Give another --out.")
    return path
