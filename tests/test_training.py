"""What a run learns, records and refuses."""

import functools
import json
import os
import shutil
import tomllib
from pathlib import Path

import gymnasium as gym
import numpy as np
import pytest
import torch
from conftest import BRIEF
from toys import QUIET, Clock, Constant, Faulty, FiveLives

import agentzoo
from agentzoo.errors import IncompatibleError, TrainingError
from agentzoo.registry.recipes import nest
from agentzoo.training.checkpoints import read_checkpoint
from agentzoo.training.planning import make_plan

CARTPOLE = "train", "--algo", "ddqn", "--env", "CartPole-v1"
FAST = "--set", "evaluation.every=0", "--set", "evaluation.final_episodes=3"


def rows(run, kind):
    every = map(json.loads, (Path(run) / "metrics.jsonl").read_text().splitlines())
    return [row for row in every if row["kind"] == kind]


def recipe_of(run):
    return tomllib.loads((Path(run) / "recipe.toml").read_text())


def replay_of(run):
    return read_checkpoint(run / "checkpoint.npz")["trainer"]["algorithm"]["replay"]


def test_a_seed_repeats_and_another_differs(cli):
    def outcome(*seed):
        result = cli.json(*CARTPOLE, "--steps", 3000, "--device", "cpu", *seed, *FAST)
        returns = [row["return"] for row in rows(result["run"], "episode")]
        return Path(result["last_agent"], "model.safetensors").read_bytes(), returns, recipe_of(result["run"])["seed"]

    first, other, unseeded = outcome("--seed", 7), outcome("--seed", 8), outcome()
    assert outcome("--seed", 7) == first
    assert first[0] != other[0] and first[1] != other[1]
    assert outcome("--seed", unseeded[2]) == unseeded


@pytest.mark.parametrize("algo", ["dqn-2013", "dqn", "ddqn", "ddpg"])
@pytest.mark.parametrize(("terminates", "expected"), [(False, 10.0), (True, 1 / (1 - 0.9 * 0.8))])
def test_time_limits_bootstrap_and_real_endings_do_not(algo, terminates, expected):
    factory = functools.partial(Constant, continuous=algo == "ddpg", terminates=terminates)
    settings = {"gamma": 0.9, "n_step": 1, "learning_starts": 100, "train_every": 5, "lr": 0.01, "batch_size": 128}
    settings |= {"tau": 0.2} if algo == "ddpg" else {"target_every": 50}
    if terminates and algo != "ddpg":
        settings["loss"] = "squared"  # endings come as a surprise here, and the Huber loss would not fit their mean
    run = agentzoo.train(algo=algo, env=factory, steps=5000, seed=0, settings=QUIET | {"algo": settings})
    learnt = np.mean([row["value"] for row in rows(run.run, "train")[-10:]])
    assert learnt == pytest.approx(expected, abs=0.5)


def test_no_transition_joins_two_episodes():
    run = agentzoo.train(
        algo="ddqn", env=Clock, steps=400, settings=QUIET | {"env.copies": 4, "algo.n_step": 3, "algo.gamma": 0.9}
    )
    replay = replay_of(run.run)
    before, after = replay["observation"][:, 0], replay["next_observation"][:, 0]
    assert np.array_equal(after, np.minimum(before + 3, 5))
    np.testing.assert_allclose(replay["discount"], 0.9 ** (after - before), rtol=1e-6)


def test_scores_are_whole_raw_games_though_learning_sees_clipped_lives():
    settings = BRIEF | {"env.clip_rewards": True, "env.life_loss_terminates": True}
    run = agentzoo.train(algo="ddqn", env=FiveLives, steps=100, settings=settings)
    replay = replay_of(run.run)
    assert set(replay["reward"]) == {0, 1} and not replay["discount"].any()
    assert {(row["return"], row["length"]) for row in rows(run.run, "episode")} == {(42, 5)}
    assert agentzoo.evaluate(run.agent, env=FiveLives, episodes=2).returns == [42, 42]
    assert "42.00 +/- 0.00" in (run.agent / "README.md").read_text()


