import json
import os
import subprocess
import sys
import time
from pathlib import Path

import pytest
from hub_server import BOB, DROP, STALL, Answer, hub_fixture, refusal, serving  # noqa: F401
from huggingface_hub import constants

import agentzoo
from agentzoo.zoo import connection, read_manifest
from agentzoo.zoo import hub as downloads
from agentzoo.zoo.folder import agent_files, read_files
from agentzoo.zoo.importers import Importer
from agentzoo.zoo.manifest import Origin
from agentzoo.zoo.references import Reference

WEIGHTS = "model.safetensors"


@pytest.fixture
def old(cartpole_run):
    return read_files(cartpole_run.agent)


@pytest.fixture
def new(pendulum_run):
    return read_files(pendulum_run.agent)


def content(folder):
    return {path.name: path.read_bytes() for path in Path(folder).iterdir()}


def edited(files, **fields):
    return files | {"config.json": json.dumps(json.loads(files["config.json"]) | fields).encode()}


def flipped(data):
    return data[:-1] + bytes([data[-1] ^ 1])


def test_older_revisions_stay_reachable_by_commit_prefix_and_tag(hub, cli, old, new):
    first = hub.put("bob/agent", old)
    hub.repos["bob/agent"].refs["release/v1"] = first
    hub.put("bob/agent", new)
    assert content(cli.json("pull", "bob/agent")["path"]) == new
    for revision in (first, first[:8], "release/v1"):
        assert content(cli.json("pull", f"bob/agent@{revision}")["path"]) == old
    assert cli.json("info", "bob/agent")["env"]["id"] == "Pendulum-v1"


def test_every_file_comes_from_one_commit_though_the_branch_moves(hub, old, new):
    hub.put("bob/agent", old)
    hub.faults["resolve/.*/config.json"] = lambda: hub.put("bob/agent", new) and None
    assert content(agentzoo.pull("bob/agent").path) == old
    assert sum(request.endswith("/config.json") for request in hub.requests) == 1  # the Hub counts each as a download


def test_commands_fetch_once_and_then_need_no_network(hub, cli, old):
    sha = hub.put("bob/agent", old)
    assert f"bob/agent from the Hub at commit {sha[:8]}" in cli("info", "bob/agent").stderr
    hub.requests.clear()
    assert len(cli.json("evaluate", "bob/agent", "--episodes", 2)["returns"]) == 2
    assert agentzoo.load(f"bob/agent@{sha}").manifest.env.id == "CartPole-v1"
    cli("pull", f"bob/agent@{sha}")
    assert hub.requests == []


def test_pull_updates_and_downloads_nothing_twice(hub, cli, old, new):
    hub.put("bob/agent", old)
    cli("pull", "bob/agent")
    hub.put("bob/agent", new)
    assert cli.json("info", "bob/agent")["env"]["id"] == "CartPole-v1"
    assert content(cli.json("pull", "bob/agent")["path"]) == new
    hub.requests.clear()
    cli("pull", "bob/agent")
    assert hub.requests == ["GET /api/models/bob/agent"]


def test_offline_pull_keeps_the_copy_and_says_so(hub, cli, old, monkeypatch):
    hub.put("bob/agent", old)
    path = cli.json("pull", "bob/agent")["path"]
    monkeypatch.setattr(constants, "HF_HUB_OFFLINE", True)
    result = cli("pull", "bob/agent")
    assert path in result.stdout and "may be out of date" in result.stderr
    assert "HF_HUB_OFFLINE is set, so the Hub cannot be asked for bob/other" in cli.refuses("pull", "bob/other")


@pytest.mark.parametrize("name", [WEIGHTS, "config.json"])
def test_pull_repairs_a_damaged_copy(hub, cli, old, name):
    hub.put("bob/agent", old)
    path = agentzoo.pull("bob/agent").path
    (path / name).write_bytes(b"rot")
    assert name in cli.refuses("evaluate", "bob/agent")
    assert content(agentzoo.pull("bob/agent").path) == old


