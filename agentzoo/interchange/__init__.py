"""Agents from and for other tools, and what an importer plugin needs. Importing this does not import torch."""

from agentzoo.interchange.exporting import export_onnx
from agentzoo.interchange.importing import import_agent
from agentzoo.interchange.recorded import open_recorded
from agentzoo.zoo.files import slug
from agentzoo.zoo.folder import agent_files
from agentzoo.zoo.importers import Importer
from agentzoo.zoo.manifest import WEIGHTS, Origin

__all__ = ["WEIGHTS", "Importer", "Origin", "agent_files", "export_onnx", "import_agent", "open_recorded", "slug"]
