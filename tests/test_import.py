"""An imported agent must act as Stable-Baselines3's own `predict` does."""

import json
import shutil
import subprocess
import sys
from pathlib import Path

import ale_py  # noqa: F401  (registers the games)
import gymnasium as gym
import numpy as np
import pytest
import torch
from gymnasium.spaces import Box, Dict, Discrete, MultiBinary, MultiDiscrete
from hub_server import hub_fixture, uploads  # noqa: F401
from sb3_archives import (
    assert_same_actions,
    build,
    register,
    rewrite,
    samples,
    save,
    torch_bytes,
    unzip,
    zipped,
    zoo_run,
    zoo_yaml,
)
from sb3_contrib.common.wrappers import TimeFeatureWrapper
from stable_baselines3.common.env_util import make_atari_env, make_vec_env
from stable_baselines3.common.torch_layers import FlattenExtractor
from stable_baselines3.common.vec_env import VecFrameStack, VecNormalize
from torch import nn

import agentzoo
from agentzoo.zoo import read_manifest
from agentzoo.zoo.files import write_folder

VECTOR = Box(-5, 5, (6,))
LOPSIDED = Box(np.float32([0, -5]), np.float32([1, 20]))
IMAGE = Box(0, 255, (44, 52, 3), np.uint8)
SDE = {"use_sde": True}


def imported(cli, source, *options):
    return Path(cli.json("import", source, "--out", "agent", *options)["path"])


def refusal(cli, source, *options):
    message = cli.refuses("import", source, "--out", "agent", *options)
    assert not Path("agent").exists()
    return message


@pytest.mark.parametrize(
    ("algorithm", "observations", "actions", "policy_kwargs", "options"),
    [
        ("DQN", VECTOR, Discrete(4), {}, {}),
        ("DQN", Discrete(16), Discrete(4), {"net_arch": [], "activation_fn": nn.Tanh}, {}),
        ("DQN", Box(-5, 5, (2, 3), np.float64), Discrete(3), {"net_arch": [8] * 6, "activation_fn": nn.SiLU}, {}),
        ("DQN", IMAGE, Discrete(9), {"net_arch": [16]}, {}),
        ("QRDQN", VECTOR, Discrete(3), {"n_quantiles": 7, "activation_fn": nn.GELU}, {}),
        ("QRDQN", VECTOR, Discrete(3), {}, {}),
        ("DDPG", VECTOR, LOPSIDED, {}, {}),
        ("TD3", VECTOR, LOPSIDED, {"net_arch": {"pi": [8], "qf": [4, 4]}, "activation_fn": nn.ELU}, {}),
        ("SAC", VECTOR, LOPSIDED, {"activation_fn": nn.LeakyReLU}, {}),
        ("SAC", VECTOR, LOPSIDED, {"net_arch": []}, SDE),
        ("SAC", VECTOR, LOPSIDED, {"clip_mean": 0.5}, SDE),
        ("SAC", VECTOR, LOPSIDED, {"clip_mean": 0.0}, SDE),
        ("TQC", VECTOR, LOPSIDED, {}, SDE),
        ("A2C", VECTOR, Discrete(4), {}, {}),
        ("A2C", MultiDiscrete([3, 5]), MultiDiscrete([2, 4, 3]), {"activation_fn": nn.ReLU}, {}),
        ("A2C", MultiBinary(5), MultiBinary(3), {"net_arch": []}, {}),
        ("PPO", VECTOR, LOPSIDED, {"net_arch": {"pi": [8, 16, 8], "vf": [4]}}, {}),
        ("PPO", VECTOR, LOPSIDED, {}, SDE),
        ("PPO", VECTOR, LOPSIDED, {"squash_output": True}, SDE),
        ("TRPO", VECTOR, Discrete(4), {}, {}),
        ("PPO", IMAGE, LOPSIDED, {"share_features_extractor": False}, {"policy": "CnnPolicy"}),
        ("A2C", Box(0, 255, (2, 44, 44), np.uint8), LOPSIDED, {"net_arch": [8, 8]}, {"policy": "CnnPolicy"}),
        ("SAC", IMAGE, LOPSIDED, {"features_extractor_kwargs": {"features_dim": 32}}, {"policy": "CnnPolicy"}),
        ("TD3", IMAGE, LOPSIDED, {"net_arch": [8], "share_features_extractor": True}, {"policy": "CnnPolicy"}),
    ],
)
def test_it_acts_as_the_original(cli, monkeypatch, algorithm, observations, actions, policy_kwargs, options):
    env_id = register(monkeypatch, observations, actions)
    model = build(algorithm, env_id, policy_kwargs=policy_kwargs, **options)
    folder = imported(cli, save(model), "--env", env_id)
    assert_same_actions(folder, model)
    assert read_manifest(folder).algorithm == algorithm.lower()


