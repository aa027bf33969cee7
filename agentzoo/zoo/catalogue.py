"""The agents and recipes that come with installed plugins."""

from pathlib import Path
from typing import Literal

from pydantic import Field, field_validator

from agentzoo.registry import CatalogueSpec, Settings, registry, validate
from agentzoo.zoo.manifest import FORMAT_VERSION, MANIFEST, RECIPE, Hashes, read_versioned
from agentzoo.zoo.references import COMMIT, Reference

POINTER = "hub.json"


class Pointer(Settings):
    """`hub.json`, which takes the place of an entry's weights. The entry keeps its other files."""

    format_version: Literal[1] = 1
    repo: str
    revision: str = Field(pattern=f"^{COMMIT}$")
    sha256: Hashes

    @field_validator("repo")
    @classmethod
    def _check_repo(cls, repo: str) -> str:
        if Reference.match(repo) != Reference(repo):
            raise ValueError("should be OWNER/NAME")
        return repo

    @property
    def reference(self) -> Reference:
        return Reference(self.repo, self.revision)


def pointer_in(folder: Path) -> Pointer | None:
    path = folder / POINTER
    return validate(Pointer, read_versioned(path, FORMAT_VERSION), source=path) if path.exists() else None


def _folders_holding(file: str) -> dict[str, Path]:
    folders: dict[str, Path] = {}
    for spec in registry().all(CatalogueSpec):
        for root in spec.load().__path__:
            for path in sorted(Path(root).glob(f"*/{file}")):
                folders.setdefault(path.parent.name, path.parent)
    return folders


def agents() -> dict[str, Path]:
    return _folders_holding(MANIFEST)


def recipes() -> dict[str, Path]:
    return {name: folder / RECIPE for name, folder in _folders_holding(RECIPE).items()}
