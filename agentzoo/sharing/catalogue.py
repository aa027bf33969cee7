"""Move a catalogue's weights to the Hub."""

import logging
import os
from importlib import resources
from pathlib import Path

from agentzoo.errors import AgentZooError
from agentzoo.policies import load
from agentzoo.sharing.pushing import Pushed, prepare, publish, require_repo
from agentzoo.zoo import pulled, read_manifest
from agentzoo.zoo.catalogue import POINTER, Pointer, pointer_in
from agentzoo.zoo.files import write_file
from agentzoo.zoo.folder import agent_files
from agentzoo.zoo.manifest import MANIFEST, RECIPE
from agentzoo.zoo.references import Reference

log = logging.getLogger(__name__)


def publish_catalogue(
    namespace: str,
    *,
    folder: str | os.PathLike[str] | None = None,
    private: bool = False,
    licence: str = "",
    video: bool = True,
    progress: bool = False,
) -> list[Pushed]:
    """Push each agent of a catalogue to `namespace/NAME`, and replace its weights by a pointer to that commit.

    `folder` is the built-in catalogue unless given. Entries that already point into `namespace` are skipped, so an
    interrupted call can be repeated.
    """
    from agentzoo.sharing import uploading

    root = Path(str(resources.files("agentzoo_model_cards") if folder is None else folder)).expanduser().absolute()
    entries = {f"{namespace}/{path.parent.name}": path.parent for path in sorted(root.glob(f"[!.]*/{MANIFEST}"))}
    if not entries:
        raise AgentZooError(f"{root} holds no agents. Give a folder with one agent folder for each name.")
    if not os.access(root, os.W_OK):
        raise AgentZooError(f"The entries in {root} cannot be rewritten. Run this in a checkout that you can change.")
    for repo in entries:
        require_repo(repo)
    account = uploading.log_in(namespace)
    drafts = [
        prepare(load(entry), repo, licence=licence)
        for repo, entry in entries.items()
        if not ((pointer := pointer_in(entry)) and pointer.repo == repo)
    ]
    for draft in drafts:
        uploading.claim(account, draft.repo, private)
    published = []
    for draft in drafts:
        published.append(publish(draft, video, progress))
        _point(entries[draft.repo], Reference(draft.repo, published[-1].revision))
    return published


def _point(entry: Path, reference: Reference) -> None:
    """The weights are deleted only after they have come back from the Hub, whole."""
    from agentzoo.zoo import hub

    files = hub.download_agent(hub.resolve(reference))
    copy = pulled.keep(reference, reference.revision, files)
    manifest = read_manifest(copy)
    if manifest.sha256 != read_manifest(entry).sha256:
        raise AgentZooError(f"{reference} does not hold the weights that were pushed, so {entry} is left as it was.")
    recipe = files[RECIPE].decode() if RECIPE in files else None
    pointer = Pointer(repo=reference.repo, revision=reference.revision, sha256=manifest.sha256)
    rewritten = agent_files(manifest, {name: files[name] for name in manifest.sha256}, recipe, address=entry.name)
    for name in rewritten.keys() - manifest.sha256.keys():
        write_file(entry / name, rewritten[name].decode())
    write_file(entry / POINTER, pointer.model_dump_json(indent=2) + "\n")
    for name in manifest.sha256:
        (entry / name).unlink(missing_ok=True)
    log.info("%s now points to %s.", entry.name, reference)