@pytest.mark.parametrize("algorithm", ["DQN", "PPO"])
def test_an_atari_agent_has_the_same_values_and_is_served_the_ball(cli, algorithm):
    env_id = "BreakoutNoFrameskip-v4"
    model = build(algorithm, VecFrameStack(make_atari_env(env_id), 4), "CnnPolicy")
    wrapper = ["stable_baselines3.common.atari_wrappers.AtariWrapper"]
    agent = agentzoo.load(imported(cli, zoo_run(model, env_id, env_wrapper=wrapper, frame_stack=4).parent))

    frames = samples(model.observation_space, 8)
    outputs = agent.policy.outputs(frames)
    with torch.no_grad():
        if algorithm == "DQN":
            ours, theirs = outputs.values, model.q_net(torch.tensor(frames))
        else:
            ours = torch.tensor(outputs.logits).log_softmax(1).numpy()
            theirs = model.policy.get_distribution(torch.tensor(frames)).distribution.logits
    np.testing.assert_allclose(ours, theirs.numpy(), atol=1e-4)
    assert list(outputs.greedy) == list(model.predict(frames, deterministic=True)[0])

    environment, protocol = agent.setting()
    assert protocol.name == "nature-served"
    assert "serving the ball" in environment.under(protocol).conditions()
    assert "no FIRE pressed" in environment.under(agent.setting(protocol="nature")[1]).conditions()


def as_old_gym(fields):
    for name in ("observation_space", "action_space"):
        space = fields[name]
        space[":type:"], space["shape"] = space[":type:"].replace("gymnasium", "gym"), space.pop("_shape")
    fields["action_space"]["n"] = 2
    fields["observation_space"]["low"] = "[-4.8000002e+00 -3.4028235e+38 -4.1887903e-01 -3.4028235e+38]"


@pytest.mark.parametrize("legacy", [False, True])
def test_an_old_archive_with_shared_layers_and_other_bounds_warns_and_plays(cli, legacy):
    model = build("PPO", "CartPole-v1", policy_kwargs={"net_arch": [16, 12, 8]})
    moves = {"policy_net.0": "shared_net.0", "policy_net.2": "policy_net.0", "policy_net.4": "policy_net.2"}
    state = {}
    for name, tensor in model.policy.state_dict().items():
        layer = name.removeprefix("mlp_extractor.").rpartition(".")[0]
        state[name.replace(layer, moves.get(layer, layer))] = tensor
    archive = rewrite(save(model), data=as_old_gym, weights=torch_bytes(state, legacy))
    assert "observation bounds" in cli("import", archive, "--env", "CartPole-v1", "--out", "agent").stderr
    assert_same_actions("agent", model)


def test_an_unchanged_environment_gets_no_warning_and_the_card_no_score(cli):
    run = zoo_run(build("PPO", "CartPole-v1"), "CartPole-v1").parent
    (run / "results.json").write_text('{"mean_reward": 487.25}')
    assert not cli("import", run, "--out", "agent", "--credit", "example.org/zoo", "--licence", "mit").stderr
    manifest, card = read_manifest(Path("agent")), Path("agent/README.md").read_text()
    assert (manifest.results, manifest.origin.source, manifest.origin.licence) == ([], "example.org/zoo", "mit")
    assert "mean_reward" not in card and "487" not in card and "example.org/zoo" in card


