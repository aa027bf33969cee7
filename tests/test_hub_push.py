import json
import shutil
import sys
from pathlib import Path

import gymnasium as gym
import imageio_ffmpeg
import pytest
from hub_server import DROP, FINE_GRAINED, READ, STALL, WRITE, hub_fixture, metadata, refusal, uploads  # noqa: F401

import agentzoo
from agentzoo.registry import AlgorithmSpec, CatalogueSpec, registry
from agentzoo.sharing import pushing
from agentzoo.zoo import connection, read_manifest
from agentzoo.zoo.files import write_folder
from agentzoo.zoo.folder import agent_files, read_files
from agentzoo.zoo.manifest import Origin

pytestmark = uploads

WEIGHTS = "model.safetensors"
QUICKLY = ("--episodes", 3, "--no-video")


@pytest.fixture
def no_long_work(monkeypatch):
    for name in ("evaluate", "enjoy"):
        monkeypatch.setattr(pushing, name, lambda *_, **__: pytest.fail("played before the refusal"))


def variant(run, folder, **fields):
    files = read_files(run.agent)
    write_folder(
        Path(folder), agent_files(read_manifest(run.agent).model_copy(update=fields), {WEIGHTS: files[WEIGHTS]})
    )
    return folder


@pytest.mark.parametrize("spec", registry().all(AlgorithmSpec), ids=lambda spec: spec.name)
def test_every_algorithms_agent_survives_a_push_and_a_pull(hub, cli, spec):
    env = "FrozenLake-v1" if "discrete" in spec.actions else "Pendulum-v1"
    settings = {"evaluation.every": 0, "evaluation.final_episodes": 0, "checkpoint.seconds": 0}
    settings |= {"algo.workers": 0} if spec.name == "a3c" else {}
    run = agentzoo.train(algo=spec.name, env=env, steps=320, seed=0, settings=settings)
    cli("push", run.run, "alice/any", *QUICKLY)
    assert cli.json("evaluate", "alice/any", "--episodes", 3) == cli.json("evaluate", run.run, "--episodes", 3)


def test_push_then_pull_into_an_empty_home_changes_nothing(hub, cli, pendulum_run, monkeypatch, tmp_path):
    """This agent normalises its observations, so the returns agree only if the statistics travel too."""
    local = read_files(pendulum_run.agent)
    before = cli.json("evaluate", pendulum_run.agent, "--episodes", 5, "--seed", 0)
    pushed = cli.json("push", pendulum_run.run, "alice/swing", "--episodes", 5, "--seed", 0, "--no-video")
    assert (pushed["repo"], pushed["revision"]) == ("alice/swing", hub.repos["alice/swing"].refs["main"])
    monkeypatch.setenv("AGENTZOO_HOME", str(tmp_path / "another home"))
    monkeypatch.delenv("HF_TOKEN")
    pulled = read_files(Path(cli.json("pull", "alice/swing")["path"]))
    for name in (WEIGHTS, "critic.safetensors", "recipe.toml"):
        assert pulled[name] == local[name]
    assert cli.json("evaluate", "alice/swing", "--episodes", 5, "--seed", 0) == before
    assert read_files(pendulum_run.agent) == local


def test_one_commit_holds_a_measured_card_and_a_video(hub, cli, cartpole_run):
    shutil.copytree(cartpole_run.agent, "boaster")
    manifest = json.loads(Path("boaster/config.json").read_text())
    manifest["results"][0]["mean"] = 9999
    Path("boaster/config.json").write_text(json.dumps(manifest))
    cli("push", "boaster", "lab/pole", "--licence", "mit")
    repo = hub.repos["lab/pole"]
    assert len(repo.commits) == 2  # the first came with the repository
    assert repo.files.keys() == {".gitattributes", "replay.mp4", *read_files(cartpole_run.agent)}
    truth, card = (
        agentzoo.evaluate(cartpole_run.agent, episodes=100, seed=0),
        metadata(repo.files["README.md"].decode()),
    )
    assert card["model-index"][0]["results"][0]["metrics"][0]["value"] == f"{truth.mean:.2f} +/- {truth.std:.2f}"
    assert card["license"] == "mit"
    Path("replay.mp4").write_bytes(repo.files["replay.mp4"])
    assert imageio_ffmpeg.count_frames_and_secs("replay.mp4")[0] == truth.lengths[0]


def test_the_cards_commands_reproduce_the_score_and_the_weights(hub, cli, cartpole_run):
    mean = cli.json("push", cartpole_run.run, "alice/pole", *QUICKLY)["mean"]
    lines = hub.repos["alice/pole"].files["README.md"].decode().splitlines()
    commands = {line.split()[1]: line.split()[1:] for line in lines if line.startswith("agentzoo ")}
    assert cli.json(*commands["evaluate"])["mean"] == mean
    cli(*commands["pull"])
    again = cli.json(*commands["train"], "--device", "cpu")
    assert Path(again["agent"], WEIGHTS).read_bytes() == (cartpole_run.agent / WEIGHTS).read_bytes()


