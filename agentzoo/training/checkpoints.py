"""A run's whole state as one `.npz` file: a JSON tree whose arrays lie beside it. Nothing is pickled."""

import json
import zipfile
from pathlib import Path
from typing import Any

import numpy as np

from agentzoo.errors import AgentZooError
from agentzoo.zoo.files import replacing

TREE = "tree.json"


def write_checkpoint(path: Path, state: dict[str, Any]) -> None:
    """Arrays stream to the disk in pieces, so a large replay is never held twice."""
    with replacing(path) as scratch, zipfile.ZipFile(scratch, "w") as archive:

        def store(array: Any) -> dict[str, Any]:
            if not isinstance(array, np.ndarray):
                raise TypeError(f"a checkpoint cannot hold a {type(array).__name__}")
            sizes = store(np.fromiter(map(len, array), np.uint32, len(array))) if array.dtype == object else None
            name = f"{len(archive.filelist)}.{'bytes' if sizes else 'npy'}"
            with archive.open(name, "w", force_zip64=True) as member:
                if sizes:  # a list of byte strings, stored end to end
                    for start in range(0, len(array), 1024):
                        member.write(b"".join(array[start : start + 1024]))
                else:
                    np.lib.format.write_array(member, array, allow_pickle=False)
            return {"$member": name, "sizes": sizes}

        archive.writestr(TREE, json.dumps(state, default=store))


def read_checkpoint(path: Path) -> dict[str, Any]:
    try:
        with zipfile.ZipFile(path) as archive:
            if any(member.compress_type != zipfile.ZIP_STORED for member in archive.infolist()):
                raise ValueError("it is compressed, and could unpack to any size")

            def fetch(node: dict[str, Any]) -> Any:
                if "$member" not in node:
                    return node
                with archive.open(node["$member"]) as member:
                    if node["sizes"] is None:
                        return np.lib.format.read_array(member, allow_pickle=False)
                    return np.fromiter(map(member.read, node["sizes"].tolist()), object, len(node["sizes"]))

            return json.loads(archive.read(TREE), object_hook=fetch)
    except (zipfile.BadZipFile, KeyError, ValueError, EOFError, MemoryError, RecursionError) as error:
        raise AgentZooError(f"{path} is damaged ({error}). Restore it, or delete it to start the run again.") from None