def test_conversion_needs_neither_the_library_nor_torch():
    archive = save(build("DQN", "CartPole-v1"), "dqn_CartPole-v1.zip")
    script = (
        "import sys, pathlib\n"
        "sys.modules.update(dict.fromkeys(['stable_baselines3', 'sb3_contrib', 'gym', 'torch']))\n"
        "from agentzoo.zoo.importers import importer_for_repo\n"
        "importer, wanted = importer_for_repo('a/b', sys.argv[1:])\n"
        "print(*sorted(importer.convert(pathlib.Path(wanted[0]), env=None, origin='', licence='')))"
    )
    result = subprocess.run([sys.executable, "-c", script, archive], capture_output=True, text=True)
    assert result.stdout.split() == ["README.md", "config.json", "model.safetensors"], result.stderr


@pytest.mark.parametrize(
    ("observations", "actions", "shown"),
    [
        (Box(-5, 5, (7,)), LOPSIDED, ["Box(6)", "Box(7)"]),
        (Discrete(6), LOPSIDED, ["Box(6)", "Discrete(6)"]),
        (VECTOR, Discrete(2), ["Box(2)", "Discrete(2)"]),
        (VECTOR, Box(-1, 1, (2,)), ["20.0", "-1.0"]),
    ],
)
def test_changed_shapes_or_actions_are_refused_showing_both(cli, monkeypatch, observations, actions, shown):
    archive = save(build("PPO", register(monkeypatch, VECTOR, LOPSIDED)))
    message = refusal(cli, archive, "--env", register(monkeypatch, observations, actions))
    assert all(text in message for text in shown), message


def test_a_retired_id_is_replaced_openly_and_scores_carry_its_successor(cli):
    run = zoo_run(build("DQN", "LunarLander-v3"), "LunarLander-v2").parent
    for result in (cli("import", run, "--out", "agent"), cli("evaluate", "agent", "--episodes", 1, "--json")):
        assert "LunarLander-v2, which is retired" in result.stderr and "successor, LunarLander-v3" in result.stderr
    assert json.loads(result.stdout)["env"] == "LunarLander-v3"


def test_the_time_feature_and_safe_arguments_carry_over(cli):
    original = TimeFeatureWrapper(gym.make("Pendulum-v1", g=5.0))
    model = build("TD3", original, policy_kwargs={"net_arch": [16]})
    wrapper = "sb3_contrib.common.wrappers.TimeFeatureWrapper"
    settings = zoo_run(model, "Pendulum-v1", env_wrapper=wrapper, env_kwargs={"g": 5.0, "render_mode": "human"})
    agent = agentzoo.load(imported(cli, settings.parent))
    env = agent.make_env()
    ours, theirs = env.reset(seed=0)[0], original.reset(seed=0)[0]
    for _ in range(20):
        ours, theirs = env.step(agent.act(ours))[0], original.step(model.predict(theirs)[0])[0]
    np.testing.assert_allclose(ours, theirs, atol=1e-4)


def normalised(algorithm, **options):
    env = VecNormalize(make_vec_env("Pendulum-v1", seed=0), **options)
    return build(algorithm, env, policy_kwargs={"net_arch": [16]}).learn(5 if algorithm == "A2C" else 40), env


@uploads
def test_statistics_travel_with_the_agent_and_stay_frozen(cli, hub):
    model, env = normalised("A2C", clip_obs=3.0, epsilon=0.01)
    settings = zoo_run(model, "Pendulum-v1", normalize=True)
    assert "statistics are missing" in refusal(cli, settings.parent)
    env.save(settings / "vecnormalize.pkl")
    folder = imported(cli, settings.parent)
    assert_same_actions(folder, model, prepare=env.normalize_obs)

    before = cli.json("evaluate", folder, "--episodes", 5, "--seed", 0)["returns"]
    cli("push", folder, "alice/pendulum", "--episodes", 2, "--no-video")
    assert cli.json("evaluate", "alice/pendulum", "--episodes", 5, "--seed", 0)["returns"] == before


@pytest.mark.parametrize("algorithm", ["A2C", "SAC"])
def test_a_bare_zip_that_shows_signs_of_normalisation_needs_its_statistics(cli, algorithm):
    model, env = normalised(algorithm)
    assert np.abs(model._last_obs[0, :2]).max() > 1 or algorithm == "A2C"  # the only sign in an off-policy archive
    assert "statistics are missing" in refusal(cli, save(model), "--env", "Pendulum-v1")
    env.save("vec_normalize.pkl")
    assert_same_actions(imported(cli, "model.zip", "--env", "Pendulum-v1"), model, prepare=env.normalize_obs)


