"""The agents and recipes that come with installed plugins."""

from pathlib import Path

from agentzoo.registry import CatalogueSpec, registry
from agentzoo.zoo.manifest import MANIFEST, RECIPE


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