def test_the_best_agent_is_kept_and_scored_on_other_seeds():
    seeds = []

    class Watched(gym.Wrapper):
        def reset(self, *, seed=None, options=None):
            seeds.append(seed)
            return super().reset(seed=seed)

    def factory():
        return Watched(gym.make("CartPole-v1"))

    run = agentzoo.train(algo="ddqn", env=factory, steps=4000, seed=0, settings=BRIEF)
    earlier, manifest = seeds[:-5], agentzoo.load(run.agent).manifest
    best = max(rows(run.run, "evaluation"), key=lambda row: (row["mean"], row["step"]))
    assert manifest.provenance.steps == best["step"]
    result = agentzoo.evaluate(run.agent, env=factory, episodes=5)
    assert result.mean == manifest.mean == run.mean
    assert not set(result.seeds) & set(earlier)


def test_forbidden_actions_are_never_taken():
    class Strict(gym.Wrapper):
        def reset(self, **options):
            observation, self.info = super().reset(**options)
            return observation, self.info

        def step(self, action):
            assert self.info["action_mask"][action]
            *result, self.info = super().step(action)
            return *result, self.info

    def factory():
        return Strict(gym.make("Taxi-v4"))

    run = agentzoo.train(algo="ddqn", env=factory, steps=1500, settings=BRIEF | {"env.action_mask": "action_mask"})
    assert not replay_of(run.run)["next_mask"].all()
    assert agentzoo.load(run.agent).act(0, mask=[0, 0, 0, 0, 1, 0]) == 4
    with pytest.raises(TrainingError, match="AssertionError"):
        agentzoo.train(algo="ddqn", env=factory, steps=1500, settings=QUIET)


@pytest.mark.parametrize(
    ("fault", "cause"),
    [("observation", "an observation that is not"), ("reward", "a reward that is not"), ("raises", "caught fire")],
)
def test_a_faulty_environment_stops_the_run_and_the_best_agent_stays(fault, cause):
    with pytest.raises(TrainingError, match=f"at step 1,490: .*environment.*{cause}.*best agent"):
        agentzoo.train(algo="ddqn", env=lambda: Faulty(fault), steps=3000, settings=BRIEF, out="run")
    assert agentzoo.load("run").manifest.provenance.steps == 1000


@pytest.mark.parametrize("priority_exponent", [0, 0.5])
def test_divergence_stops_the_run_before_it_is_saved(priority_exponent):
    explodes = {"name": "linear", "start": 1e-3, "end": 1e30, "delay": 2100, "steps": 1}
    settings = BRIEF | {"algo.lr": explodes, "algo.priority_exponent": priority_exponent, "checkpoint.every": 10}
    with pytest.raises(TrainingError, match=r"at step 2,1\d\d: .*(infinite or NaN).*resume"):
        agentzoo.train(algo="ddqn", env="CartPole-v1", steps=3000, seed=0, settings=settings, out="run")
    assert all(parameter.isfinite().all() for parameter in agentzoo.load("run").policy.parameters())
    assert agentzoo.resume("run", settings={"algo.lr": 1e-3, "checkpoint.every": 0}).steps == 3000


def test_a_full_disk_stops_the_run_and_keeps_the_last_checkpoint(monkeypatch):
    def fill_disk(row):
        if row["step"] > 1500:
            patch.setattr(np.lib.format, "write_array", no_space)

    def no_space(*_, **__):
        raise OSError(28, os.strerror(28))

    with monkeypatch.context() as patch, pytest.raises(TrainingError, match=r"step 2,000: .*No space left"):
        settings = BRIEF | {"checkpoint.every": 1000}
        agentzoo.train(algo="ddqn", env="CartPole-v1", steps=3000, settings=settings, out="run", callbacks=[fill_disk])
    assert not list(Path("run").glob(".partial*"))
    assert agentzoo.resume("run").steps == 3000


def test_fine_tuning_starts_from_the_agents_weights_and_critic(pendulum_run):
    tuned = agentzoo.train(init=pendulum_run.last_agent, steps=1100, settings=QUIET | {"algo.lr": 0})
    before, after = agentzoo.load(pendulum_run.last_agent), agentzoo.load(tuned.last_agent)
    torch.testing.assert_close(after.policy.model.state_dict(), before.policy.model.state_dict())
    torch.testing.assert_close(after.critic().state_dict(), before.critic().state_dict())
    assert tuned.updates and after.manifest.provenance.started_from == "ddpg-pendulum-v1"


