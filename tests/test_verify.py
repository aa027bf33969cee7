import json
import shutil
from pathlib import Path

import numpy as np
import pytest

import agentzoo
from agentzoo.sharing import verifying
from agentzoo.sharing.verifying import lowest_passing_mean
from agentzoo.zoo import catalogue, read_manifest

LIGHT_AGENTS = [name for name, folder in catalogue.agents().items() if not read_manifest(folder).spaces.images]


@pytest.fixture(scope="module")
def honest(cartpole_run):
    return agentzoo.evaluate(cartpole_run.agent, episodes=100, seed=5).score().model_dump(mode="json")


@pytest.fixture
def claiming(cartpole_run):
    def make(*results):
        shutil.copytree(cartpole_run.agent, "agent", ignore=shutil.ignore_patterns("README.md"))
        path = Path("agent/config.json")
        path.write_text(json.dumps(json.loads(path.read_text()) | {"results": results}))
        return "agent"

    return make


@pytest.mark.parametrize("name", LIGHT_AGENTS)
def test_catalogue_agents_earn_their_scores(name):
    verdict = agentzoo.verify(name, episodes=30, seed=20_260_101)
    assert verdict.holds, verdict


def test_an_honest_card_holds(cli, claiming, honest):
    verdict = cli.json("verify", claiming(honest), "--seed", 1)
    assert (verdict["claimed"], verdict["holds"], verdict["episodes"]) == (honest["mean"], True, 100)
    assert verdict["measured"] == agentzoo.evaluate("agent", episodes=100, seed=1).mean


@pytest.mark.parametrize("excuse", [{}, {"std": 1e6, "ci95": [-1e6, 1e6]}, {"episodes": 1, "ci95": None}])
def test_too_high_a_claim_fails_whatever_spread_it_states(cli, claiming, honest, excuse):
    boast = honest | {"mean": 1.1 * honest["mean"] + 1.5 * honest["std"]} | excuse
    result = cli.run("verify", claiming(boast), "--seed", 1, "--json")
    assert result.exit_code == 1 and json.loads(result.stdout)["holds"] is False


def test_a_readme_cannot_claim_more_than_its_manifest(cli, claiming, honest):
    metrics = [{"type": "mean_reward", "value": "900.00 +/- 0.00"}]
    card = json.dumps({"model-index": [{"results": [{"metrics": metrics}]}]})
    Path(claiming(honest), "README.md").write_text(f"---\n{card}\n---\n")
    result = cli.run("verify", "agent", "--episodes", 10)
    assert result.exit_code == 1 and "README.md claims 900" in result.stderr and "does not hold" in result.stdout


def test_each_check_draws_a_new_seed(claiming, honest):
    claiming(honest)
    assert len({honest["seed"], *(agentzoo.verify("agent", episodes=10).seed for _ in range(2))}) == 3


def test_the_scores_own_protocol_is_played_and_an_odd_one_flagged(cli, claiming, honest):
    short = honest | {"mean": 5, "protocol": honest["protocol"] | {"max_steps": 5}}
    result = cli("verify", claiming(short), "--json")
    assert json.loads(result.stdout)["measured"] == 5 and "not one of the environment's own" in result.stderr


def test_a_scores_protocol_is_trusted_no_more_than_the_rest(cli, claiming, honest):
    sly = honest | {"protocol": honest["protocol"] | {"env_kwargs": {"xml_file": "other.xml"}}}
    assert "pass xml_file=" in cli.refuses("verify", claiming(sly))


def test_a_score_from_another_environment_is_refused(cli, claiming, honest):
    assert "claims a score in 'planted:Env-v0'" in cli.refuses("verify", claiming(honest | {"env": "planted:Env-v0"}))


def test_refusals(cli, claiming):
    assert "claims no score" in cli.refuses("verify", claiming())
    assert "at least 10" in cli.refuses("verify", "agent", "--episodes", 2)


def test_the_threshold_agrees_with_a_t_table():
    returns = [90.0, 110.0] * 15 + [100.0]  # a sample deviation of 10, with 30 degrees of freedom: t(0.999) = 3.385
    assert lowest_passing_mean(200, 100, returns) == pytest.approx(196 - 33.85 * (1 / 31 + 1 / 100) ** 0.5, abs=0.005)
    assert lowest_passing_mean(-200, 1, returns) == pytest.approx(-204 - 33.85 * (1 / 31 + 1 / 30) ** 0.5, abs=0.005)


def test_equal_returns_leave_the_margin_and_the_chance_of_a_rare_success():
    assert lowest_passing_mean(500, 100, [500.0] * 100) <= 500
    assert lowest_passing_mean(515, 100, [500.0] * 100) > 500
    assert lowest_passing_mean(0.03, 100, [0.0] * 100) <= 0  # 100 failures in a row have a chance of 5%
    assert lowest_passing_mean(0.1, 100, [0.0] * 100) > 0  # and here of 0.003%


SHAPES = {
    "normal": lambda rng, size: rng.normal(0, 1, size),
    "rare jackpots": lambda rng, size: rng.lognormal(0, 0.7, size),
    "rare crashes": lambda rng, size: np.where(rng.random(size) < 0.05, -100.0, rng.normal(250, 20, size)),
    "success or failure": lambda rng, size: (rng.random(size) < 0.7).astype(float),
}


@pytest.mark.parametrize("draw", SHAPES.values(), ids=SHAPES)
def test_simulated_honest_cards_pass_and_inflated_ones_fail(draw, monkeypatch):
    monkeypatch.setattr(verifying, "student_quantile", lambda *_: 3.175)  # t(0.999, 99), which is slow to work out
    rng = np.random.default_rng(0)
    cards, checks = draw(rng, (1000, 100)), draw(rng, (1000, 100))

    def passes(claims):
        pairs = zip(claims, checks.tolist(), strict=False)
        return np.mean([np.mean(check) >= lowest_passing_mean(claim, 100, check) for claim, check in pairs])

    assert passes(cards.mean(axis=1)) >= 0.99
    assert passes([cards.mean() + cards.std()] * 200) <= 0.01
