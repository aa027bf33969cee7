"""One run of Stable-Baselines3 or SBX. `compare.py` starts this in the peers' own environment.

usage: peer.py LIBRARY JOB_JSON
"""

import importlib
import json
import sys
import time
import tomllib
from pathlib import Path

import gymnasium as gym
import numpy as np
from stable_baselines3.common.callbacks import BaseCallback
from stable_baselines3.common.env_util import make_atari_env
from stable_baselines3.common.evaluation import evaluate_policy
from stable_baselines3.common.noise import NormalActionNoise
from stable_baselines3.common.vec_env import DummyVecEnv, VecFrameStack, VecMonitor


def make_env(env_id, seed, **wrapper_kwargs):
    if "NoFrameskip" not in env_id:
        return gym.make(env_id)
    gym.register_envs(importlib.import_module("ale_py"))
    return VecFrameStack(make_atari_env(env_id, seed=seed, wrapper_kwargs=wrapper_kwargs), 4)


def translate(library, recipe, env):
    """The peer's arguments for one of our recipes, so that both do the same work."""
    algo, name = recipe["algo"], recipe["algo"]["name"]
    arguments = {"learning_rate": algo["lr"], "gamma": algo["gamma"]}
    if recipe["network"]["name"] == "mlp" or library.__name__ == "sbx":  # Stable-Baselines3's CNN has its own 512
        arguments["policy_kwargs"] = {"net_arch": recipe["network"]["hidden"]}
    if name in ("a2c", "ppo"):  # these recipes are the peer's defaults
        return arguments
    arguments |= {key: algo[key] for key in ("batch_size", "buffer_size", "learning_starts")}
    arguments |= {"train_freq": algo["train_every"], "gradient_steps": algo.get("gradient_steps", 1)}
    if name == "dqn":
        epsilon = recipe["exploration"]["epsilon"]
        return arguments | {
            "target_update_interval": algo["target_every"],
            "exploration_fraction": epsilon["steps"] / recipe["steps"],
            "exploration_final_eps": epsilon["end"],
        }
    if sigma := recipe["exploration"].get("sigma"):
        shape = env.action_space.shape
        arguments["action_noise"] = NormalActionNoise(np.zeros(shape), np.full(shape, sigma))
    return arguments | {"tau": algo["tau"]}


class Checks(BaseCallback):
    """Report each evaluation as a line of JSON, with the time that it took."""

    def __init__(self, env_id, every, seed):
        super().__init__()
        self.env, self.every = VecMonitor(DummyVecEnv([lambda: gym.make(env_id)] * 20)), every
        self.env.seed(10_000 + 100 * seed)

    def _on_step(self):
        if self.num_timesteps % self.every == 0:
            began = time.perf_counter()
            mean, _ = evaluate_policy(self.model, self.env, n_eval_episodes=20)
            print(json.dumps({"mean": float(mean), "took": time.perf_counter() - began}), flush=True)
        return True


def build(library, recipe, seed):
    env = make_env(recipe["env"]["id"], seed)
    policy = "CnnPolicy" if recipe["network"]["name"] == "cnn" else "MlpPolicy"
    return getattr(library, recipe["algo"]["name"].upper())(policy, env, seed=seed, **translate(library, recipe, env))


def train(library, job):
    recipe, seed = tomllib.loads(Path(job["recipe"]).read_text()), job.get("seed", 0)
    checks = Checks(recipe["env"]["id"], job["every"], seed) if "every" in job else None
    build(library, recipe, seed).learn(recipe["steps"], callback=checks)


def probe(library, job):
    """Steps a second while learning, for each of the thread counts in `job`."""
    import torch

    recipe = tomllib.loads(Path(job["recipe"]).read_text())
    recipe["algo"]["learning_starts"] = 0
    model, speeds = build(library, recipe, 0), {}
    model.learn(1)
    for threads in job["threads"]:
        torch.set_num_threads(threads)
        first, began = model.num_timesteps, time.perf_counter()
        while time.perf_counter() - began < 1.5:
            model.learn(20, reset_num_timesteps=False)
        speeds[threads] = (model.num_timesteps - first) / (time.perf_counter() - began)
    print(json.dumps(speeds))


def evaluate(library, job):
    """Steps a second of `evaluate_policy` on one environment, with the layers of the agent in `job`."""
    import torch
    from stable_baselines3.common.torch_layers import BaseFeaturesExtractor

    class SameLayers(BaseFeaturesExtractor):
        def __init__(self, space):
            (width,) = job["network"]["hidden"]
            super().__init__(space, width)
            channels, side, layers = 4, 84, []
            for filters, size, stride in job["network"]["convolutions"]:
                layers += [torch.nn.Conv2d(channels, filters, size, stride), torch.nn.ReLU()]
                channels, side = filters, (side - size) // stride + 1
            dense = [torch.nn.Linear(channels * side**2, width), torch.nn.LayerNorm(width), torch.nn.ReLU()]
            self.layers = torch.nn.Sequential(*layers, torch.nn.Flatten(), *dense)

        def forward(self, observations):
            return self.layers(observations)

    env = make_env(job["env"], 0, terminal_on_life_loss=False, clip_reward=False)
    model = library.DQN("CnnPolicy", env, buffer_size=1, policy_kwargs={"features_extractor_class": SameLayers})
    model.exploration_rate = 0.05
    # Untrained weights lose quickly. So that this costs the peer nothing, the time of its resets is left out.
    resets, game = [], env.venv.envs[0]
    reset = game.reset

    def timed_reset(**options):
        began = time.perf_counter()
        result = reset(**options)
        resets.append(time.perf_counter() - began)
        return result

    game.reset, steps, began = timed_reset, [], time.perf_counter()
    evaluate_policy(model, env, job["episodes"], deterministic=False, callback=lambda *_: steps.append(1))
    print(json.dumps({"speed": len(steps) / (time.perf_counter() - began - sum(resets))}))


if __name__ == "__main__":
    job = json.loads(sys.argv[2])
    {"train": train, "probe": probe, "evaluate": evaluate}[job["kind"]](importlib.import_module(sys.argv[1]), job)
