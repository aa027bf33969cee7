"""Turn what the user calls an agent into a folder on this machine."""

import logging
import os
import shlex
import shutil
from dataclasses import dataclass
from pathlib import Path

from agentzoo.errors import AgentZooError, UnknownNameError
from agentzoo.zoo import catalogue, pulled
from agentzoo.zoo.files import home, locked, require_unused, write_folder
from agentzoo.zoo.folder import read_files, read_weights
from agentzoo.zoo.manifest import MANIFEST, Manifest, read_manifest
from agentzoo.zoo.references import Reference

RUN_FILE = "run.json"
SWEEP_FILE = "sweep.json"
BEST = "best"
LAST = "last"

log = logging.getLogger(__name__)

AgentName = str | os.PathLike[str]


@dataclass(frozen=True)
class Located:
    name: str
    path: Path


def is_path(name: AgentName) -> bool:
    """Whether the spelling alone says that `name` is a path."""
    if not isinstance(name, str):
        return True
    return name.startswith(("./", "../", ".\\", "..\\", "/", "~")) or Path(name).is_absolute()


def locate(agent: AgentName, *, update: bool = False, weights: bool = True) -> Located:
    """Find an agent: a folder that exists, a catalogue name, or else a Hub repository, which is fetched if needed.

    `update` asks the Hub even if there is a copy. Without `weights`, a catalogue entry needs no download.
    """
    folder = _folder_of(agent, update)
    if weights and (pointer := catalogue.pointer_in(folder)):
        folder = _from_hub(pointer.reference, update)
        if read_manifest(folder).sha256 != pointer.sha256:
            raise AgentZooError(
                f"The weights in {pointer.reference} do not match the SHA-256 in the catalogue entry for {agent}. "
                "Check HF_ENDPOINT, or upgrade agentzoo."
            )
    if origin := read_manifest(folder).origin:
        for notice in origin.notices:
            log.warning("Note: %s", notice)
    return Located(os.fspath(agent), folder)


def checked_manifest(folder: Path) -> Manifest:
    """So that a score is shown only if the weights beside it are the ones that earned it."""
    manifest = read_manifest(folder)
    if not catalogue.pointer_in(folder):
        read_weights(folder, manifest)
    return manifest


def _folder_of(agent: AgentName, update: bool) -> Path:
    name, path = os.fspath(agent), Path(agent).expanduser()
    holds_agent = (path / MANIFEST).exists() or (path / RUN_FILE).exists()
    if not holds_agent and not is_path(agent):
        if reference := Reference.match(name):
            try:
                return _from_hub(reference, update)
            except AgentZooError as error:
                if not Path(path.parts[0]).is_dir():
                    raise
                raise AgentZooError(f"{_why_not(path)} As a Hub repository: {error}") from None
        if name in (agents := catalogue.agents()):
            log.info("Using %s from the catalogue.", name)
            return agents[name]
        if name in catalogue.recipes():
            raise AgentZooError(f"{name} is a recipe without weights. Train it with: agentzoo train {name}")
        if not path.exists():
            next_step = "`agentzoo list` shows the catalogue; a Hub repository is written OWNER/NAME."
            raise UnknownNameError("agent", name, agents, next_step)
    if not holds_agent:
        raise AgentZooError(_why_not(path))
    if (path / RUN_FILE).exists():
        if not (path / BEST).is_dir():
            command = f"agentzoo resume {shlex.quote(str(path))}"
            raise AgentZooError(f"The run {path} has saved no agent yet. Continue it with: {command}")
        path /= BEST
    log.info("Using the agent in %s.", path)
    return path.absolute()


def _why_not(path: Path) -> str:
    if (path / SWEEP_FILE).exists():
        return f"{path} is a sweep. Give one of its runs: {path / 'VARIANT' / 'seed-N'}"
    if path.exists():
        return f"{path} is not an agent or run folder: it holds no {MANIFEST} or {RUN_FILE}."
    return f"There is no folder {path}. Give an agent or run folder, or a name from `agentzoo list`."


def _from_hub(reference: Reference, update: bool) -> Path:
    earlier = None if update else pulled.find(reference)
    folder = earlier or pulled.fetch(reference)
    age = ", as pulled earlier" if earlier else ""
    log.info("Using %s from the Hub at commit %s%s.", reference.repo, folder.name[:8], age)
    return folder


def pull(agent: AgentName, *, out: str | os.PathLike[str] | None = None) -> Located:
    """Check an agent's weights and, unless it is a folder of your own, put its newest version in the local store.

    With `out`, a new or empty folder, the agent is copied there.
    """
    copy = None if out is None else require_unused(out)
    found = locate(agent, update=True)
    files = read_files(found.path)
    if copy:
        write_folder(copy, files)
        return Located(found.name, copy)
    if catalogue.agents().get(found.name) != found.path:
        return found
    with locked(folder := home() / "agents" / found.name):
        if not all((folder / name).is_file() and (folder / name).read_bytes() == files[name] for name in files):
            write_folder(folder, files)
    return Located(found.name, folder)


def _catalogue_copies() -> dict[str, Path]:
    return {path.parent.name: path.parent for path in sorted((home() / "agents").glob(f"[!.]*/{MANIFEST}"))}


def list_pulled() -> list[Located]:
    """The agents in the local store, each by a name that finds it."""
    return [Located(name, path) for name, path in (_catalogue_copies() | pulled.copies()).items()]


def remove(agent: str) -> list[Path]:
    """Delete an agent from the local store, and nowhere else. Returns the folders that are gone."""
    gone = []
    if copy := _catalogue_copies().get(agent):
        with locked(copy):
            shutil.rmtree(copy)
        gone.append(copy)
    entry = catalogue.agents().get(agent)
    pointer = catalogue.pointer_in(entry) if entry else None
    if reference := pointer.reference if pointer else Reference.match(agent):
        gone += pulled.remove(reference)
    if not gone:
        names = [one.name for one in list_pulled()]
        raise UnknownNameError("pulled agent", agent, names, "`agentzoo list --pulled` shows the local store.")
    return gone
