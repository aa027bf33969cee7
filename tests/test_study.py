"""The overestimation study against the paper's numbers and closed forms."""

import json
import math
import sys
from pathlib import Path

import matplotlib.image
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from agentzoo.experiments import overestimation
from agentzoo.experiments.estimators import estimates, expected_normal_maximum, least_overestimate

EXACT = [0.564, 1.029, 1.424, 1.766, 2.070, 2.344, 2.595, 2.827, 3.044, 3.248]


@given(st.lists(st.floats(-1e3, 1e3), min_size=2, max_size=50), st.floats(-1e3, 1e3))
def test_theorem_1(draws, truth):
    errors = np.array(draws) - np.mean(draws)
    (single,), _ = estimates(truth + errors[None], errors[None])
    assert single >= truth + least_overestimate(len(errors), np.mean(errors**2)) - 1e-9


@given(st.integers(2, 1000), st.floats(1e-3, 1e3))
def test_theorem_1_is_tight_and_spares_the_double_estimator(actions, mean_square):
    bound = least_overestimate(actions, mean_square)
    errors = np.array([[bound] * (actions - 1) + [-math.sqrt((actions - 1) * mean_square)]])
    assert (errors.mean(), np.mean(errors**2)) == pytest.approx((0, mean_square), abs=1e-9)
    second_opinion = np.ones_like(errors)
    second_opinion[0, 0] = 0
    assert estimates(errors, second_opinion) == (bound, 0)


@pytest.mark.parametrize("actions", [2, 9])
def test_theorem_2(actions):
    single, double = estimates(*np.random.default_rng(0).uniform(-1, 1, (2, 50_000, actions)))
    assert (single.mean(), double.mean()) == pytest.approx(((actions - 1) / (actions + 1), 0), abs=0.01)


def test_the_expected_maximum_has_its_closed_forms():
    assert [expected_normal_maximum(actions) for actions in (2, 3)] == pytest.approx(np.array([1, 1.5]) / math.pi**0.5)


def test_the_study(cli, monkeypatch):
    brief = {"steps": 1200, "evaluation": {"every": 600, "episodes": 2, "final_episodes": 0}}
    monkeypatch.setattr(overestimation, "DEEP_SETTINGS", overestimation.DEEP_SETTINGS | brief)
    results = cli.json("study", "overestimation", "--out", "study", "--runs", 20, "--seeds", 2)
    assert json.loads(Path("study/results.json").read_text()) == results

    assert [(round(fit["single"], 2), round(fit["double"], 2)) for fit in results["figure2"]] == [
        (0.61, -0.02),
        (0.47, 0.02),
        (3.35, -0.02),
    ]
    for bar, exact in zip(results["figure1"], EXACT, strict=True):
        assert bar["single_exact"] == pytest.approx(exact, abs=0.0006)
        assert bar["single"] == pytest.approx(exact, abs=3.5 * bar["single_standard_error"])
        assert bar["double"] == pytest.approx(0, abs=3.5 / math.sqrt(bar["repetitions"]))
    runs = results["figure3"]["runs"]
    assert list(runs) == ["dqn-2013", "dqn", "ddqn"]
    assert all(run["steps"] == [600, 1200] and len(run["predicted"]) == 2 for each in runs.values() for run in each)
    assert runs["dqn"][0]["predicted"] != runs["dqn"][1]["predicted"]
    for name in ("figure1", "figure2", "figure3", "maximisation-bias"):
        assert matplotlib.image.imread(f"study/{name}.png").std() > 0.05


def test_bad_requests_are_refused_before_any_work(cli, monkeypatch):
    Path("mine").mkdir()
    Path("mine/results.json").write_text("mine")
    assert "new or empty folder" in cli.refuses("study", "overestimation", "--out", "mine")
    assert Path("mine/results.json").read_text() == "mine"
    assert "overestimation" in cli.refuses("study", "underestimation", "--out", "study")
    monkeypatch.setitem(sys.modules, "matplotlib", None)
    assert 'pip install ".[plots]"' in cli.refuses("study", "overestimation", "--out", "study")
    assert not Path("study").exists()
