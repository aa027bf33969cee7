"""Watch an agent in a window, or record it."""

import logging
import os
from collections.abc import Collection
from contextlib import ExitStack, closing
from pathlib import Path

import gymnasium as gym
import numpy as np

from agentzoo.environments import Copies, EnvFactory
from agentzoo.errors import AgentZooError
from agentzoo.evaluation import screens
from agentzoo.evaluation.episodes import Episode, episode_seeds, play, require_fit
from agentzoo.evaluation.player import Player
from agentzoo.evaluation.scoring import Request
from agentzoo.policies import Agent, load
from agentzoo.policies.threads import torch_threads
from agentzoo.registry import validate
from agentzoo.zoo.store import AgentName

log = logging.getLogger(__name__)


def enjoy(
    agent: AgentName | Agent,
    *,
    episodes: int = 1,
    seed: int = 0,
    video: str | os.PathLike[str] | None = None,
    protocol: str | None = None,
    env: str | EnvFactory | None = None,
    trust: Collection[str] = (),
) -> list[Episode]:
    """Play at game speed in a window, or into `video`, an .mp4 or .gif file. Returns the episodes that finished.

    With `protocol` named, these are the very episodes that `evaluate` plays for that seed.
    """
    request = validate(Request, {"episodes": episodes, "seed": seed})
    path = None if video is None else Path(video).expanduser()
    if path is not None:
        screens.check_video_path(path)
    agent = load(agent, trust=trust)
    environment, rules = agent.setting(env, protocol)
    if protocol is None:
        rules = environment.for_watching(rules)
    environment = environment.under(rules)
    seeds = episode_seeds(request.seed, request.episodes)
    finished: list[Episode] = []
    with ExitStack() as stack:
        stack.enter_context(torch_threads(1))
        if path is not None:
            stack.enter_context(screens.no_display())
        game = environment.make("rgb_array")
        copies = stack.enter_context(closing(Copies([game])))
        require_fit(agent.policy, copies, environment.config.id)
        player = Player(agent.policy, environment.config.action_mask)
        fps = game.metadata.get("render_fps") or 30
        if path is None:
            show = stack.enter_context(screens.window(f"{agent.manifest.name} - agentzoo", fps))
        else:
            game.reset(seed=seeds[0])
            show = stack.enter_context(screens.video(path, fps, _picture(game)))
        log.info(
            "Playing %s.", "; ".join(filter(None, (environment.config.id, environment.conditions(), rules.actions)))
        )
        for episode in play(player, copies, rules, enumerate(seeds), lambda: show(_picture(game))):
            log.info("Episode %d: return %g in %d steps.", episode.index + 1, episode.score, episode.length)
            finished.append(episode)
    return finished


def _picture(game: gym.Env) -> np.ndarray:
    frame: object = game.render()
    if not isinstance(frame, np.ndarray) or frame.shape[2:] != (3,):
        raise AgentZooError("This environment draws no RGB pictures, so it cannot be watched. `evaluate` can score it.")
    return frame.astype(np.uint8, copy=False)
