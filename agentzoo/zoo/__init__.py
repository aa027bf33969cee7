"""Agent folders: their manifest and card, and where to find them. Nothing here imports torch."""

from agentzoo.zoo.manifest import Manifest, PolicyConfig, Protocol, Score, read_manifest
from agentzoo.zoo.searching import Found, search
from agentzoo.zoo.store import Located, list_pulled, locate, pull, remove

__all__ = [
    "Found",
    "Located",
    "Manifest",
    "PolicyConfig",
    "Protocol",
    "Score",
    "list_pulled",
    "locate",
    "pull",
    "read_manifest",
    "remove",
    "search",
]
