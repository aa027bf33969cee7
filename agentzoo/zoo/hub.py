"""Download an agent from one commit of a Hub repository, ours or another tool's."""

import hashlib
import json
import logging
import re
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path

from huggingface_hub import hf_hub_url
from huggingface_hub.hf_api import RepoSibling

from agentzoo.errors import AgentZooError
from agentzoo.progress import progress_bar
from agentzoo.registry.recipes import MAX_TEXT_BYTES
from agentzoo.zoo import connection
from agentzoo.zoo.connection import api, asking, get
from agentzoo.zoo.folder import MAX_WEIGHTS_BYTES, TEXT_FILES, read_files
from agentzoo.zoo.importers import importer_for_repo
from agentzoo.zoo.manifest import MANIFEST, WEIGHTS, read_manifest
from agentzoo.zoo.references import COMMIT, Reference

log = logging.getLogger(__name__)

_PLAIN_PATH = re.compile(r"(?:\w[^/\\:\x00-\x1f]{0,150}/){0,4}\w[^/\\:\x00-\x1f]{0,150}")  # cannot leave its folder


@dataclass(frozen=True)
class Commit:
    repo: str
    sha: str
    files: dict[str, RepoSibling]
    licence: str

    def __str__(self) -> str:
        return f"{self.repo}@{self.sha}"

    def download(self, name: str, folder: Path, limit: int, sha256: str | None = None) -> int:
        """Write one file of at most `limit` bytes into `folder`, and return its size."""
        subject = f"{name} of {self.repo}"
        if name not in self.files:
            raise AgentZooError(
                f"{subject} is missing at commit {self.sha[:8]}. Ask its owner to push the agent again."
            )
        if not _PLAIN_PATH.fullmatch(name):
            raise AgentZooError(f"{self.repo} holds a file whose name is not safe to write: {name!r:.100}.")
        listed, path = self.files[name], folder / name
        too_large = AgentZooError(f"{subject} is larger than the limit of {limit:,} bytes.")
        if (listed.size or 0) > limit:
            raise too_large
        path.parent.mkdir(parents=True, exist_ok=True)
        digest, size = hashlib.sha256(), 0
        with (
            asking(subject),
            get(hf_hub_url(self.repo, name, revision=self.sha)) as response,
            path.open("wb") as file,
            progress_bar(name, (listed.size or 0) // 1000, enabled=True) as show,
        ):
            for chunk in response.iter_bytes():
                if (size := size + len(chunk)) > limit:
                    raise too_large
                file.write(chunk)
                digest.update(chunk)
                show(size // 1000, "kB")
        promised = {sha256, listed.lfs.sha256 if listed.lfs else None} - {None}
        if promised - {digest.hexdigest()} or listed.size not in (None, size):
            raise AgentZooError(
                f"{subject} is damaged: its bytes do not match the stated size or SHA-256. "
                "Pull it again, and if that fails tell its owner."
            )
        return size


def resolve(reference: Reference) -> Commit:
    """The commit that `reference` means now."""
    with asking(reference):
        info = api().model_info(
            reference.repo, revision=reference.revision or None, files_metadata=True, timeout=connection.PATIENCE
        )
        if not info.siblings:
            raise AgentZooError(f"{reference} holds no agent: it is empty. Check the name.")
        if not re.fullmatch(COMMIT, info.sha or ""):
            raise ValueError("it names no commit")
        tags = [tag.removeprefix("license:") for tag in info.tags or [] if tag.startswith("license:")]
        licence = info.card_data and info.card_data.get("license")
        files = {sibling.rfilename: sibling for sibling in info.siblings}
    return Commit(reference.repo, str(info.sha), files, licence if isinstance(licence, str) else next(iter(tags), ""))


def download_agent(commit: Commit) -> dict[str, bytes]:
    """The checked files of the agent at `commit`, converted if another tool wrote them."""
    log.info("Downloading %s at commit %s.", commit.repo, commit.sha[:8])
    with _scratch(commit) as folder:
        # Other tools have a file of this name too, and it can be large.
        if MANIFEST in commit.files and (commit.files[MANIFEST].size or 0) <= MAX_TEXT_BYTES:
            commit.download(MANIFEST, folder, MAX_TEXT_BYTES)
        if not _is_ours(folder / MANIFEST) and (found := importer_for_repo(commit.repo, list(commit.files))):
            importer, wanted = found
            (folder / MANIFEST).unlink(missing_ok=True)
            _download_all(commit, wanted, folder)
            return importer.convert(folder, env=None, origin=str(commit), licence=commit.licence)
        if MANIFEST not in commit.files:
            raise AgentZooError(
                f"{commit.repo} holds no agent: {MANIFEST} is missing, and no importer knows its files. Check the name."
            )
        if not (folder / MANIFEST).exists():
            raise AgentZooError(f"{MANIFEST} of {commit.repo} is larger than the limit of {MAX_TEXT_BYTES:,} bytes.")
        hashes = read_manifest(folder).sha256
        if WEIGHTS not in hashes:
            raise AgentZooError(f"{MANIFEST} of {commit.repo} gives no SHA-256 for {WEIGHTS}, so it cannot be checked.")
        for name, sha256 in hashes.items():
            commit.download(name, folder, MAX_WEIGHTS_BYTES, sha256)
        for text in sorted(commit.files.keys() & (TEXT_FILES - {MANIFEST})):
            commit.download(text, folder, MAX_TEXT_BYTES)
        return read_files(folder)


@contextmanager
def download_foreign(reference: str) -> Iterator[tuple[Path, str, str]]:
    """Yield a scratch folder with what an importer needs of a repository, its `owner/name@commit`, and its licence."""
    commit = resolve(Reference.parse(reference))
    if not (found := importer_for_repo(commit.repo, list(commit.files))):
        raise AgentZooError(
            f"No importer knows the files of {commit.repo}. If agentzoo made it, run: agentzoo pull {commit.repo}"
        )
    with _scratch(commit) as folder:
        _download_all(commit, found[1], folder)
        yield folder, str(commit), commit.licence


def _download_all(commit: Commit, names: list[str], folder: Path) -> None:
    room = MAX_WEIGHTS_BYTES
    for name in names:
        room -= commit.download(name, folder, room)


def _is_ours(config: Path) -> bool:
    with suppress(OSError, ValueError, TypeError, RecursionError):
        return "format_version" in json.loads(config.read_bytes())
    return False


@contextmanager
def _scratch(commit: Commit) -> Iterator[Path]:
    """A temporary folder, which errors call by the repository's name."""
    with tempfile.TemporaryDirectory(prefix="agentzoo-") as parent:
        folder = Path(parent, commit.repo.partition("/")[2])
        folder.mkdir()
        try:
            yield folder
        except AgentZooError as error:
            error.args = (str(error).replace(str(folder), commit.repo),)
            raise
