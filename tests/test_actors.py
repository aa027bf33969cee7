"""Actors and their learner, as far as they work without Ray."""

import sys

import numpy as np
import pytest
import torch
from distributed import without_ray
from gymnasium.spaces import Discrete
from hypothesis import given
from hypothesis import strategies as st
from test_replay import GAMMA, SPACES, naive, simulate
from toys import context_for

import agentzoo
from agentzoo.errors import AgentZooError
from agentzoo.learning import Replay
from agentzoo.registry.recipes import nest
from agentzoo.training.distributed import learner
from agentzoo.training.distributed.actor import ladder
from agentzoo.training.planning import make_plan

TRAIN = ("train", "--algo", "ddqn", "--env", "CartPole-v1", "--out", "run")


@pytest.fixture(autouse=True)
def ray_never_starts(monkeypatch):
    monkeypatch.setattr(learner, "connected", lambda *_: pytest.fail("Ray would have started outside a namespace"))


def plan_for(algo, env="CartPole-v1", **settings):
    tables = {"algo.name": algo, "env.id": env, "seed": 0, "actors.count": 2} | settings
    return make_plan(nest(tables))


@given(
    turns=st.lists(st.tuples(st.integers(0, 2), st.integers(1, 6)), min_size=1, max_size=12),
    n_step=st.integers(1, 5),
    capacity=st.sampled_from([10, 24, 1000]),
)
def test_returns_run_on_across_spells_and_never_into_another_actors(turns, n_step, capacity):
    rng, space = np.random.default_rng(0), SPACES["vector"]
    histories = [list(simulate(space, rng.choice(3, (72, 2), p=[0.8, 0.1, 0.1]), rng)) for _ in range(3)]
    replay, played = Replay(context_for(space, Discrete(2), copies=2), capacity, 1, GAMMA, n_step), [0, 0, 0]
    for source, length in turns:
        replay.continue_from(source)
        for step in histories[source][played[source] : played[source] + length]:
            replay.add(step._replace(action=step.action + 1000 * source))
        played[source] += length
    for row in range(replay.size):
        source, identity = divmod(replay.columns["action"][row], 1000)
        history, (step, copy) = histories[source][: played[source]], divmod(identity, 2)
        stored = tuple(replay.columns[name][row].tolist() for name in ("reward", "discount", "next_observation"))
        # A ring so small that it laps a waiting actor may keep a shorter return, which is still a true one.
        lengths = [n_step] if capacity == 1000 else range(1, n_step + 1)
        assert stored in [
            tuple(np.asarray(part).tolist() for part in naive(history, step, copy, n)[1:]) for n in lengths
        ]


def test_the_ladder_is_that_of_ape_x():
    epsilons = ladder(plan_for("ddqn", **{"actors.count": 8, "env.copies": 1}).recipe)
    assert epsilons.ravel() == pytest.approx([0.4**power for power in range(1, 9)])
    assert ladder(plan_for("ddqn", **{"actors.count": 1, "env.copies": 1}).recipe).tolist() == [[0.4]]
    assert ladder(plan_for("ddqn", **{"actors.ladder": False}).recipe) is None
    assert ladder(plan_for("sac", "Pendulum-v1").recipe) is None


def test_each_actor_follows_the_learners_weights_with_its_own_epsilon():
    settings = {"env.copies": 1, "actors.spell": 2000, "actors.alpha": 2, "algo.learning_starts": 0}
    with without_ray(plan_for("ddqn", **settings)) as trainer:
        for epsilon in (0.4, 0.4**3):
            steps = [transitions for transitions, _ in trainer.fleet.next_spell(0)[1].steps]
            greedy = trainer.policy.outputs(np.concatenate([step.observation for step in steps])).greedy
            strayed = np.mean(greedy != np.concatenate([step.action for step in steps]))
            assert strayed == pytest.approx(epsilon / 2, rel=0.3)


