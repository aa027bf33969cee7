"""A user's own module of environments, as `--env my_envs:Grid-v0` names it."""

import os
import time
from pathlib import Path

import gymnasium as gym
from gymnasium.spaces import Discrete


class Grid(gym.Env):
    """Walk from cell 5 to cell 8 with the actions -1, 0 and 1. Each process leaves its id in the folder `log`."""

    observation_space, action_space = Discrete(4, start=5), Discrete(3, start=-1)

    def __init__(self, log=None, fault=None):
        self.fault = fault
        if log:
            (Path(log) / str(os.getpid())).touch()

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.cell = int(self.np_random.integers(5, 8))
        return self.cell, {}

    def step(self, action):
        assert action in (-1, 0, 1)
        if self.fault == "raise":
            raise ValueError("the simulator is unplugged")
        if self.fault == "exit":
            os._exit(3)
        if self.fault == "print":
            os.write(1, b"chatter from native code\n")
        if self.fault == "hang":
            print("stepping", os.getpid(), flush=True)
            time.sleep(60)
        self.cell = max(self.cell + action, 5)
        return self.cell, 1.0 if self.cell == 8 else -0.1, self.cell == 8, False, {}


if "Grid-v0" not in gym.registry:
    gym.register("Grid-v0", "my_envs:Grid", max_episode_steps=20)
