"""The ONNX file must pick the actions of `Agent.act`, from the environment's own observations."""

import json
import sys
from pathlib import Path

import numpy as np
import onnxruntime
import pytest
import torch
from gymnasium.spaces import Box, Dict, Discrete, MultiBinary, MultiDiscrete, Tuple
from sb3_archives import Spaced

import agentzoo
from agentzoo.environments import describe_spaces
from agentzoo.policies import Agent, Policy
from agentzoo.zoo import Manifest

MIXED = Dict(
    position=Box(-5, 5, (2, 2), np.float64),
    rest=Tuple([Discrete(4, start=5), MultiDiscrete([2, 3], start=[-1, 1]), MultiBinary(2)]),
    picture=Box(0, 255, (1, 36, 1), np.uint8),
)
LOPSIDED = Box(np.float32([0, -5]), np.float32([1, 20]))
SMALL = {"name": "mlp", "hidden": [16]}


def random_agent(observations, actions, network, head, **env):
    manifest = Manifest(
        name="random",
        algorithm="none",
        env={"id": "Spaced-v0", **env},
        spaces=describe_spaces(Spaced(observations, actions)),
        policy={"network": network, "head": head},
        protocol={"name": "greedy"},
    )
    torch.manual_seed(0)
    policy = Policy(manifest.policy, manifest.spaces).requires_grad_(False)
    for weight in policy.parameters():
        if weight.ndim > 1:
            weight.normal_(std=2 / weight[0].numel() ** 0.5)
    return Agent(Path(), manifest, policy)


def assert_same_actions(file, agent, space, count=50):
    space.seed(0)
    observations = [space.sample() for _ in range(count)]
    expected = np.array([agent.act(observation) for observation in observations])
    assert len(np.unique(expected, axis=0)) > 1, "one action everywhere would prove nothing"
    session = onnxruntime.InferenceSession(file)
    for size in (count, 1):
        inputs = {}
        for graph_input in session.get_inputs():
            batch = observations[:size]
            for step in graph_input.name.split(".")[1:]:
                batch = [observation[int(step) if step.isdecimal() else step] for observation in batch]
            inputs[graph_input.name] = np.array(batch)
        (actions,) = session.run(["action"], inputs)
        assert (actions.dtype, actions.shape) == (expected.dtype, expected[:size].shape)
        np.testing.assert_allclose(actions, expected[:size], atol=1e-4)
    return session


@pytest.mark.parametrize(
    ("observations", "actions", "network", "head"),
    [
        (Discrete(9, start=5), Discrete(3, start=-1), SMALL, {"name": "q-values", "dueling": True}),
        (MIXED, MultiDiscrete([2, 4, 3], start=[1, -2, 0]), SMALL | {"layer_norm": True}, "categorical"),
        (
            Box(0, 255, (4, 44, 44), np.uint8),
            Discrete(18),
            {"name": "cnn", "hidden": [16], "motion_gain": 2},
            {"name": "quantiles", "quantiles": 3},
        ),
        (Tuple([Discrete(3, start=2), Discrete(5)]), Discrete(4), {"name": "mlp", "hidden": []}, "table"),
        (Box(-5, 5, (3,)), LOPSIDED, SMALL, {"name": "gaussian", "squash": True}),
        (Box(-1, 1, (3,)), LOPSIDED, SMALL, {"name": "gaussian", "initial_std": 0.5}),
        (
            Box(0, 255, (36, 40, 3), np.uint8),
            Box(np.float32([[0], [-np.inf]]), np.float32([[0.5], [np.inf]])),
            SMALL,
            {"name": "deterministic", "squash": False},
        ),
    ],
)
def test_the_graph_picks_the_same_actions(observations, actions, network, head):
    agent = random_agent(observations, actions, network, head)
    assert_same_actions(agentzoo.export_onnx(agent, "agent.onnx"), agent, observations)


def test_an_agent_that_plays_with_a_mask_takes_it_as_an_input():
    agent = random_agent(Discrete(6), Discrete(4, start=1), SMALL, "q-values", action_mask="action_mask")
    observations, masks = np.arange(6), ~np.eye(4, dtype=bool)[np.arange(6) % 4]
    masks[:2] = [False, False, True, False], [False, True, False, False]
    session = onnxruntime.InferenceSession(agentzoo.export_onnx(agent, "agent.onnx"))
    (actions,) = session.run(["action"], {"observation": observations, "mask": masks})
    assert actions.tolist() == [3, 2, *(agent.act(observations[row], mask=masks[row]) for row in range(2, 6))]


def test_a_trained_agent_is_exported_with_its_normalisation_and_no_local_paths(cli, pendulum_run):
    result = cli("export", pendulum_run.agent, "--onnx", "out/agent.onnx")
    assert len(result.stderr.splitlines()) == 1  # which agent was found, and nothing from the exporter
    agent = agentzoo.load(pendulum_run.agent)
    assert agent.policy.encoder.normaliser.variance.max() > 2
    session = assert_same_actions("out/agent.onnx", agent, agent.make_env().observation_space)
    assert json.loads(session.get_modelmeta().custom_metadata_map["agentzoo.manifest"])["env"]["id"] == "Pendulum-v1"
    assert [path.name for path in Path("out").iterdir()] == ["agent.onnx"]
    assert str(Path(agentzoo.__file__).parent).encode() not in Path("out/agent.onnx").read_bytes()


def test_mistakes_are_refused_before_any_work(cli, monkeypatch):
    Path("notes.txt").write_text("mine")
    assert "ends in .onnx" in cli.refuses("export", "./absent", "--onnx", "notes.txt")
    assert Path("notes.txt").read_text() == "mine"
    monkeypatch.setitem(sys.modules, "onnxscript", None)
    assert 'pip install ".[onnx]"' in cli.refuses("export", "./absent", "--onnx", "agent.onnx")
