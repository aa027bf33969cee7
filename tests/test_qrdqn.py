"""The example plugin, which is a distribution of its own."""

import ast
import importlib
from pathlib import Path

import numpy as np
import pytest
import torch

import agentzoo
from agentzoo.errors import UnknownNameError
from agentzoo.registry import AlgorithmSpec, registry
from agentzoo.testing import assert_conforms

pytest_plugins = ["installing"]

QRDQN = Path(__file__).parents[1] / "plugins" / "agentzoo-qrdqn"


@pytest.fixture
def qrdqn(site):
    site.install(QRDQN)
    return importlib.import_module("agentzoo_qrdqn.algorithm")


def test_it_conforms(qrdqn):
    assert_conforms("qrdqn")


def test_the_loss_matches_sb3_contrib(qrdqn):
    peer = pytest.importorskip("sb3_contrib.common.utils").quantile_huber_loss
    quantiles, target = 2 * torch.randn(2, 6, 7, generator=torch.Generator().manual_seed(0))
    torch.testing.assert_close(qrdqn.quantile_huber(quantiles, target).mean(), peer(quantiles, target))


def test_the_target_follows_the_allowed_action_with_the_best_mean(qrdqn):
    # Action 0 has the highest quantile, action 1 the best mean that is allowed, and action 2 the best of all.
    quantiles = torch.tensor([[[-9.0, 2.0, 7.0], [9.0, 4.0, 8.0]]])
    target = qrdqn.quantile_target(torch.ones(1), torch.tensor([0.5]), quantiles, torch.tensor([[True, True, False]]))
    assert target.tolist() == [[2, 3]]


def test_it_solves_cartpole_and_its_agent_plays_without_it(qrdqn, site):
    result = agentzoo.train(algo="qrdqn", env="CartPole-v1", seed=0, settings={"evaluation.final_episodes": 20})
    assert result.mean >= 475
    site.uninstall_all()
    if "qrdqn" not in {spec.name for spec in registry().all(AlgorithmSpec)}:  # a developer may have it installed
        with pytest.raises(UnknownNameError):
            agentzoo.train(result.agent)
    assert np.isclose(agentzoo.evaluate(result.agent, episodes=20).mean, result.mean)


def test_it_imports_only_public_names():
    trees = [ast.parse(path.read_text()) for path in (QRDQN / "agentzoo_qrdqn").glob("*.py")]
    imports = [node for tree in trees for node in ast.walk(tree) if isinstance(node, ast.ImportFrom)]
    names = {(node.module, alias.name) for node in imports if "agentzoo" in node.module for alias in node.names}
    private = {
        (module, name) for module, name in names if name not in getattr(importlib.import_module(module), "__all__", ())
    }
    assert private == {("agentzoo.learning", "losses"), ("agentzoo.zoo.spaces", "Spaces")}  # public as modules