FAULTS = {
    "cut short": (
        "GET /blobs",
        Answer(body=b"x", headers={"Content-Length": 99}),
        "Cannot reach.*model.safetensors of",
    ),
    "dropped": ("resolve/.*/README.md", DROP, "Cannot reach the Hub .* for README.md of bob/agent"),
    "stalled": ("GET /blobs", STALL, "model.safetensors of bob/agent: it did not answer in time"),
    "changed in transit": ("GET /blobs", Answer(body=b"x"), "model.safetensors of bob/agent is damaged"),
    "text cut short": ("recipe.toml", Answer(body=b"seed = 1"), "recipe.toml of bob/agent is damaged"),
    "endless text": ("README.md", Answer(body=b"x" * 1_000_001), "README.md of bob/agent is larger than the limit"),
    "listed but gone": ("critic", refusal(404, "EntryNotFound"), "critic.safetensors of bob/agent is missing"),
    "rate limit": ("/api/", refusal(429, **{"Retry-After": 3600}), "rate limit .* bob/agent. Try again in 3600 s"),
    "rate limit later": ("GET /blobs", refusal(429, **{"Retry-After": 3600}), "rate limit .* model.safetensors of"),
    "server error": ("/api/", refusal(503), "error 503.* for bob/agent"),
    "deleted": ("/api/", refusal(404, "RepoNotFound"), "bob/agent was not found"),
    "a portal's page": ("/api/", Answer(body=b"<html>"), "unusable answer for bob/agent"),
    "a path as commit": (
        "/api/",
        Answer(body={"id": "bob/agent", "sha": "../../x", "siblings": [{"rfilename": "config.json"}]}),
        "bob/agent: it names no commit",
    ),
}


@pytest.mark.parametrize(("pattern", "fault", "message"), FAULTS.values(), ids=FAULTS)
def test_a_failed_pull_says_why_and_leaves_the_earlier_copy(hub, old, new, monkeypatch, pattern, fault, message):
    hub.put("bob/agent", old)
    agentzoo.pull("bob/agent")
    hub.put("bob/agent", new)
    hub.faults[pattern] = fault
    if fault is STALL:
        monkeypatch.setattr(connection, "PATIENCE", 1.0)
    started = time.monotonic()
    with pytest.raises(agentzoo.AgentZooError, match=message):
        agentzoo.pull("bob/agent")
    assert time.monotonic() - started < 10  # the client's own retries would take 23 seconds or more
    assert [content(copy.path) for copy in agentzoo.zoo.list_pulled()] == [old]


DAMAGE = {
    "wrong bytes": (lambda f: f | {WEIGHTS: flipped(f[WEIGHTS])}, "model.safetensors of bob/agent is damaged"),
    "no weights": (lambda f: {"config.json": f["config.json"]}, "model.safetensors of bob/agent is missing"),
    "no manifest": (lambda f: {WEIGHTS: f[WEIGHTS]}, "bob/agent holds no agent: config.json is missing"),
    "empty": (lambda f: {}, "bob/agent holds no agent"),
    "no hash": (lambda f: edited(f, sha256={}), "config.json of bob/agent gives no SHA-256"),
    "a path as weights": (lambda f: edited(f, sha256={"../x": "0" * 64}), "bob/agent/config.json: sha256"),
    "newer": (lambda f: edited(f, format_version=2, novelty=1), "bob/agent/config.json has format version 2"),
    "a language model": (lambda f: f | {"config.json": b'{"layers": 2}'}, "bob/agent/config.json has no format_v"),
    "huge manifest": (lambda f: edited(f, description="x" * 10**6), "config.json of bob/agent is larger than"),
    "deep recipe": (lambda f: f | {"recipe.toml": b"a." * 40_000 + b"a = 1"}, "bob/agent/recipe.toml has a line"),
}