@pytest.mark.parametrize("algorithm", ["A2C", "SAC"])
def test_a_bare_zip_trained_on_raw_observations_needs_none(cli, algorithm):
    model = build(algorithm, "Pendulum-v1", policy_kwargs={"net_arch": [16]}).learn(5)
    assert_same_actions(imported(cli, save(model), "--env", "Pendulum-v1"), model)


@pytest.mark.parametrize("with_file", [False, True])
def test_normalised_rewards_leave_observations_alone(cli, with_file):
    model, env = normalised("A2C", norm_obs=False)
    settings = zoo_run(model, "Pendulum-v1", normalize="dict(norm_obs=False, norm_reward=True)")
    if with_file:
        env.save(settings / "vecnormalize.pkl")
    assert_same_actions(imported(cli, settings.parent), model)


def test_another_agents_statistics_are_refused(cli):
    VecNormalize(make_vec_env("CartPole-v1")).save("vecnormalize.pkl")
    message = refusal(cli, save(build("A2C", "Pendulum-v1")), "--env", "Pendulum-v1")
    assert "(4,)" in message and "(3,)" in message


def test_a_run_folder_gives_its_final_agent_and_a_snapshot_its_own_statistics(cli):
    final, (early, env) = build("A2C", "Pendulum-v1"), normalised("A2C")
    run = zoo_run(final, "Pendulum-v1").parent
    save(early, run / "best_model.zip")
    env.save(run / "rl_model_vecnormalize_5_steps.pkl")
    assert_same_actions(agentzoo.import_agent(run, "final"), final)
    snapshot = agentzoo.import_agent(save(early, run / "rl_model_5_steps.zip"), "early")
    assert_same_actions(snapshot, early, prepare=env.normalize_obs)


def zoo_repository():
    model, env = normalised("A2C")
    env.save("statistics.pkl")
    archive = save(model).read_bytes()
    files = {
        "a2c-Pendulum-v1.zip": archive,
        **{f"a2c-Pendulum-v1/{name}": content for name, content in unzip(archive).items()},
        "train_eval_metrics.zip": zipped({"0.monitor.csv": b""}),
        "vec_normalize.pkl": Path("statistics.pkl").read_bytes(),
        "args.yml": zoo_yaml(algo="a2c", env="Pendulum-v0").encode(),
        "config.yml": zoo_yaml(normalize=True).encode(),
        "env_kwargs.yml": b"render_mode: rgb_array\n",
        "README.md": b"---\nlicense: mit\n---\n",
        "replay.mp4": b"unwanted",
    }
    return model, files, env.normalize_obs


def plain_repository():
    model = build("PPO", "Pendulum-v1")
    archive = save(model).read_bytes()
    card = b"---\nlicense: mit\nmodel-index:\n- results:\n  - dataset: {name: Pendulum-v1}\n---\n"
    return model, {"my agent.zip": archive, "config.json": unzip(archive)["data"], "README.md": card}, np.asarray


@pytest.mark.parametrize("repository", [zoo_repository, plain_repository])
def test_a_hub_repository_is_imported_by_command_and_on_the_fly(cli, hub, repository):
    model, files, prepare = repository()
    sha = hub.put("sb3/a2c-Pendulum-v1", files)
    for agent in (imported(cli, "sb3/a2c-Pendulum-v1"), "sb3/a2c-Pendulum-v1"):
        assert_same_actions(agent, model, prepare=prepare)
        manifest = cli.json("info", agent)
        assert (manifest["origin"]["source"], manifest["origin"]["licence"]) == (f"sb3/a2c-Pendulum-v1@{sha}", "mit")
        assert manifest["results"] == []
    assert not [request for request in hub.requests if request.endswith((".mp4", "metrics.zip", ".pth"))]


def test_a_clone_of_a_repository_keeps_its_licence(cli):
    write_folder(Path("clone"), plain_repository()[1])
    assert read_manifest(imported(cli, "clone")).origin.licence == "mit"