def test_steps_add_up_over_generations_of_fine_tuning(cartpole_run):
    child = agentzoo.train(init=cartpole_run.last_agent, steps=200, settings=QUIET)
    grandchild = agentzoo.train(init=child.last_agent, steps=100, settings=QUIET)
    grandchild = agentzoo.resume(grandchild.run, steps=300)
    total = f"{cartpole_run.steps + child.steps + grandchild.steps:,} steps"
    assert f"With the earlier training: {total} and " in (grandchild.last_agent / "README.md").read_text()
    assert "earlier training" not in (cartpole_run.last_agent / "README.md").read_text()


def test_fine_tuning_keeps_an_imports_credit_and_licence(cartpole_run):
    path = shutil.copytree(cartpole_run.agent, Path("imported")) / "config.json"
    origin = {"tool": "Other", "source": "someone/agent", "licence": "apache-2.0"}
    path.write_text(json.dumps(json.loads(path.read_text()) | {"origin": origin}))
    card = (agentzoo.train(init="imported", steps=10, settings=QUIET).agent / "README.md").read_text()
    assert all(text in card for text in ("someone/agent", "license: apache-2.0", "--init", "fine-tuned from another"))


def test_fine_tuning_keeps_the_licence_and_info_tells_the_stages_apart(cli):
    start = agentzoo.load("ddqn-cartpole").manifest
    tuned = agentzoo.train(init="ddqn-cartpole", steps=100, settings=QUIET).last_agent
    assert agentzoo.load(tuned).manifest.licence == start.licence == "mit"
    assert f"ddqn-cartpole, after {start.provenance.steps:,} steps" in cli("info", tuned).output


def test_fine_tuning_refuses_an_agent_that_does_not_fit(cartpole_run):
    with pytest.raises(IncompatibleError, match="does not fit"):
        agentzoo.train(init=cartpole_run.agent, env="Acrobot-v1")
    assert not Path("runs").exists()


def test_training_leaves_the_callers_torch_as_it_was():
    state, threads = torch.get_rng_state(), torch.get_num_threads()
    agentzoo.train(algo="ddqn", env="CartPole-v1", steps=1100, settings=QUIET)
    assert torch.equal(torch.get_rng_state(), state) and torch.get_num_threads() == threads
    assert np.float32(1e-40) * np.float32(2) > 0


def test_threads_are_few_by_default_and_can_be_set(monkeypatch):
    def threads(**settings):
        run = agentzoo.train(algo="ddqn", env="CartPole-v1", steps=10, settings=QUIET | settings).run
        return json.loads((run / "run.json").read_text())["hardware"]["threads"]

    monkeypatch.delenv("OMP_NUM_THREADS", raising=False)
    assert (threads(), threads(threads=2)) == (1, 2)
    monkeypatch.setenv("OMP_NUM_THREADS", "3")
    assert threads() == 3


def test_a_run_is_never_overwritten(cli):
    cli(*CARTPOLE, "--steps", 10, "--out", "run", *FAST)
    assert "agentzoo resume run" in cli.refuses(*CARTPOLE, "--out", "run")
    assert "not empty" in cli.refuses(*CARTPOLE, "--out", ".")
    assert "is a file" in cli.refuses(*CARTPOLE, "--out", "run/run.json")
    assert "Not a directory" in cli.refuses(*CARTPOLE, "--out", "run/run.json/inside")
    names = [Path(cli.json(*CARTPOLE, "--steps", 10, *FAST)["run"]).name for _ in range(2)]
    assert names == ["ddqn-cartpole-v1", "ddqn-cartpole-v1-2"]


def test_numbers_mean_the_same_however_they_are_written(cli):
    Path("r.toml").write_text(
        'steps = 1e2\n[env]\nid = "CartPole-v1"\n[algo]\nname = "ddqn"\nlr = 1e-4\nbuffer_size = 1e4'
    )
    typed = *CARTPOLE, "--steps", "1e2", "--set", "algo.lr=1e-4", "--set", "algo.buffer_size=1e4"
    for arguments in (("train", "r.toml"), typed):
        recipe = recipe_of(cli.json(*arguments, *FAST)["run"])
        assert repr((recipe["steps"], recipe["algo"]["lr"], recipe["algo"]["buffer_size"])) == "(100, 0.0001, 10000)"


