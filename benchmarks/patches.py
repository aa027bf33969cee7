"""Time a forward and backward pass of the 2015 network over 32 screens, plain and by distinct patches."""

import statistics
import time

import numpy as np
import torch

import agentzoo
from agentzoo.environments import open_environment
from agentzoo.registry import EnvConfig
from agentzoo.training.hardware import torch_set_up
from agentzoo.training.run_folder import Hardware
from agentzoo_plugins.networks.feedforward import CNN, CNNSettings

GAMES = [("Breakout", None), ("Breakout", "ddqn-breakout"), ("Pong", None), ("Seaquest", None), ("SpaceInvaders", None)]


def screens(game, agent):
    """Drawn from 2,000 steps of the agent's play, or of random play."""
    env, rng, seen = open_environment(EnvConfig(id=f"{game}NoFrameskip-v4")).make(), np.random.default_rng(0), []
    observation, _ = env.reset(seed=0)
    for _ in range(2000):
        seen.append(observation)
        action = agent.act(observation) if agent and rng.random() > 0.05 else rng.integers(env.action_space.n)
        observation, _, terminated, truncated, _ = env.step(action)
        if terminated or truncated:
            observation, _ = env.reset()
    return torch.from_numpy(rng.choice(seen, 32, replace=False))


def milliseconds(network, pixels):
    began = time.process_time()
    torch.autograd.grad(network(pixels).sum(), list(network.parameters()))
    return 1000 * (time.process_time() - began)


if __name__ == "__main__":
    print("| Screens | Plain | Distinct patches |\n|---|---|---|")
    with torch_set_up(Hardware(device="cpu", threads=1, precision="float32"), seed=0):
        network = CNN(CNNSettings(), (4, 84, 84))
        for game, name in GAMES:
            pixels = screens(game, name and agentzoo.load(name))
            interleaved = pixels.contiguous(memory_format=torch.channels_last)  # which takes the plain route
            pairs = [(milliseconds(network, interleaved), milliseconds(network, pixels)) for _ in range(21)]
            plain, distinct = map(statistics.median, zip(*pairs, strict=True))
            print(f"| {game}, {name or 'random play'} | {plain:.1f} ms | {distinct:.1f} ms |")