def test_enjoy_plays_a_hub_agent_in_one_step(cli, hub):
    hub.put("sb3/dqn-CartPole-v1", {"dqn-CartPole-v1.zip": save(build("DQN", "CartPole-v1")).read_bytes()})
    assert cli.json("enjoy", "sb3/dqn-CartPole-v1", "--video", "out.mp4")["returns"][0] >= 8
    assert Path("out.mp4").stat().st_size > 1000


class Doubling(FlattenExtractor):
    def forward(self, observations):
        return 2 * observations


@pytest.mark.parametrize(
    ("algorithm", "observations", "arguments", "named"),
    [
        ("PPO", VECTOR, {"policy_kwargs": {"activation_fn": nn.Softplus}}, "Softplus"),
        ("PPO", VECTOR, {"policy_kwargs": {"features_extractor_class": Doubling}}, "Doubling"),
        ("RecurrentPPO", VECTOR, {"policy": "MlpLstmPolicy"}, "recurrent"),
        ("PPO", Dict({"a": VECTOR}), {"policy": "MultiInputPolicy"}, "Dict observations"),
        ("PPO", IMAGE, {"policy": "CnnPolicy", "policy_kwargs": {"net_arch": [8]}}, "not square"),
        ("PPO", IMAGE, {"policy_kwargs": {"normalize_images": False}}, "normalize_images"),
        ("PPO", Box(0, 255, (3, 7, 7), np.uint8), {}, "under 36 pixels"),
    ],
)
def test_what_cannot_be_reproduced_is_refused_by_name(cli, monkeypatch, algorithm, observations, arguments, named):
    env_id = register(monkeypatch, observations, Discrete(2))
    assert named in refusal(cli, save(build(algorithm, env_id, **arguments)), "--env", env_id)


@pytest.mark.parametrize(
    ("config", "named"),
    [
        ({"env_wrapper": [{"rl_zoo3.wrappers.HistoryWrapper": {"horizon": 2}}]}, "HistoryWrapper"),
        ({"env_wrapper": [{"sb3_contrib.common.wrappers.TimeFeatureWrapper": {"test_mode": True}}]}, "arguments"),
        ({"vec_env_wrapper": "stable_baselines3.common.vec_env.VecExtractDictObs"}, "VecExtractDictObs"),
        ({"frame_stack": 2}, "frame_stack"),
    ],
)
def test_other_wrappers_are_refused_by_name(cli, config, named):
    assert named in refusal(cli, zoo_run(build("DQN", "CartPole-v1"), "CartPole-v1", **config).parent)


@pytest.mark.parametrize(
    ("change", "named"),
    [
        ({"q_net.gate.weight": torch.ones(2)}, "q_net.gate.weight"),
        ({"q_net.q_net.2.weight": torch.ones(64, 63)}, "(64, 63)"),
        ({"q_net.q_net.4.bias": torch.full([2], torch.nan)}, "not finite"),
    ],
)
def test_weights_that_do_not_fit_are_refused(cli, change, named):
    model = build("DQN", "CartPole-v1")
    archive = rewrite(save(model), weights=torch_bytes(model.policy.state_dict() | change))
    assert named in refusal(cli, archive, "--env", "CartPole-v1")


def test_mistakes_get_the_next_step_and_lose_nothing(cli):
    archive = save(build("DQN", "CartPole-v1"))
    assert "--env ID" in refusal(cli, archive)
    assert "no file or folder" in refusal(cli, "absent.zip")
    shutil.copy(archive, "other.zip")
    assert "model.zip, other.zip" in refusal(cli, ".")
    Path("photos.zip").write_bytes(zipped({"cat.jpg": b""}))
    assert "not a Stable-Baselines3 agent" in refusal(cli, "photos.zip")
    Path("notes").mkdir()
    Path("notes/keep.txt").write_text("mine")
    assert "No importer recognises" in refusal(cli, "notes")
    assert "is in use" in cli.refuses("import", archive, "--env", "CartPole-v1", "--out", "notes")
    assert Path("notes/keep.txt").read_text() == "mine"
