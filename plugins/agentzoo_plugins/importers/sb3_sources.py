"""Find a Stable-Baselines3 agent's files: a bare zip, an RL Zoo run folder, or a Hub repository."""

import logging
import re
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from agentzoo.errors import AgentZooError
from agentzoo_plugins.importers.reading import MAX_YAML_BYTES, parse_yaml, read_bytes, reading

log = logging.getLogger("agentzoo.importers")

SETTINGS = ("args.yml", "config.yml", "env_kwargs.yml")
STATISTICS = ("vecnormalize.pkl", "vec_normalize.pkl")
CARD = "README.md"

MAX_CARD_BYTES = 1_000_000

_SNAPSHOT = re.compile(r"best_model|(.+)_(\d+)_steps")  # what callbacks save beside the final agent


@dataclass(frozen=True)
class Source:
    """A table is empty where its file is absent."""

    archive: Path
    statistics: Path | None
    args: dict[str, Any]  # the Zoo's command line
    config: dict[str, Any]  # its hyperparameters
    env_kwargs: dict[str, Any]
    card: dict[str, Any]  # the metadata of a Hub model card

    @property
    def licence(self) -> str:
        return licence[:100] if isinstance(licence := self.card.get("license"), str) else ""


def archives_among(names: Iterable[str]) -> list[str]:
    """The zips at the top of a folder that may be its agent. Snapshots count only if there is nothing else."""
    zips = sorted(name for name in names if re.fullmatch(r"[^/\\]+\.zip", name) and name != "train_eval_metrics.zip")
    return [name for name in zips if not _SNAPSHOT.fullmatch(name.removesuffix(".zip"))] or zips


def choose_archive(zips: list[str], where: object) -> str:
    """The only zip, or the one named after its folder or repository."""
    namesake = f"{Path(str(where)).name}.zip"
    if len(zips) > 1 and namesake not in zips:
        raise AgentZooError(
            f"{where} holds several agents: {', '.join(zips[:10])}. Give `agentzoo import` the path of one zip."
        )
    return namesake if namesake in zips else zips[0]


def find_source(path: Path) -> Source:
    archive = path / choose_archive(archives_among(p.name for p in path.iterdir()), path) if path.is_dir() else path
    # The Zoo keeps a run's settings in a subfolder named after the environment, as is its final zip.
    folders, statistics = [archive.with_suffix(""), archive.parent], list(STATISTICS)
    if snapshot := _SNAPSHOT.fullmatch(archive.stem):
        beside = [args.parent for args in archive.parent.glob("*/args.yml")]
        folders += beside if len(beside) == 1 else []
        statistics.insert(0, f"{snapshot[1]}_vecnormalize_{snapshot[2]}_steps.pkl")

    def find(*names: str) -> Path | None:
        return next((folder / name for name in names for folder in folders if (folder / name).exists()), None)

    args, config, env_kwargs = (_read_settings(find(name)) for name in SETTINGS)
    return Source(archive, find(*statistics), args, config, env_kwargs, _read_card(path / CARD))


def _read_settings(path: Path | None) -> dict[str, Any]:
    with reading(path):
        return parse_yaml(read_bytes(path, MAX_YAML_BYTES)) if path else {}


def _read_card(path: Path) -> dict[str, Any]:
    try:
        with reading(path.name):
            content = read_bytes(path, MAX_CARD_BYTES) if path.exists() else b""
            metadata = re.match(rb"\s*---\r?\n(.*?)\n---", content, re.DOTALL)
            return parse_yaml(metadata[1]) if metadata else {}
    except AgentZooError as error:  # how the agent acts does not depend on it
        log.warning("Going on without the card's metadata. %s", error)
        return {}