def test_stored_states_reach_the_learners_replay():
    settings = {"network.normalise": False, "algo.burn_in": 0, "algo.train_every": 10**6, "algo.sequence_length": 8}
    with without_ray(plan_for("r2d2", **settings)) as trainer:
        while trainer.step < 1600:
            trainer.advance()
    replay, model = trainer.algorithm.replay, trainer.policy.model
    held = {name: torch.from_numpy(column[: replay.size]) for name, column in replay.columns.items()}
    checked = 0
    for first in (held["length"] == 8).nonzero().ravel():
        # The next sequence starts four steps in, from the state that the learner's network reaches there.
        (second,) = (held["observation"][:, 0] == held["observation"][first, 4]).all(dim=1).nonzero(as_tuple=True)
        inputs = [held[name][first, :4].unsqueeze(1) for name in ("last_action", "last_reward")]
        features = model.features(held["observation"][first, :4]).unsqueeze(1)
        state = model.head.unroll(features, *inputs, held["state"][first].unsqueeze(0))[1]
        for stored in held["state"][second]:
            assert stored.abs().sum() > 0
            torch.testing.assert_close(stored, state[0], atol=1e-5, rtol=0)
            checked += 1
    assert checked > 100


@pytest.mark.parametrize(
    ("algo", "env", "exploration"),
    [
        ("dqn", "Taxi-v4", "softmax"),
        ("r2d2", "CartPole-v1", "XI-intra(10,informed,p*,G)"),
        ("td3", "Pendulum-v1", "XU-intra(10,informed,p*,G)"),
        ("sac", "Pendulum-v1", "gaussian"),
    ],
)
def test_the_learner_updates_as_often_as_the_recipe_says(algo, env, exploration):
    settings = {"exploration.name": exploration, "env.copies": 10, "actors.spell": 20, "network.normalise": True}
    settings |= {"algo.learning_starts": 400, "algo.train_every": 20}
    with without_ray(plan_for(algo, env, **settings)) as trainer:
        while trainer.step < 1000:
            trainer.advance()
    assert trainer.algorithm.updates == 30
    assert trainer.policy.encoder.normaliser.count == 1000


def test_an_exploration_that_learns_is_said_to_do_so_apart(caplog):
    learner.require_fit(plan_for("ddqn", **{"exploration.name": "XU-intra(10,blind,p*,G)"}), "local")
    assert not caplog.text
    learner.require_fit(plan_for("ddqn", **{"exploration.name": "XI-intra(10,blind,p*,G)"}), "local")
    assert "that actor's steps alone" in caplog.text


def test_a_missing_extra_is_refused_with_its_command(cli, monkeypatch, tmp_path):
    monkeypatch.setitem(sys.modules, "ray", None)
    assert 'pip install ".[ray]"' in cli.refuses(*TRAIN, "--actors", 2)
    assert not (tmp_path / "run").exists()


@pytest.mark.parametrize(
    ("options", "message"),
    [
        (["--actors", 2, "--algo", "ppo"], "which ppo does not keep. Use one of: "),
        (["--address", "127.0.0.1:6379"], "Add: --actors N"),
        (["--actors", 2, "--address", "ray://127.0.0.1:10001"], "is not a Ray address"),
        (["--actors", 2, "--address", "127.0.0.1"], "is not a Ray address"),
        (["--actors", 4096], "Lower --actors"),
        (["--actors", -1], "actors.count"),
        (["--actors", 2, "--set", "actors.address=127.0.0.1:6379"], "Unknown setting actors.address"),
    ],
)
def test_what_cannot_work_is_refused_before_ray_starts(cli, tmp_path, options, message):
    assert message in cli.refuses(*TRAIN, *options)
    assert not (tmp_path / "run").exists()


def test_a_run_in_one_process_has_no_actors_and_cannot_gain_them(cartpole_run):
    assert "actors" not in (cartpole_run.run / "recipe.toml").read_text()
    with pytest.raises(AgentZooError, match="not from or to 0"):
        agentzoo.resume(cartpole_run.run, steps=5000, actors=2)
