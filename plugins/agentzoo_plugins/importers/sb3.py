"""Turn a Stable-Baselines3 agent into an agent folder, without that library or torch."""

import re
from collections.abc import Collection
from pathlib import Path

import numpy as np
import safetensors.numpy

from agentzoo.errors import AgentZooError, IncompatibleError
from agentzoo.interchange import WEIGHTS, Importer, Origin, agent_files, open_recorded, slug
from agentzoo.zoo import Manifest
from agentzoo_plugins.importers.sb3_archive import Data, Statistics, read_archive, read_statistics, saved_array
from agentzoo_plugins.importers.sb3_environment import fitting_spaces, recorded_environment, scoring_protocol
from agentzoo_plugins.importers.sb3_policy import ON_POLICY, algorithm_of, convert_policy
from agentzoo_plugins.importers.sb3_sources import (
    CARD,
    SETTINGS,
    STATISTICS,
    Source,
    archives_among,
    choose_archive,
    find_source,
    log,
)


class StableBaselines3(Importer):
    def wanted_files(self, repo: str, names: list[str]) -> list[str]:
        if not (zips := archives_among(names)):
            return []
        return [choose_archive(zips, repo), *(name for name in (*SETTINGS, *STATISTICS, CARD) if name in names)]

    def recognises(self, source: Path) -> bool:
        if source.is_dir():
            return bool(archives_among(path.name for path in source.iterdir()))
        return source.suffix == ".zip"

    def convert(
        self, source: Path, *, env: str | None, origin: str, licence: str, trust: Collection[str] = ()
    ) -> dict[str, bytes]:
        found = find_source(source)
        archive = read_archive(found.archive)
        data, algorithm = archive.data, algorithm_of(archive.data)
        notices: list[str] = []
        environment = open_recorded(recorded_environment(found, env, notices), notices, named=env, trust=trust)
        spaces = fitting_spaces(data, environment, notices)
        policy, weights = convert_policy(archive, spaces, _statistics(found, data, notices))
        protocol = scoring_protocol(environment, notices)
        tool = f"Stable-Baselines3 {archive.version}".strip()
        manifest = Manifest(
            name=f"{algorithm}-{slug(environment.config.id)}",
            description=f"Imported from {origin}, after {data.num_timesteps:,} steps in {tool}.",
            algorithm=algorithm,
            env=environment.config,
            spaces=spaces,
            policy=policy,
            protocol=protocol,
            origin=Origin(tool=tool, source=origin, licence=licence or found.licence, notices=notices),
        )
        # The writer stores an array's memory as it lies, whatever its strides.
        content = safetensors.numpy.save({name: array.copy(order="C") for name, array in weights.items()})
        return agent_files(manifest, {WEIGHTS: content})


def _statistics(source: Source, data: Data, notices: list[str]) -> Statistics | None:
    """Without its statistics an agent runs on wrong inputs, and nothing fails. So any sign of them makes them due."""
    if source.statistics:
        statistics = read_statistics(source.statistics)
        if statistics and statistics.mean.shape != data.observation_space.sides:
            raise IncompatibleError(
                f"{source.statistics.name} is for observations of shape {statistics.mean.shape}, but the agent's have "
                f"shape {data.observation_space.sides}. Put the agent's own statistics in its place."
            )
        log.info("Using the normalisation in %s.", source.statistics.name)
        return statistics
    setting = source.config.get("normalize")
    if setting is not None:
        due = bool(setting) and not re.search(r"norm_obs\W+False", str(setting))
    elif algorithm_of(data) in ON_POLICY:
        due = data.last_raw_observation is not None  # kept only under VecNormalize
    else:
        due = not source.config and _left_bounds_by_scaling(data)
        vectors = data.observation_space.kind == "Box" and len(data.observation_space.sides) < 3
        if vectors and not source.config:
            notices.append(f"It came without settings or {STATISTICS[0]}, so it is taken to need no normalisation.")
    if due:
        raise AgentZooError(
            f"{source.archive.name} was trained with VecNormalize, and its statistics are missing. Put them beside it "
            f"as {STATISTICS[0]}. If it saw raw observations, write `normalize: false` in a config.yml there."
        )
    return None


def _left_bounds_by_scaling(data: Data) -> bool:
    """Whether the last observation that the agent saw was out of bounds, while the last raw one was not."""
    low, high = data.observation_space.low, data.observation_space.high
    seen, raw = saved_array(data.last_observation), saved_array(data.last_raw_observation)
    if seen is None or raw is None or not low or not seen.shape[1:] == raw.shape[1:] == (len(low),) == (len(high),):
        return False
    seen_inside, raw_inside = (np.allclose(batch, batch.clip(low, high)) for batch in (seen, raw))
    return raw_inside and not seen_inside
