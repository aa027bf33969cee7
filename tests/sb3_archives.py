"""Agents saved by Stable-Baselines3 itself, and ways to age or spoil them."""

import io
import json
import zipfile
from collections import OrderedDict
from pathlib import Path

import gymnasium as gym
import numpy as np
import sb3_contrib
import stable_baselines3
import torch
import yaml
from stable_baselines3.common.off_policy_algorithm import OffPolicyAlgorithm

import agentzoo


class Spaced(gym.Env):
    """It has the spaces that it is given, and nothing to learn."""

    def __init__(self, observation_space, action_space):
        self.observation_space, self.action_space = observation_space, action_space

    def reset(self, *, seed=None, options=None):
        return self.observation_space.sample(), {}

    def step(self, action):
        return self.observation_space.sample(), 0.0, True, False, {}


def register(monkeypatch, observations, actions, env_id="Spaced-v0"):
    spec = gym.envs.registration.EnvSpec(env_id, entry_point=lambda: Spaced(observations, actions))
    monkeypatch.setitem(gym.registry, env_id, spec)
    return env_id


def build(algorithm, env, policy="MlpPolicy", policy_kwargs=None, **options):
    """An untrained model, with weights large enough that every layer changes its actions."""
    kind = getattr(stable_baselines3, algorithm, None) or getattr(sb3_contrib, algorithm)
    policy_kwargs = dict(policy_kwargs or {})
    if issubclass(kind, OffPolicyAlgorithm):
        options["buffer_size"] = 10
    else:
        policy_kwargs["ortho_init"] = False  # slow
    model = kind(policy, env, policy_kwargs=policy_kwargs, seed=0, device="cpu", **options)
    for weight in model.policy.parameters():
        torch.nn.init.normal_(weight, std=1.5 / weight[0].numel() ** 0.5 if weight.ndim > 1 else 0.1)
    return model


def save(model, path="model.zip"):
    model.save(path)
    return Path(path)


def zoo_yaml(**settings):
    return yaml.dump(OrderedDict(settings))


def zoo_run(model, env_id, **config):
    """A run folder as the RL Zoo writes it. Returns the folder of its settings, whose parent it is."""
    settings = Path(f"{env_id}_1", env_id)
    settings.mkdir(parents=True)
    model.save(f"{settings}.zip")
    (settings / "args.yml").write_text(zoo_yaml(env=env_id, env_kwargs=None, gym_packages=[]))
    (settings / "config.yml").write_text(zoo_yaml(policy="MlpPolicy", **config))
    return settings


def unzip(content):
    with zipfile.ZipFile(io.BytesIO(content)) as archive:
        return {name: archive.read(name) for name in archive.namelist()}


def zipped(files, compression=zipfile.ZIP_STORED):
    with zipfile.ZipFile(content := io.BytesIO(), "w", compression) as archive:
        for name, entry in files.items():
            archive.writestr(zipfile.ZipInfo(name), entry, compression)
    return content.getvalue()


def torch_bytes(state, legacy=False):
    torch.save(state, content := io.BytesIO(), _use_new_zipfile_serialization=not legacy)
    return content.getvalue()


def rewrite(path, *, data=lambda fields: None, weights=None):
    """`data` edits the archive's JSON in place, and `weights` replaces its policy.pth."""
    files = unzip(path.read_bytes())
    data(fields := json.loads(files["data"]))
    path.write_bytes(zipped(files | {"data": json.dumps(fields), "policy.pth": weights or files["policy.pth"]}))
    return path


def samples(space, count=100):
    """Observations of ordinary size, even where the bounds are huge."""
    if isinstance(space, gym.spaces.Box) and space.dtype.kind == "f":
        return np.random.default_rng(0).normal(size=(count, *space.shape)).astype(space.dtype)
    space.seed(0)
    return np.array([space.sample() for _ in range(count)])


def assert_same_actions(folder, model, observations=None, prepare=lambda batch: batch):
    agent = agentzoo.load(folder)
    if observations is None:
        with agent.make_env() as env:
            observations = samples(env.observation_space)
    expected, _ = model.predict(prepare(observations), deterministic=True)
    assert len(np.unique(expected, axis=0)) > 1, "one action everywhere would prove nothing"
    np.testing.assert_allclose([agent.act(observation) for observation in observations], expected, atol=1e-4)
