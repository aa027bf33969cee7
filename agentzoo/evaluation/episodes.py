"""Play seeded episodes under a protocol. An episode depends on its seed alone, never on its neighbours."""

import enum
import itertools
import math
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from agentzoo.environments import Copies, describe_spaces, pack
from agentzoo.errors import AgentZooError, IncompatibleError
from agentzoo.policies import Policy
from agentzoo.zoo import Protocol


class Purpose(enum.IntEnum):
    """Each use of a seed has its own stream, so a reported score never comes from episodes that chose the agent."""

    SCORE = 0
    SELECTION = 1
    TRAINING = 2


def episode_seeds(seed: int, count: int, purpose: Purpose = Purpose.SCORE) -> list[int]:
    """Not `seed + i`, which would make seeds 0 and 1 share all but one of their episodes. ALE needs 31 bits."""
    return (np.random.SeedSequence(seed, spawn_key=(purpose,)).generate_state(count) >> 1).tolist()


@dataclass
class Episode:
    index: int
    seed: int
    score: float = 0.0
    length: int = 0
    truncated: bool = False
    rng: np.random.Generator = field(init=False, repr=False, compare=False)

    def __post_init__(self) -> None:
        self.rng = np.random.default_rng([self.seed, 1])  # apart from the environment's own stream


def block_size(policy: Policy) -> int:
    """Rows per forward pass. It is fixed because kernels round differently for batches of different sizes."""
    return 4 if policy.spaces.images else 32


def require_fit(policy: Policy, copies: Copies, env_id: str) -> None:
    """Bounds may differ between releases of an environment. Shapes and the meaning of actions may not."""
    found, own = describe_spaces(copies), policy.spaces
    if str(found) != str(own) or found.images != own.images:
        raise IncompatibleError(f"{env_id} has {found}, but the agent was built for {own}.")
    if found.action != own.action.model_copy(update={"dtype": found.action.dtype}):
        raise IncompatibleError(
            f"{env_id} takes actions from {found.action.low} to {found.action.high}, "
            f"but the agent's run from {own.action.low} to {own.action.high}."
        )


def play(
    policy: Policy,
    copies: Copies,
    protocol: Protocol,
    waiting: Iterator[tuple[int, int]],
    on_step: Callable[[], object] = lambda: None,
) -> Iterator[Episode]:
    """Play each (index, seed) in `waiting`, and yield episodes as they end. `on_step` follows every step."""
    playing: dict[int, Episode] = {}
    observations: dict[int, Any] = {}

    def start(idle: Sequence[int]) -> None:
        new = {copy: Episode(*job) for copy, job in zip(idle, waiting, strict=False)}
        playing.update(new)
        starts = copies.reset(list(new), [episode.seed for episode in new.values()])
        observations.update((copy, observation) for copy, (observation, _) in zip(new, starts, strict=True))

    start(range(len(copies.envs)))
    while playing:
        which = list(playing)
        actions = _greedy_actions(policy, [observations[copy] for copy in which])
        if protocol.epsilon:
            for row, episode in enumerate(playing.values()):
                if episode.rng.random() < protocol.epsilon:
                    actions[row] = policy.random_actions(episode.rng, 1)[0]
        steps = copies.step(which, policy.env_actions(actions))
        on_step()
        idle = []
        for copy, (observations[copy], reward, terminated, truncated, _) in zip(which, steps, strict=True):
            episode = playing[copy]
            episode.score += float(reward)
            episode.length += 1
            if terminated or truncated or episode.length >= protocol.max_steps:
                if not math.isfinite(episode.score):
                    raise AgentZooError(f"The environment gave a reward that is not finite, with seed {episode.seed}.")
                episode.truncated = not terminated
                idle.append(copy)
                yield playing.pop(copy)
        if idle:
            start(idle)


def _greedy_actions(policy: Policy, observations: list[Any]) -> np.ndarray:
    block = block_size(policy)
    padding = itertools.repeat(observations[0], -len(observations) % block)
    packed = pack(policy.spaces, [*observations, *padding])
    blocks = [policy.outputs(packed[start : start + block]).greedy for start in range(0, len(packed), block)]
    return np.concatenate(blocks)[: len(observations)]