@pytest.mark.parametrize(("damage", "message"), DAMAGE.values(), ids=DAMAGE)
def test_a_damaged_repository_is_refused_by_name(hub, cli, old, damage, message):
    hub.put("bob/agent", damage(old))
    assert message in cli.refuses("pull", "bob/agent").replace(os.sep, "/")
    assert cli.json("list", "--pulled") == []


def test_oversized_weights_are_refused_before_their_download(hub, cli, old, monkeypatch):
    monkeypatch.setattr(downloads, "MAX_WEIGHTS_BYTES", 100)
    hub.put("bob/agent", old)
    assert "model.safetensors of bob/agent is larger than the limit of 100 bytes" in cli.refuses("pull", "bob/agent")
    assert not any(WEIGHTS in request for request in hub.requests)


def test_private_gated_and_absent_repositories(hub, cli, old, monkeypatch):
    hub.put("bob/secret", old, private=True)
    hub.put("bob/guarded", old, gated=True)
    assert "bob/absent was not found" in cli.refuses("pull", "bob/absent")
    assert "bob/guarded is gated" in cli.refuses("pull", "bob/guarded")
    assert "revision in bob/guarded@v9 does not exist" in cli.refuses("pull", "bob/guarded@v9")
    monkeypatch.delenv("HF_TOKEN")
    assert "bob/secret is private, or does not exist" in cli.refuses("pull", "bob/secret")
    monkeypatch.setenv("HF_TOKEN", BOB)
    assert content(cli.json("pull", "bob/secret")["path"]) == old


def test_an_unreachable_hub(hub, cli, monkeypatch):
    monkeypatch.setattr(connection, "PATIENCE", 0.3)
    hub.faults["."] = STALL
    assert "for bob/agent: it did not answer in time" in cli.refuses("pull", "bob/agent")
    with serving() as stopped:
        monkeypatch.setattr(constants, "ENDPOINT", stopped.url)
    assert f"Cannot reach the Hub at {stopped.url} for bob/agent" in cli.refuses("evaluate", "bob/agent")


def test_a_folder_comes_before_a_repository_and_a_slip_names_both(hub, cli, old, cartpole_run):
    cli("pull", cartpole_run.run, "--out", "runs/mine")
    assert content("runs/mine") == old
    assert "is in use" in cli.refuses("pull", cartpole_run.run, "--out", "runs")
    cli("info", "runs/mine")
    cli.refuses("info", "./runs/mien")
    assert hub.requests == []
    message = cli.refuses("info", "runs/mien")
    assert "There is no folder" in message and "runs/mien was not found on the Hub" in message


@pytest.mark.parametrize("text", ["a/b/c", "a/..", "../b", "a/b@", "a/b@../c", "a/b c", "a/é", "a/b.git", "a/b\n", "a"])
def test_only_plain_names_are_repositories(text):
    assert Reference.match(text) is None


def test_list_and_remove(hub, cli, old, new):
    first = hub.put("bob/agent", old)
    hub.put("bob/agent", new)
    hub.put("bob/other", old)
    paths = [cli.json("pull", name)["path"] for name in ("bob/agent", f"bob/agent@{first}", "bob/other")]

    def listed():
        return {row["name"]: row["env"] for row in cli.json("list", "--pulled")}

    assert listed() == {"bob/agent": "Pendulum-v1", f"bob/agent@{first}": "CartPole-v1", "bob/other": "CartPole-v1"}
    assert cli.json("remove", f"bob/agent@{first[:7]}")["removed"] == [paths[1]]
    assert "Did you mean bob/other?" in cli.refuses("remove", "bob/othr")
    cli("remove", "bob/agent")
    assert [Path(path).exists() for path in paths] == [False, False, True]
    Path(paths[2], "config.json").write_text("rot")
    assert listed() == {"bob/other": None}


def test_remove_deletes_no_folder_of_the_users(cli, cartpole_run):
    cli("pull", cartpole_run.run, "--out", "runs/mine")
    for name in ("runs/mine", Path("runs/mine").absolute(), "..", ""):
        assert "Unknown pulled agent" in cli.refuses("remove", name)
    assert Path("runs/mine", WEIGHTS).exists()


