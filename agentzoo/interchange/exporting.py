"""Write an agent as an ONNX file."""

import logging
import os
from pathlib import Path
from typing import TYPE_CHECKING

from agentzoo.errors import AgentZooError, require_extra
from agentzoo.lazy import heavy_imports
from agentzoo.zoo.files import replacing
from agentzoo.zoo.store import AgentName

if TYPE_CHECKING:
    from agentzoo.policies import Agent

log = logging.getLogger(__name__)


def export_onnx(agent: "AgentName | Agent", file: str | os.PathLike[str]) -> Path:
    """Write one graph from a batch of the environment's observations to actions that are ready for `env.step`."""
    path = Path(file).expanduser().absolute()
    if path.suffix != ".onnx" or path.is_dir():  # so that a slip cannot overwrite anything else
        raise AgentZooError(f"{file} should be the name of a file that ends in .onnx.")
    require_extra("Export to ONNX", "onnx", "onnx", "onnxscript")
    with heavy_imports():
        from agentzoo.interchange.onnx_graph import onnx_model
        from agentzoo.policies import load

    loaded = load(agent)
    if names := [wrapper.name for wrapper in loaded.manifest.env.wrappers]:
        log.warning("The graph plays inside the agent's wrappers, so apply them yourself: %s.", ", ".join(names))
    path.parent.mkdir(parents=True, exist_ok=True)
    with replacing(path) as scratch, heavy_imports():  # the exporter loads torch's compiler
        scratch.write_bytes(onnx_model(loaded))
    return path
