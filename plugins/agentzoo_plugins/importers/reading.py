"""Read a stranger's files, zips and YAML within fixed limits."""

import io
import itertools
import struct
import zipfile
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import yaml

from agentzoo.errors import AgentZooError

MAX_ARCHIVE_BYTES = 256_000_000  # packed or unpacked
MAX_ARCHIVE_ENTRIES = 10_000
MAX_YAML_BYTES = 64_000
MAX_YAML_VALUES = 10_000  # with aliases expanded
MAX_YAML_DEPTH = 32

# What parsers raise on bytes that they did not write. `zipfile` uses RuntimeError for encryption.
_DAMAGE = (
    *(ValueError, TypeError, LookupError, ArithmeticError, EOFError, RuntimeError),
    *(zipfile.BadZipFile, zlib.error, struct.error, yaml.YAMLError),
)
_TAG = "tag:yaml.org,2002:"


class LimitError(ValueError):
    def __init__(self, limit: int, unit: str) -> None:
        super().__init__(f"it is past the limit of {limit:,} {unit}")


@contextmanager
def reading(name: object) -> Iterator[None]:
    """Turn a failure to parse into a message that names the file."""
    try:
        yield
    except _DAMAGE as error:
        cause = " ".join(str(error).split())[:200].rstrip(".")
        advice = "" if isinstance(error, LimitError) else " If it is damaged, copy or download it again."
        raise AgentZooError(f"Cannot read {name}: {cause}.{advice}") from error


def read_bytes(path: Path, limit: int) -> bytes:
    if not path.is_file():
        raise ValueError("it is not a regular file")
    if path.stat().st_size > limit:
        raise LimitError(limit, "bytes")
    return path.read_bytes()


class Zip:
    def __init__(self, content: bytes) -> None:
        # `zipfile` would build an object for every entry before they could be counted.
        if content.count(b"PK\x01\x02") > MAX_ARCHIVE_ENTRIES:
            raise LimitError(MAX_ARCHIVE_ENTRIES, "entries")
        self._archive = zipfile.ZipFile(io.BytesIO(content))
        self.names = self._archive.namelist()
        if sum(entry.file_size for entry in self._archive.infolist()) > MAX_ARCHIVE_BYTES:
            raise LimitError(MAX_ARCHIVE_BYTES, "bytes when unpacked")

    def read(self, name: str, limit: int = MAX_ARCHIVE_BYTES) -> bytes:
        entry = self._archive.getinfo(name)
        if entry.file_size > limit:
            raise LimitError(limit, f"bytes for {name}")
        # Only with these methods, and only when given a size, does `zipfile` stop unpacking at that size.
        if entry.compress_type not in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED):
            raise ValueError(f"{name} is neither stored nor deflated")
        with self._archive.open(entry) as file:
            return file.read(entry.file_size)


def parse_yaml(content: bytes) -> dict[str, Any]:
    """A YAML table as plain data. A Python tag builds nothing: a class becomes its name, and a call its arguments."""
    if len(content) > MAX_YAML_BYTES:
        raise LimitError(MAX_YAML_BYTES, "bytes")
    loader, count = yaml.SafeLoader(content), itertools.count(1)

    def plain(node: yaml.Node, depth: int) -> Any:
        if depth > MAX_YAML_DEPTH:
            raise LimitError(MAX_YAML_DEPTH, "levels")
        if next(count) > MAX_YAML_VALUES:
            raise LimitError(MAX_YAML_VALUES, "values")
        tag = node.tag.removeprefix(_TAG)
        if isinstance(node, yaml.MappingNode):
            return {str(plain(key, depth + 1)): plain(value, depth + 1) for key, value in node.value}
        if isinstance(node, yaml.SequenceNode):
            items = [plain(item, depth + 1) for item in node.value]
            ordered = tag == "python/object/apply:collections.OrderedDict"
            return {str(key): value for pairs in items for key, value in pairs} if ordered else items
        if tag.startswith("python/name:"):
            return tag.removeprefix("python/name:")
        simple = tag in ("null", "bool", "int", "float") and len(node.value) < 100  # a huge number stays text
        return loader.construct_object(node) if simple else node.value

    try:
        root = loader.get_single_node()
    except RecursionError:
        raise LimitError(MAX_YAML_DEPTH, "levels") from None
    table = (root and plain(root, 1)) or {}
    if not isinstance(table, dict):
        raise ValueError("it is not a table of settings")
    return table