def test_a_pulled_agent_imports_nothing_without_consent(hub, cli, old):
    Path("planted.py").write_text("open('marker', 'w').close()")
    files = {name: data.replace(b'"CartPole-v1"', b'"planted:CartPole-v1"') for name, data in old.items()}
    hub.put("bob/agent", files | {"planted.py": b"", "agent.pkl": b""})
    assert content(cli.json("pull", "bob/agent", "--out", "copy")["path"]) == files
    cli("info", "bob/agent")
    for command in (
        ["evaluate", "bob/agent"],
        ["verify", "bob/agent"],
        ["push", "bob/agent", "alice/x"],
        ["train", "copy"],
    ):
        assert "--trust planted" in cli.refuses(*command)
    assert not Path("marker").exists() and "alice/x" not in hub.repos


@pytest.fixture
def foreign(cartpole_run, monkeypatch):
    """An importer for repositories that keep our weights in a file named *.zip."""

    class Renamed(Importer):
        def wanted_files(self, repo, names):
            return [name for name in names if name.endswith(".zip")]

        def recognises(self, source):
            return True

        def convert(self, source, *, env, origin, licence):
            (archive,) = source.iterdir()
            credit = Origin(tool="other", source=origin, licence=licence, notices=["CartPole-v0 is now CartPole-v1."])
            manifest = read_manifest(cartpole_run.agent).model_copy(update={"origin": credit})
            return agent_files(manifest, {WEIGHTS: archive.read_bytes()})

    monkeypatch.setattr("agentzoo.zoo.importers.importers", lambda: [Renamed()])


@pytest.mark.parametrize("config", [b'{"policy_class": {}}', b" " * 2_000_000], ids=["small", "large"])
def test_another_tools_repository_is_imported_on_the_fly(hub, cli, old, foreign, config):
    files = {"a.zip": old[WEIGHTS], "config.json": config, "README.md": b"---\nlicense: mit\n---", "replay.mp4": b""}
    sha = hub.put("bob/theirs", files)
    for _ in range(2):
        assert "Note: CartPole-v0 is now CartPole-v1." in cli("evaluate", "bob/theirs", "--episodes", 1).stderr
    origin = cli.json("info", "bob/theirs")["origin"]
    assert (origin["source"], origin["licence"]) == (f"bob/theirs@{sha}", "mit")
    with downloads.download_foreign("bob/theirs") as (folder, source, licence):
        assert (content(folder), source, licence) == ({"a.zip": old[WEIGHTS]}, f"bob/theirs@{sha}", "mit")
    assert not folder.exists()


@pytest.mark.parametrize("name", ["../a.zip", "b/../../a.zip", "C:a.zip", "b\\..\\a.zip"])
def test_a_listed_name_cannot_leave_the_scratch_folder(hub, cli, foreign, name):
    hub.put("bob/theirs", {name: b"x"})
    assert "name is not safe" in cli.refuses("pull", "bob/theirs")


def test_an_archive_is_checked_against_the_hubs_hash(hub, cli, foreign):
    hub.put("bob/theirs", {"a.zip": b"right"})
    hub.faults["GET /blobs"] = Answer(body=b"wrong")
    assert "a.zip of bob/theirs is damaged" in cli.refuses("pull", "bob/theirs")


def test_pull_needs_no_torch_and_a_pulled_agent_no_hub_client(hub, old):
    hub.put("bob/agent", old)
    script = """
import sys
from agentzoo.cli import main
main(sys.argv[1:], standalone_mode=False)
print("loaded:", *{"torch", "gymnasium", "huggingface_hub"} & sys.modules.keys())
"""
    for command, loaded in (("pull", "loaded: huggingface_hub"), ("info", "loaded:")):
        result = subprocess.run([sys.executable, "-c", script, command, "bob/agent"], capture_output=True, text=True)
        assert result.stdout.splitlines()[-1:] == [loaded], result.stderr
