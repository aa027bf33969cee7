"""Agent folders: their manifest and card, and where to find them. Nothing here imports torch."""

from agentzoo.zoo.manifest import Manifest, PolicyConfig, Protocol, Score, read_manifest
from agentzoo.zoo.store import Located, locate, pull

__all__ = ["Located", "Manifest", "PolicyConfig", "Protocol", "Score", "locate", "pull", "read_manifest"]
