"""Make an agent folder from another tool's agent."""

import logging
import os
from collections.abc import Collection
from contextlib import AbstractContextManager, nullcontext
from pathlib import Path

from agentzoo.errors import AgentZooError
from agentzoo.zoo import read_manifest
from agentzoo.zoo.files import replacing, require_unused, write_folder
from agentzoo.zoo.importers import Importer, importers
from agentzoo.zoo.manifest import MANIFEST
from agentzoo.zoo.store import is_path

log = logging.getLogger(__name__)

PathName = str | os.PathLike[str]


def import_agent(
    source: PathName,
    out: PathName,
    *,
    env: str | None = None,
    credit: str | None = None,
    licence: str | None = None,
    trust: Collection[str] = (),
) -> Path:
    """Convert a file, a folder or a Hub repository into the new agent folder `out`, and return its path.

    `env` replaces the id that the source names. `credit` and `licence` replace what is recorded of its origin.
    """
    folder = require_unused(out)
    with _fetch(source) as (path, origin, stated_licence):
        importer = _importer_for(path)
        files = importer.convert(path, env=env, origin=credit or origin, licence=licence or stated_licence, trust=trust)
    from agentzoo.policies.weights import read_policy  # late, so that a refusal need not wait for torch

    folder.parent.mkdir(parents=True, exist_ok=True)
    with replacing(folder) as scratch:
        write_folder(scratch, files)
        manifest = read_manifest(scratch)
        read_policy(scratch, manifest)  # what cannot be played is not kept
    for notice in manifest.origin.notices if manifest.origin else []:
        log.warning("Warning: %s", notice)
    return folder


def _fetch(source: PathName) -> AbstractContextManager[tuple[Path, str, str]]:
    """The source on this machine, its name for the credit, and its licence."""
    path = Path(source).expanduser()
    if path.exists():
        return nullcontext((path, path.resolve().name, ""))
    if is_path(source) or len(path.parts) != 2 or path.suffix == ".zip":
        raise AgentZooError(f"There is no file or folder {source}. Give its path, or a Hub repository as owner/name.")
    from agentzoo.zoo.hub import download_foreign  # the Hub's client is slow to import

    return download_foreign(os.fspath(source))


def _importer_for(path: Path) -> Importer:
    for importer in importers():
        if importer.recognises(path):
            return importer
    hint = "If it is an agentzoo agent, it needs no import. " * (path / MANIFEST).exists()
    raise AgentZooError(f"No importer recognises {path}. {hint}`agentzoo plugins` lists what each one reads.")
