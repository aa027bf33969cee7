"""What the studies share: runs of which only the log is wanted."""

import tempfile
from typing import Any

from agentzoo.progress import hushed
from agentzoo.training import train

RESULTS = "results.json"


def rows_of_run(**options: Any) -> list[dict[str, Any]]:
    """Train on a CPU in a temporary folder. `options` are those of `train`."""
    rows: list[dict[str, Any]] = []
    with tempfile.TemporaryDirectory() as folder, hushed("agentzoo.training"):  # or every check would print a line
        train(out=folder, device="cpu", callbacks=[rows.append], **options)
    return rows
