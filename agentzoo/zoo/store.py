"""Turn what the user calls an agent into a folder on this machine."""

import logging
import os
from dataclasses import dataclass
from pathlib import Path

from agentzoo.errors import AgentZooError, UnknownNameError
from agentzoo.zoo import catalogue
from agentzoo.zoo.files import home, write_folder
from agentzoo.zoo.folder import read_files
from agentzoo.zoo.manifest import MANIFEST

RUN_FILE = "run.json"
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


def locate(agent: AgentName) -> Located:
    """Find an agent: a folder that exists, or else a catalogue name."""
    name, path = os.fspath(agent), Path(agent).expanduser()
    holds_agent = (path / MANIFEST).exists() or (path / RUN_FILE).exists()
    if not holds_agent and not is_path(agent):
        if name in (agents := catalogue.agents()):
            log.info("Using %s from the catalogue.", name)
            return Located(name, agents[name])
        if name in catalogue.recipes():
            raise AgentZooError(f"{name} is a recipe without weights. Train it with: agentzoo train {name}")
        if not path.exists():
            raise UnknownNameError("agent", name, agents, "`agentzoo list` shows the catalogue.")
    folder = _agent_in(path)
    log.info("Using the agent in %s.", folder)
    return Located(name, folder.absolute())


def _agent_in(path: Path) -> Path:
    if (path / RUN_FILE).exists():
        if not (path / BEST).is_dir():
            raise AgentZooError(f"The run {path} has saved no agent yet. Continue it with: agentzoo resume {path}")
        return path / BEST
    if not path.exists():
        raise AgentZooError(f"There is no folder {path}. Give an agent or run folder, or a name from `agentzoo list`.")
    if not (path / MANIFEST).exists():
        raise AgentZooError(f"{path} is not an agent or run folder: it holds no {MANIFEST} or {RUN_FILE}.")
    return path


def pull(agent: AgentName) -> Located:
    """Check an agent's weights and, unless it is a folder of your own, put it in the local store."""
    found = locate(agent)
    files = read_files(found.path)
    if catalogue.agents().get(found.name) != found.path:
        return found
    from filelock import FileLock  # slow to import, and most commands take no lock

    folder = home() / "agents" / found.name
    folder.parent.mkdir(parents=True, exist_ok=True)
    with FileLock(folder.with_name(f".{found.name}.lock")):
        if not all((folder / name).is_file() and (folder / name).read_bytes() == files[name] for name in files):
            write_folder(folder, files)
    return Located(found.name, folder)