def test_a_second_push_replaces_the_agent_and_keeps_its_history(hub, cli, pendulum_run, cartpole_run):
    first = cli.json("push", pendulum_run.run, "alice/agent", *QUICKLY)["revision"]
    repo = hub.repos["alice/agent"]
    repo.commit(repo.files | {"notes.txt": b"mine"})
    cli("pull", "alice/agent")
    second = cli.json("push", cartpole_run.run, "alice/agent", *QUICKLY)["revision"]
    assert "critic.safetensors" not in repo.files and "notes.txt" in repo.files
    assert agentzoo.load("alice/agent").manifest.env.id == "CartPole-v1"
    assert agentzoo.load(f"alice/agent@{first}").manifest.env.id == "Pendulum-v1"
    assert cli.json("push", cartpole_run.run, "alice/agent", *QUICKLY)["revision"] == second


@pytest.mark.parametrize("exists", [False, True])
@pytest.mark.parametrize(
    ("token", "repo", "message"),
    [
        ("", "alice/pole", "You are not logged in"),
        (READ, "alice/pole", "Your token is read-only for alice/pole"),
        (FINE_GRAINED, "lab/pole", "Your token is read-only for lab/pole"),
        (WRITE, "bob/pole", "The namespace bob is not yours: you are logged in as alice"),
        ("hf_expired", "alice/pole", "rejected your token"),
        ("hf_“quoted”", "alice/pole", "characters that no token has"),
    ],
)
def test_rights_are_checked_first(hub, cli, cartpole_run, monkeypatch, no_long_work, token, repo, message, exists):
    if exists:
        hub.put(repo, {".gitattributes": b""})
    monkeypatch.setenv("HF_TOKEN", token)
    result = cli.run("push", cartpole_run.run, repo)
    assert result.exit_code == 1 and message in result.stderr
    assert "hf_" not in result.output


def test_a_token_that_the_server_repeats_is_not_printed(hub, cli, cartpole_run):
    hub.faults["whoami"] = refusal(500, **{"X-Error-Message": f"no session for {WRITE}"})
    assert "no session for [token]" in cli.refuses("push", cartpole_run.run, "alice/pole")


def test_a_silent_hub_does_not_hang_the_checks(hub, cli, cartpole_run, monkeypatch):
    monkeypatch.setattr(connection, "PATIENCE", 0.3)
    hub.faults["whoami"] = STALL
    assert "did not answer in time" in cli.refuses("push", cartpole_run.run, "alice/pole")


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["pole"], "Write OWNER/NAME"),
        (["alice/ALE/Pong-v5"], "Write OWNER/NAME"),
        (["alice/pole@v1"], "give the repository alone"),
        (["alice/pole", "--episodes", 0], "episodes is 0"),
        (["alice/pole", "--licence", "MIT License"], "not a Hub licence identifier"),
    ],
)
def test_a_slip_creates_no_repository(hub, cli, cartpole_run, arguments, message):
    assert message in cli.refuses("push", cartpole_run.run, *arguments)
    assert not hub.repos


def test_private_means_private(hub, cli, cartpole_run):
    cli("push", cartpole_run.run, "alice/secret", "--private", *QUICKLY)
    assert hub.repos["alice/secret"].private
    hub.put("alice/open", {".gitattributes": b""})
    assert "alice/open exists and is public" in cli.refuses("push", cartpole_run.run, "alice/open", "--private")


def test_another_librarys_model_is_not_overwritten(hub, cli, cartpole_run, no_long_work):
    hub.put("alice/llm", {"README.md": b"---\nlibrary_name: transformers\n---", WEIGHTS: b"precious"})
    assert "holds a transformers model" in cli.refuses("push", cartpole_run.run, "alice/llm")


def test_a_recipe_that_links_to_a_private_file_is_not_published(hub, cli, cartpole_run):
    Path("secrets.toml").write_text('password = "swordfish"')
    Path(variant(cartpole_run, "cloned"), "recipe.toml").symlink_to(Path("secrets.toml").absolute())
    assert "is not a recipe" in cli.refuses("push", "cloned", "alice/pole")
    assert not hub.repos


def test_an_imported_agent_keeps_its_licence(hub, cli, cartpole_run):
    variant(cartpole_run, "imported", origin=Origin(tool="other", source="bob/pole@abc", licence="apache-2.0"))
    assert "keeps its source's licence" in cli.refuses("push", "imported", "alice/pole", "--licence", "mit")
    cli("push", "imported", "alice/pole", *QUICKLY)
    assert metadata(hub.repos["alice/pole"].files["README.md"].decode())["license"] == "apache-2.0"


