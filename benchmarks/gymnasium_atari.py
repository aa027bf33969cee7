"""Score an Atari agent under the `nature` rules through `agent.act`, in Gymnasium's own wrappers and not ours."""

import statistics

import ale_py
import click
import gymnasium as gym
import numpy as np
import torch
from gymnasium.wrappers import AtariPreprocessing, FrameStackObservation

import agentzoo
from agentzoo.evaluation.statistics import mean_interval


@click.command(help=__doc__)
@click.argument("name", default="ddqn-breakout")
@click.option("--games", default=100, show_default=True)
def main(name, games):
    torch.set_num_threads(1)
    gym.register_envs(ale_py)
    agent, rng, scores = agentzoo.load(name), np.random.default_rng(0), []
    game = gym.make(agent.manifest.env.id, max_num_frames_per_episode=18_000)
    env = FrameStackObservation(AtariPreprocessing(game, noop_max=30), 4)
    for index in range(games):
        observation, _ = env.reset(seed=None if index else 0)
        score, over = 0.0, False
        while not over:
            action = rng.integers(env.action_space.n) if rng.random() < 0.05 else agent.act(observation)
            observation, reward, terminated, truncated, _ = env.step(action)
            score, over = score + reward, terminated or truncated
        scores.append(score)
    low, high = mean_interval(scores)
    click.echo(f"{name}: {statistics.fmean(scores):.1f} over {games} games (95% interval {low:.1f} to {high:.1f})")


if __name__ == "__main__":
    main()
