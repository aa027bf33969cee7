"""Checks of environments, bare or wrapped."""

import copy
import math
from contextlib import closing
from typing import Any

import numpy as np
from gymnasium.utils.env_checker import data_equivalence

from agentzoo.environments import Copies, Environment, describe_spaces
from agentzoo.policies.masks import read_masks
from agentzoo.testing.faults import ConformanceError, NotJudgedError

STEPS = 300


def _play(environment: Environment, copies: Copies, seed: int, which: int = 0) -> list[tuple[Any, ...]]:
    """What `reset` and `step` return under random actions, less the infos, which may hold timings."""
    actions = copy.deepcopy(copies.action_space)
    actions.seed(seed)
    seen: list[tuple[Any, ...]] = []
    ended, mask_key = True, environment.config.action_mask
    for step in range(STEPS):
        if ended:
            observation, info = copies.reset([which], [seed + step])[0]
            seen.append(copy.deepcopy((observation,)))
        mask = read_masks([info], mask_key, describe_spaces(copies))[0].astype(np.int8) if mask_key else None
        action = actions.sample() if mask is None else actions.sample(mask)
        observation, reward, terminated, truncated, info = copies.step([which], [action])[0]
        seen.append(copy.deepcopy((observation, reward, terminated, truncated)))
        ended = terminated or truncated
    return seen


def _play_afresh(environment: Environment, seed: int = 0) -> list[tuple[Any, ...]]:
    with closing(Copies([environment.make()])) as copies:
        return _play(environment, copies, seed)


def keeps_to_its_spaces(environment: Environment) -> None:
    with closing(environment.make_copies(1)) as copies:
        describe_spaces(copies)
        for observation, *outcome in _play(environment, copies, seed=0):
            if observation not in copies.observation_space:
                raise ConformanceError(
                    f"its observation {observation!r:.100} is out of bounds, or has another shape or dtype than "
                    f"{copies.observation_space}"
                )
            if outcome and not math.isfinite(outcome[0]):
                raise ConformanceError(f"it gives the reward {outcome[0]}, which is not finite")
            if not all(isinstance(flag, bool | np.bool_) for flag in outcome[1:]):
                raise ConformanceError(f"`terminated` and `truncated` must be booleans, not {outcome[1:]}")


def repeats(environment: Environment) -> None:
    if not data_equivalence(_play_afresh(environment), _play_afresh(environment), exact=True):
        raise ConformanceError(
            "it ignores the seed: the same seeds and actions gave different episodes. "
            "Call `super().reset(seed=seed)`, and draw only from `self.np_random`"
        )


def restores(environment: Environment) -> None:
    """`resume` restores an episode by playing it again on a new instance."""
    if not environment.seeds_episodes:
        raise NotJudgedError("it declares `seeds_episodes = False`")
    with closing(Copies([environment.make()])) as used:
        _play(environment, used, seed=STEPS)
        if not data_equivalence(_play(environment, used, seed=0), _play_afresh(environment), exact=True):
            raise ConformanceError(
                "it loses state on restore: an episode depends on earlier ones, not on its seed and actions alone. "
                "Start everything anew in `reset`"
            )


def steps_alike_in_a_worker(environment: Environment) -> None:
    with closing(environment.make_copies(2, workers=1)) as copies:
        if not data_equivalence(_play(environment, copies, seed=0, which=1), _play_afresh(environment), exact=True):
            raise ConformanceError("one of its copies in a worker process gave other episodes than `make` does here")
