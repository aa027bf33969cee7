"""Writes that either finish or leave the old content in place."""

import os
import re
import shutil
import uuid
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path

import platformdirs

from agentzoo.errors import AgentZooError

LOCK, SCRATCH_PREFIX = ".lock", ".partial-"


def home() -> Path:
    """The local store."""
    return Path(os.environ.get("AGENTZOO_HOME") or platformdirs.user_data_dir("agentzoo")).expanduser().absolute()


def slug(text: str) -> str:
    """`text` as a folder or repository name that every system accepts."""
    return re.sub(r"[^a-z0-9]+", "-", text.lower()).strip("-")


def _scratch_beside(path: Path) -> Path:
    return path.with_name(f"{SCRATCH_PREFIX}{uuid.uuid4().hex[:12]}{path.suffix}")


def _remove(path: Path) -> None:
    if path.is_dir():
        shutil.rmtree(path)
    elif path.exists():
        path.unlink()


def remove_leftovers(folder: Path) -> None:
    """Delete what a killed writer left behind. The caller must be the folder's only writer."""
    for path in folder.glob(f"{SCRATCH_PREFIX}*"):
        _remove(path)


@contextmanager
def replacing(path: Path) -> Iterator[Path]:
    """Yield a scratch path for a file or folder, which takes the place of `path` if the block succeeds."""
    scratch, old = _scratch_beside(path), _scratch_beside(path)
    try:
        yield scratch
        for file in scratch.iterdir() if scratch.is_dir() else [scratch]:
            with file.open("rb+") as written:
                os.fsync(written.fileno())
        if scratch.is_dir() and path.is_dir():
            path.rename(old)  # no system renames onto a full folder
        scratch.replace(path)
    finally:
        _remove(scratch)
        _remove(old)


@contextmanager
def locked(folder: Path) -> Iterator[None]:
    """Wait until no other process is changing `folder`, which need not exist yet."""
    from filelock import FileLock  # slow to import, and most commands take no lock

    folder.parent.mkdir(parents=True, exist_ok=True)
    with FileLock(folder.with_name(f".{folder.name}.lock")):
        yield


@contextmanager
def sole_writer(folder: Path) -> Iterator[None]:
    """Refuse a folder that another process holds. The system drops the lock of a process that dies."""
    from filelock import FileLock, Timeout

    lock = FileLock(folder / LOCK, timeout=0)
    try:
        lock.acquire()
    except Timeout:
        raise AgentZooError(f"Another process is training in {folder}. Stop it, or wait for it.") from None
    try:
        remove_leftovers(folder)
        yield
    finally:
        lock.release()


def require_vacant(out: str | os.PathLike[str], marker: str = "") -> Path:
    """`out` as a folder to write into: new, empty, or one whose `marker` shows it to hold the same work."""
    folder = Path(out).expanduser().absolute()
    empty = folder.is_dir() and all(path.name.startswith((LOCK, SCRATCH_PREFIX)) for path in folder.iterdir())
    if folder.exists() and not empty and not (marker and (folder / marker).exists()):
        lacking = f": it holds no {marker}" * bool(marker and folder.is_dir())
        raise AgentZooError(f"{out} is in use{lacking}. Give --out a new or empty folder.")
    return folder


def require_unused(out: str | os.PathLike[str]) -> Path:
    """`out` as a folder that `write_folder` can replace with nothing lost."""
    folder = Path(out).expanduser().resolve()
    if folder.exists() and (not folder.is_dir() or any(folder.iterdir()) or folder.samefile(".")):
        raise AgentZooError(f"{out} is in use. Give --out a new or empty folder, other than the working directory.")
    return folder


def write_file(path: Path, text: str) -> None:
    with replacing(path) as scratch:
        scratch.write_bytes(text.encode())


def write_folder(path: Path, files: Mapping[str, bytes]) -> None:
    with replacing(path) as scratch:
        scratch.mkdir(parents=True)
        for name, content in files.items():
            (scratch / name).write_bytes(content)
