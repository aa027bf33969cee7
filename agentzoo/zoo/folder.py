"""Read and write whole agent folders."""

import hashlib
from collections.abc import Mapping
from pathlib import Path

from agentzoo.errors import AgentZooError
from agentzoo.registry.limits import parse_recipe
from agentzoo.registry.recipes import read_text
from agentzoo.zoo.manifest import CARD, CURVE, MANIFEST, RECIPE, VIDEO, WEIGHTS, Manifest, read_manifest

MAX_WEIGHTS_BYTES = 2_000_000_000
TEXT_FILES = frozenset({MANIFEST, RECIPE, CARD, CURVE})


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
    texts = {name: read_text(folder / name) for name in TEXT_FILES if (folder / name).exists()}
    if RECIPE in texts:
        parse_recipe(texts[RECIPE], folder / RECIPE)
    return weights | {name: text.encode() for name, text in texts.items()}


def agent_files(
    manifest: Manifest,
    weights: Mapping[str, bytes],
    recipe: str | None = None,
    *,
    address: str = "",
    video: bytes | None = None,
) -> dict[str, bytes]:
    """The content of an agent folder: the weights, a manifest that holds their hashes, and a card.

    `address` is the catalogue name or Hub repository for the card's commands, which otherwise run in the folder.
    """
    from agentzoo.zoo.cards import render_card  # YAML is slow to import, and readers do not need it
    from agentzoo.zoo.curves import render_curve

    hashes = {name: hashlib.sha256(content).hexdigest() for name, content in weights.items()}
    manifest = manifest.model_copy(update={"sha256": hashes})
    pictures = {VIDEO: video} if video else {}
    if (trained := manifest.provenance) and len(trained.curve) > 1:
        pictures[CURVE] = render_curve(trained.curve, trained.steps).encode()
    texts = {
        MANIFEST: manifest.model_dump_json(indent=2) + "\n",
        CARD: render_card(manifest, recipe, address, pictures),
    }
    if recipe is not None:
        texts[RECIPE] = recipe
    return {**weights, **pictures, **{name: text.encode() for name, text in texts.items()}}
