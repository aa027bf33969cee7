import ale_py
import gymnasium as gym
import numpy as np
import pytest
from conftest import BRIEF
from gymnasium.spaces import Box, Dict, Discrete
from gymnasium.utils.env_checker import check_env

import agentzoo
from agentzoo import wrappers
from agentzoo.environments import describe_spaces, open_environment
from agentzoo.errors import AgentZooError
from agentzoo.registry import EnvConfig, WrapperSpec, registry


class Paddle(gym.Env):
    """Loses a life every five steps, of three. It shows the step and the action that it was given."""

    observation_space, action_space = Box(0, 99, (2,)), Discrete(3)

    def get_action_meanings(self):
        return ["NOOP", "FIRE", "LEFTFIRE"]

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.steps = 0
        return np.zeros(2, np.float32), {"lives": 3}

    def step(self, action):
        self.steps += 1
        lives = 3 - self.steps // 5
        return np.array([self.steps, action], np.float32), 1.0, lives == 0, False, {"lives": lives}


PUBLIC = {
    "HideObservation": {"indices": [0]},
    "LifeLossTerminates": {},
    "ServeWithFire": {"patience": 0},
    "TimeFeature": {"max_steps": 15},
}


@pytest.mark.filterwarnings("ignore:.*is different from the unwrapped version")
@pytest.mark.parametrize("name", wrappers.__all__)
def test_public_wrappers_pass_check_env_and_can_be_remade_from_their_spec(name):
    spec = gym.envs.registration.EnvSpec("Paddle-v0", Paddle, disable_env_checker=True)
    env = getattr(wrappers, name)(gym.make(spec), **PUBLIC[name])
    check_env(env)
    assert type(gym.make(env.spec)) is type(env)


def test_time_feature_matches_sb3_contrib():
    peer = pytest.importorskip("sb3_contrib.common.wrappers").TimeFeatureWrapper(gym.make("Pendulum-v1"))
    ours = wrappers.TimeFeature(gym.make("Pendulum-v1"))
    assert ours.observation_space == peer.observation_space
    for seed in range(2):
        np.testing.assert_array_equal(ours.reset(seed=seed)[0], peer.reset(seed=seed)[0], strict=True)
        for _ in range(200):
            np.testing.assert_array_equal(ours.step([0.5])[0], peer.step([0.5])[0], strict=True)


def test_time_feature_stops_at_zero():
    env = wrappers.TimeFeature(Paddle(), max_steps=4)
    assert [env.reset()[0][-1], *(env.step(0)[0][-1] for _ in range(5))] == [1, 0.75, 0.5, 0.25, 0, 0]


def test_hiding_leaves_cartpoles_positions():
    whole = gym.make("CartPole-v1").reset(seed=3)[0]
    hidden = wrappers.HideObservation(gym.make("CartPole-v1"), [1, 3]).reset(seed=3)[0]
    assert hidden.tolist() == [whole[0], whole[2]]


def test_each_life_is_an_episode_and_the_game_goes_on():
    env, spans = wrappers.LifeLossTerminates(Paddle()), []
    for seed in (0, None, None, None, 0):
        first = env.reset(seed=seed)[0][0]
        while not (step := env.step(0))[2]:
            pass
        spans.append((first, step[0][0]))
    assert spans == [(0, 5), (5, 10), (10, 15), (0, 5), (0, 5)]


def test_fire_is_pressed_once_a_life_and_only_if_the_agent_has_not():
    env = wrappers.ServeWithFire(Paddle(), patience=2)
    env.reset()
    sent = [env.step(action)[0][1] for action in [0, 0, 0, 0, 0, 2, 0, 0, 0, 0, 0, 0, 0, 0, 0]]
    assert sent == [0, 0, 1, 0, 0, 2, 0, 0, 0, 0, 0, 0, 1, 0, 0]


@pytest.mark.parametrize("ours", [True, False])
def test_serving_ends_a_game_of_breakout_that_would_wait_for_ever(ours):
    gym.register_envs(ale_py)
    config = EnvConfig(id="ALE/Breakout-v5", kwargs={"serve": True, "repeat_action_probability": 0})
    env = open_environment(config).make() if ours else wrappers.ServeWithFire(gym.make(config.id), patience=8)
    env.reset(seed=0)
    assert any(env.step(0)[4]["lives"] < 5 for _ in range(100))
    env.close()


class Showing(gym.Env):
    action_space = Discrete(2)

    def __init__(self, space):
        self.observation_space = space

    def reset(self, *, seed=None, options=None):
        return self.observation_space.sample(), {}

    def step(self, action):
        return self.observation_space.sample(), 0.0, False, False, {}


