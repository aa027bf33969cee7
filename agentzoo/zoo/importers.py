"""The interface of importer plugins, which read other tools' agents without running anything in them."""

from abc import ABC, abstractmethod
from collections.abc import Collection, Iterator
from pathlib import Path

from agentzoo.registry import ImporterSpec, registry


class Importer(ABC):
    """Everything that an importer reads is a stranger's: it must unpickle, import and evaluate none of it."""

    def wanted_files(self, repo: str, names: list[str]) -> list[str]:
        """Which files of a Hub repository `convert` needs. Empty if the repository is not of this kind."""
        return []

    @abstractmethod
    def recognises(self, source: Path) -> bool:
        """Whether this file or folder looks like the tool's work. If it is damaged, `convert` says so."""

    @abstractmethod
    def convert(
        self, source: Path, *, env: str | None, origin: str, licence: str, trust: Collection[str] = ()
    ) -> dict[str, bytes]:
        """The files of an agent folder, as `agent_files` makes them.

        `source` is the user's file or folder, or a folder of `wanted_files`. `env` is an id that the user gave, which
        overrides the source's own. `origin` and `licence` are for the manifest's credit, and `trust` is as for `load`.
        """


def importers() -> Iterator[Importer]:
    return (kind() for _, kind in registry().loadable(ImporterSpec))


def importer_for_repo(repo: str, names: list[str]) -> tuple[Importer, list[str]] | None:
    """The first importer that can read a Hub repository with these files, and the ones that it needs."""
    for importer in importers():
        if wanted := importer.wanted_files(repo, names):
            return importer, wanted
    return None