def test_the_hubs_objection_to_a_card_is_passed_on(hub, cli, cartpole_run):
    assert '"license" must be one of' in cli.refuses("push", cartpole_run.run, "alice/pole", "--licence", "x", *QUICKLY)


@pytest.mark.parametrize("step", ["PUT /blobs", "/commit/"])
def test_a_dropped_upload_publishes_nothing_and_can_be_repeated(hub, cli, cartpole_run, monkeypatch, step):
    monkeypatch.setattr("huggingface_hub.utils._http.time.sleep", lambda seconds: None)
    local = read_files(cartpole_run.agent)
    hub.faults[step] = DROP
    assert "repeat the command" in cli.refuses("push", cartpole_run.run, "alice/pole", *QUICKLY)
    assert "holds no agent" in cli.refuses("pull", "alice/pole")
    assert read_files(cartpole_run.agent) == local
    hub.faults.clear()
    cli("push", cartpole_run.run, "alice/pole", *QUICKLY)
    assert (agentzoo.pull("alice/pole").path / WEIGHTS).read_bytes() == local[WEIGHTS]


def test_an_environment_that_cannot_draw_is_published_without_a_video(hub, cli, cartpole_run, monkeypatch):
    monkeypatch.setattr("gymnasium.envs.classic_control.CartPoleEnv.render", gym.Env.render)
    assert "without a video" in cli("push", cartpole_run.run, "alice/pole", "--episodes", 2).stderr
    assert b"replay.mp4" not in hub.repos["alice/pole"].files["README.md"]


@pytest.fixture
def entries(cartpole_run, pendulum_run, tmp_path, monkeypatch):
    """An installed catalogue of two agents."""
    root = tmp_path / "packages" / "test_entries"
    shutil.copytree(cartpole_run.agent, root / "my-pole")
    shutil.copytree(pendulum_run.agent, root / "my-swing")
    monkeypatch.syspath_prepend(root.parent)
    monkeypatch.setitem(registry()._specs, ("catalogue", "test"), CatalogueSpec("test", "", root.name))
    monkeypatch.setattr(pushing, "usual_episodes", lambda manifest: 2)
    yield root
    sys.modules.pop(root.name, None)


def test_a_published_catalogue_comes_from_the_hub(hub, cli, entries, cartpole_run, monkeypatch, tmp_path):
    listing = cli.json("list")
    published = cli.json("push-catalogue", "lab", "--folder", entries, "--no-video")
    assert [one["repo"] for one in published] == ["lab/my-pole", "lab/my-swing"]
    assert list(entries.rglob("*.safetensors")) == []
    assert "agentzoo enjoy my-pole\n" in (entries / "my-pole/README.md").read_text()

    monkeypatch.setenv("AGENTZOO_HOME", str(tmp_path / "another home"))
    hub.requests.clear()
    assert cli.json("list") == listing
    assert cli.json("info", "my-pole")["env"]["id"] == "CartPole-v1"
    assert cli.json("train", "my-pole", "--steps", 100, "--device", "cpu")["steps"] == 100
    assert hub.requests == []

    hub.put("lab/my-pole", {"config.json": b"a later commit changes nothing"})
    path = Path(cli.json("pull", "my-pole")["path"])
    assert (path / WEIGHTS).read_bytes() == (cartpole_run.agent / WEIGHTS).read_bytes()
    hub.requests.clear()
    cli("evaluate", "my-pole", "--episodes", 1)
    assert hub.requests == []
    cli("remove", "my-pole")
    assert not path.exists()

    pointer = json.loads((entries / "my-swing/hub.json").read_text())
    pointer["sha256"][WEIGHTS] = "0" * 64
    (entries / "my-swing/hub.json").write_text(json.dumps(pointer))
    assert "do not match the SHA-256 in the catalogue entry for my-swing" in cli.refuses("pull", "my-swing")


def test_weights_are_kept_until_they_come_back_and_publishing_goes_on(hub, cli, entries):
    command = "push-catalogue", "alice", "--folder", entries, "--no-video"
    hub.faults["my-swing/resolve"] = refusal(503)
    assert "error 503" in cli.refuses(*command)
    assert [path.parent.name for path in entries.rglob(WEIGHTS)] == ["my-swing"]
    hub.faults.clear()
    assert [one["repo"] for one in cli.json(*command)] == ["alice/my-swing"]
    assert cli.json(*command) == []


def test_a_catalogue_is_refused_whole_before_any_work(hub, cli, entries, no_long_work):
    hub.put("alice/my-swing", {"README.md": b"---\nlibrary_name: timm\n---"})
    assert "alice/my-swing holds a timm model" in cli.refuses("push-catalogue", "alice", "--folder", entries)
    assert "holds no agents" in cli.refuses("push-catalogue", "alice", "--folder", "nowhere")
    assert list(entries.rglob("hub.json")) == []