def test_a_named_schedule_replaces_the_default_and_a_key_alters_it():
    def lr(settings):
        return make_plan(nest({"algo.name": "ddqn", "env.id": "CartPole-v1", "steps": 1000} | settings)).recipe.algo.lr

    written = {"name": "linear", "start": 1.0, "end": 0.0, "steps": "50%"}
    assert lr({"algo.lr": written}) == written | {"steps": 500, "delay": 0}
    assert lr({"algo.lr.end": 0}) == lr({}) | {"end": 0} and lr({})["delay"]


def test_a_recipe_saved_on_windows_reads_like_a_clean_one(cli):
    text = '# café\nsteps = 20\nseed = 1\n[env]\nid = "CartPole-v1"\n[algo]\nname = "ddqn"\n'
    Path("clean.toml").write_text(text, encoding="utf-8")
    Path("my récipe.toml").write_text(text, encoding="utf-8-sig", newline="\r\n")
    clean, saved = (recipe_of(cli.json("train", name, *FAST)["run"]) for name in ("clean.toml", "my récipe.toml"))
    assert clean == saved


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (("--algo", "dddqn"), "Did you mean ddqn?"),
        (("--env", "CartPol-v1"), "Did you mean CartPole-v1?"),
        (("--env", "cartpole"), "Did you mean CartPole-v1?"),
        (("--env", "ALE/Breakot-v5"), "Did you mean ALE/Breakout-v5?"),
        (("--env", "LunarLander-v2"), "successor is LunarLander-v3"),
        (("--env", "Pendulum-v1"), "needs discrete actions, but those of Pendulum-v1 are continuous. Use one of: "),
        (("--algo", "ddpg"), "ddqn"),
        (("--exploration", "epsilon_greedy"), "Did you mean epsilon-greedy?"),
        (("--exploration", "gaussian"), "does not fit ddqn"),
        (("--set", "algo.lrr=1e-4"), "Did you mean algo.lr?"),
        (("--set", "algo.learning_rate=1e-4"), "Did you mean algo.lr?"),
        (("--set", "lr=1e-4"), "algo.lr"),
        (("--set", "env.copy=2"), "Did you mean env.copies?"),
        (("--set", "exploration.epsilon.ends=0"), "Did you mean exploration.epsilon.end?"),
        (("--set", "exploration.epsilon=1.5"), "exploration.epsilon is 1.5, but should be less than or equal to 1"),
        (("--set", "algo.lr=fast"), "algo.lr is 'fast', but should be a valid number"),
        (("--set", "algo.lr=nan"), "algo.lr is nan"),
        (("--set", "algo.batch_size=2.5"), "algo.batch_size is 2.5"),
        (("--set", "algo.buffer_size=1e12"), "GB is available"),
        (("--set", "network.name=cnn"), "needs uint8 images"),
        (("--set", "evaluation.protocol=nature"), "Choose from: greedy"),
        (("--set", "env.kwargs.colour=1"), "colour"),
        (("--set", "algo.lr"), "KEY=VALUE"),
        (("--steps", "2.5"), "not a whole number"),
        (("--steps", "0"), "steps is 0"),
        (("--seed", "-1"), "seed is -1"),
        (("--device", "gpu"), "Choose from: auto, cpu, cuda"),
        (("--device", "cuda:99"), "--device cpu"),
        (("ddqn-cartpol",), "Did you mean ddqn-cartpole?"),
        (("absent.toml",), "Cannot read absent.toml"),
    ],
)
def test_mistakes_are_refused_before_any_work(cli, arguments, message):
    assert message in cli.refuses(*CARTPOLE, *arguments)
    assert not Path("runs").exists()


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (
            b'env.id = "CartPole-v1"\n[algo]\nname = "ddqn"\nlrr = 1',
            "r.toml: Unknown setting algo.lrr. Did you mean algo.lr?",
        ),
        (b'env.id = "CartPole-v1"\nalgo = "ddqn"\nsteps = 2.5', "r.toml: steps is 2.5"),
        (b'env = "CartPole-v1"\nalgo = "ddqn"', "r.toml: env is 'CartPole-v1', but should be a table"),
        (b"steps = ", "r.toml is not valid TOML"),
        (b"", "r.toml"),
        ("steps = 1".encode("utf-16"), "save it as UTF-8"),
    ],
)
def test_a_wrong_recipe_is_named_with_its_key(cli, content, message):
    Path("r.toml").write_bytes(content)
    assert message in cli.refuses("train", "r.toml")