PICTURE, PARTS = Box(0, 255, (50, 60, 3), np.uint8), Dict(a=Box(0, 1, (2,)), b=Discrete(3))
LISTED = {  # the settings, the space to wrap if not Pendulum's, and the spaces that result
    "time-feature": ({}, None, "Box(4,) and actions Box(1,)"),
    "hide-observation": ({"indices": [2]}, None, "Box(2,) and actions Box(1,)"),
    "flatten-observation": ({}, PARTS, "Box(5,) and actions Discrete(0..1)"),
    "filter-observation": ({"filter_keys": ["a"]}, PARTS, "['a'] Box(2,) and actions Discrete(0..1)"),
    "frame-stack": ({"stack_size": 2}, None, "Box(2, 3) and actions Box(1,)"),
    "delay-observation": ({"delay": 1}, None, "Box(3,) and actions Box(1,)"),
    "grayscale-observation": ({"keep_dim": True}, PICTURE, "Box(50, 60, 1) and actions Discrete(0..1)"),
    "resize-observation": ({"shape": [40, 44]}, PICTURE, "Box(40, 44, 3) and actions Discrete(0..1)"),
    "rescale-observation": ({}, None, "Box(3,) and actions Box(1,)"),
    "discretize-observation": ({"bins": 4}, None, "Discrete(0..63) and actions Box(1,)"),
    "repeat-action": ({"num_repeats": 2}, None, "Box(3,) and actions Box(1,)"),
    "sticky-action": ({"repeat_action_probability": 0.5}, None, "Box(3,) and actions Box(1,)"),
    "discretize-action": ({"bins": 5}, None, "Box(3,) and actions Discrete(0..4)"),
    "rescale-action": ({}, None, "Box(3,) and actions Box(1,)"),
    "time-limit": ({"max_episode_steps": 3}, None, "Box(3,) and actions Box(1,)"),
}


@pytest.mark.parametrize(
    "name", [spec.name for spec in registry().all(WrapperSpec) if "agentzoo_plugins" in spec.target]
)
def test_every_built_in_wrapper_can_be_listed(name):
    settings, space, expected = LISTED[name]
    config = EnvConfig(id="Pendulum-v1", wrappers=[{"name": name, **settings}])
    env = open_environment(config if space is None else lambda: Showing(space), config).make()
    assert str(describe_spaces(env)) == f"observations {expected}"
    assert env.reset(seed=0)[0] in env.observation_space
    assert env.step(env.action_space.sample())[0] in env.observation_space


def test_wrappers_apply_in_order_and_travel_with_the_agent(tmp_path, monkeypatch):
    listed = [{"name": "hide-observation", "indices": [1, 3]}, "time-feature", {"name": "frame-stack", "stack_size": 2}]
    result = agentzoo.train(algo="ddqn", env="CartPole-v1", steps=100, settings=BRIEF | {"env.wrappers": listed})
    monkeypatch.setenv("AGENTZOO_HOME", str(tmp_path / "a stranger"))
    agent = agentzoo.load(result.agent)
    observation, _ = agent.make_env().reset(seed=0)
    position, _, angle, _ = gym.make("CartPole-v1").reset(seed=0)[0]
    assert observation.tolist() == [[position, angle, 1]] * 2
    assert agent.act(observation) in (0, 1)


def test_wrappers_go_round_each_atari_copy():
    copies = open_environment(EnvConfig(id="ALE/Pong-v5", wrappers=[{"name": "time-limit", "max_episode_steps": 1}]))
    copies = copies.make_copies(1)
    copies.reset([0], [0])
    assert copies.step([0], [0])[0][3]
    copies.close()


@pytest.mark.parametrize(
    ("env", "wrapper", "message"),
    [
        ("CartPole-v1", "time-featur", "Did you mean time-feature"),
        ("CartPole-v1", "gymnasium.wrappers:TimeLimit", "Unknown wrapper"),
        ("CartPole-v1", {"name": "frame-stack", "stack_sise": 2}, "Did you mean env.wrappers.frame-stack.stack_size"),
        ("CartPole-v1", {"name": "frame-stack", "stack_size": 10**9}, "less than or equal to 16"),
        ("CartPole-v1", {"name": "hide-observation", "indices": [4]}, "hide-observation does not fit.*from 0 to 3"),
        ("CartPole-v1", {"name": "hide-observation", "indices": [0, 1, 2, 3]}, "leave a component"),
        ("FrozenLake-v1", "time-feature", "time-feature does not fit FrozenLake-v1.*one-dimensional Box"),
        ("CliffWalking-v1", "time-feature", "max_steps"),
    ],
)
def test_a_bad_wrapper_is_refused_before_training(env, wrapper, message, tmp_path):
    with pytest.raises(AgentZooError, match=message):
        agentzoo.train(algo="ddqn", env=env, settings={"env.wrappers": [wrapper]}, out=tmp_path / "run")
    assert not (tmp_path / "run").exists()
