"""Read and write whole agent folders."""

import hashlib
from collections.abc import Mapping
from pathlib import Path

from agentzoo.errors import AgentZooError
from agentzoo.zoo.manifest import CARD, MANIFEST, RECIPE, WEIGHTS, Manifest, read_manifest

MAX_WEIGHTS_BYTES = 2_000_000_000


def read_weights(folder: Path, manifest: Manifest, name: str = WEIGHTS) -> bytes:
    """The bytes of a weights file, which must be the ones that the manifest names."""
    path = folder / name
    if not path.is_file():
        raise AgentZooError(f"{path} is missing. Pull or copy the agent again.")
    if path.stat().st_size > MAX_WEIGHTS_BYTES:
        raise AgentZooError(f"{path} is larger than the limit of {MAX_WEIGHTS_BYTES:,} bytes.")
    content = path.read_bytes()
    if (name, hashlib.sha256(content).hexdigest()) not in manifest.sha256.items():
        raise AgentZooError(f"{path} does not match the SHA-256 in {MANIFEST}. Pull or copy the agent again.")
    return content


def read_files(folder: Path) -> dict[str, bytes]:
    """Every file of the agent in `folder`, with the weights checked."""
    manifest = read_manifest(folder)
    weights = {name: read_weights(folder, manifest, name) for name in {WEIGHTS, *manifest.sha256}}
    return weights | {
        name: (folder / name).read_bytes() for name in (MANIFEST, RECIPE, CARD) if (folder / name).is_file()
    }


def agent_files(manifest: Manifest, weights: Mapping[str, bytes], recipe: str | None = None) -> dict[str, bytes]:
    """The content of an agent folder: the weights, a manifest that holds their hashes, and a card."""
    from agentzoo.zoo.cards import render_card  # YAML is slow to import, and readers do not need it

    hashes = {name: hashlib.sha256(content).hexdigest() for name, content in weights.items()}
    manifest = manifest.model_copy(update={"sha256": hashes})
    texts = {MANIFEST: manifest.model_dump_json(indent=2) + "\n", CARD: render_card(manifest, recipe)}
    if recipe is not None:
        texts[RECIPE] = recipe
    return {**weights, **{name: text.encode() for name, text in texts.items()}}
