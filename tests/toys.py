"""Tiny environments whose right answers are known."""

import gymnasium as gym
import numpy as np
import torch

from agentzoo.environments import describe_spaces, pack
from agentzoo.learning import Context
from agentzoo.registry import Part

QUIET = {"evaluation.every": 0, "evaluation.final_episodes": 0}


class Constant(gym.Env):
    """One observation and a reward of 1 for ever, cut by a time limit or really ended after 5 steps."""

    observation_space = gym.spaces.Box(0, 1, (1,), np.float32)

    def __init__(self, continuous=False, terminates=False):
        self.action_space = gym.spaces.Box(-1, 1, (1,), np.float32) if continuous else gym.spaces.Discrete(2)
        self.terminates = terminates

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.steps = 0
        return self.observe(), {}

    def observe(self):
        return np.ones(1, np.float32)

    def step(self, action):
        self.steps += 1
        over = self.steps == 5
        return self.observe(), 1.0, over and self.terminates, over and not self.terminates, {}


class Clock(Constant):
    """Shows how many steps the episode has lasted."""

    observation_space = gym.spaces.Box(0, 5, (1,), np.float32)

    def observe(self):
        return np.array([self.steps], np.float32)


class ShortOrLong(Constant):
    """Episodes last 10 or 1,000 steps, as the seed decides."""

    def reset(self, *, seed=None, options=None):
        start = super().reset(seed=seed)
        self.length = self.np_random.choice([10, 1000])
        return start

    def step(self, action):
        self.steps += 1
        return self.observe(), self.np_random.random(), bool(self.steps == self.length), False, {}


class FiveLives(Constant):
    """Each step pays one life's points, and loses that life."""

    points = (10, 20, 0, 5, 7)

    def reset(self, *, seed=None, options=None):
        return super().reset(seed=seed)[0], {"lives": 5}

    def step(self, action):
        self.steps += 1
        return self.observe(), self.points[self.steps - 1], self.steps == 5, False, {"lives": 5 - self.steps}


class Faulty(Constant):
    """Goes wrong at a chosen step of its life. Evaluation's copies are too short-lived to get there."""

    def __init__(self, fault, at=150):
        super().__init__()
        self.fault, self.left = fault, at

    def step(self, action):
        observation, reward, *rest = super().step(action)
        self.left -= 1
        if self.left:
            return observation, reward, *rest
        if self.fault == "raises":
            raise RuntimeError("the simulator caught fire")
        return (observation * np.nan, reward, *rest) if self.fault == "observation" else (observation, np.inf, *rest)


def context_for(observation_space, action_space, copies=1, hidden=(8,), **more):
    env = gym.Env()
    env.observation_space, env.action_space = observation_space, action_space
    spaces = describe_spaces(env)
    observation_space.seed(0)
    first = pack(spaces, [observation_space.sample() for _ in range(copies)])
    network = Part(name="mlp", hidden=list(hidden))
    return Context(spaces, first, network, np.random.default_rng(0), torch.device("cpu"), **more)
