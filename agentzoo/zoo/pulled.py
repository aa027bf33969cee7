"""The local store's copies of Hub agents: a folder per commit, and a note of what each branch or tag meant."""

import hashlib
import logging
import re
import shutil
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from pathlib import Path

from agentzoo.errors import AgentZooError
from agentzoo.zoo.files import home, locked, remove_leftovers, write_file, write_folder
from agentzoo.zoo.folder import read_files
from agentzoo.zoo.references import COMMIT, DEFAULT_BRANCH, Reference

log = logging.getLogger(__name__)


def _repo_folder(repo: str) -> Path:
    return home() / "hub" / repo


def _note(reference: Reference) -> Path:
    # Hashed, since a branch's name need not be a valid file name.
    branch = hashlib.sha256((reference.revision or DEFAULT_BRANCH).encode()).hexdigest()[:16]
    return _repo_folder(reference.repo) / f"{branch}.ref"


def _commits(repo: str) -> list[Path]:
    return sorted(path for path in _repo_folder(repo).glob("*") if re.fullmatch(COMMIT, path.name))


def find(reference: Reference) -> Path | None:
    """The copy that `reference` meant when it was last pulled. This needs no network."""
    note = _note(reference)
    sha = note.read_text(encoding="utf-8") if note.is_file() else reference.revision
    matches = [path for path in _commits(reference.repo) if len(sha) >= 7 and path.name.startswith(sha)]
    return matches[0] if len(matches) == 1 else None


def copies() -> dict[str, Path]:
    """Every copy, by a name that finds it."""
    repos = sorted(f"{path.parent.name}/{path.name}" for path in (home() / "hub").glob("*/*") if path.is_dir())
    return {
        repo if path == find(Reference(repo)) else f"{repo}@{path.name}": path
        for repo in repos
        for path in _commits(repo)
    }


def _is_whole(folder: Path) -> bool:
    with suppress(AgentZooError):
        return bool(read_files(folder))
    return False


def fetch(reference: Reference) -> Path:
    """Bring the copy of `reference` up to date. If that fails, the earlier copy stays as it was."""
    earlier = find(reference)
    if earlier and earlier.name == reference.revision and _is_whole(earlier):
        return earlier  # a commit never changes
    from agentzoo.zoo import connection, hub

    try:
        commit = hub.resolve(reference)
    except connection.HubError as error:
        if error.status or not earlier or not _is_whole(earlier):
            raise
        log.warning("%s\nKeeping the copy pulled earlier, which may be out of date.", error)
        return earlier
    whole = _is_whole(_repo_folder(reference.repo) / commit.sha)
    return keep(reference, commit.sha, None if whole else hub.download_agent(commit))


@contextmanager
def _changing(repo: str) -> Iterator[Path]:
    with locked(folder := _repo_folder(repo)):
        folder.mkdir(exist_ok=True)
        remove_leftovers(folder)
        yield folder


def keep(reference: Reference, sha: str, files: Mapping[str, bytes] | None) -> Path:
    """Note that `reference` means the commit `sha`, and store its `files` unless they are here already."""
    with _changing(reference.repo) as folder:
        if files is not None:
            write_folder(folder / sha, files)
        write_file(_note(reference), sha)
    return folder / sha


def remove(reference: Reference) -> list[Path]:
    """Delete the copy of one revision or, if none is given, all those of the repository."""
    doomed = list(filter(None, [find(reference)])) if reference.revision else _commits(reference.repo)
    if doomed:
        with _changing(reference.repo) as folder:
            for path in doomed:
                shutil.rmtree(path)
            if not _commits(reference.repo):
                shutil.rmtree(folder)
    return doomed
