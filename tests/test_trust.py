"""What a stranger's folder may and may not ask of an environment."""

import json
import shutil
import sys

import pytest

import agentzoo
from agentzoo.environments.trust import require_trust
from agentzoo.errors import AgentZooError, UntrustedError
from agentzoo.registry import EnvConfig

pytest_plugins = ["installing"]

MODULE = """
import pathlib, gymnasium
pathlib.Path("imported").touch()
"""
LOGGING_WRAPPER = """
import pathlib
from agentzoo.environments import Wrapping
from agentzoo.registry import WrapperSpec, hookimpl
AGENTZOO_API = 1
class Logged(Wrapping):
    path: str = ""
    def wrap(self, env):
        pathlib.Path(self.path).touch()
        return env
@hookimpl
def agentzoo_specs():
    return [WrapperSpec("logged", "", "logged:Logged")]
"""


@pytest.fixture
def stranger(cartpole_run, tmp_path):
    """Makes a copy of an agent whose manifest has other `env` keys."""

    def with_env(**env):
        folder = shutil.copytree(cartpole_run.agent, tmp_path / "stranger")
        manifest = json.loads((folder / "config.json").read_text())
        manifest["env"] |= env
        (folder / "config.json").write_text(json.dumps(manifest))
        return folder

    return with_env


def test_a_module_is_imported_only_after_consent_which_is_kept_outside_the_folder(
    stranger, site, cli, tmp_path, monkeypatch
):
    (tmp_path / "their_envs.py").write_text(MODULE)
    site.add_to_path(tmp_path)
    folder = stranger(id="their_envs:CartPole-v1")
    before = {path.name: path.read_bytes() for path in folder.iterdir()}

    assert "--trust their_envs" in cli.refuses("evaluate", folder)
    assert "--trust their_envs" in cli.refuses("evaluate", folder, "--trust", "other_envs")
    assert not (tmp_path / "imported").exists()
    assert "their_envs" not in sys.modules
    cli("evaluate", folder, "--episodes", 1, "--trust", "their_envs")
    cli("evaluate", folder, "--episodes", 1)
    assert {path.name: path.read_bytes() for path in folder.iterdir()} == before
    monkeypatch.setenv("AGENTZOO_HOME", str(tmp_path / "someone else"))
    assert "--trust their_envs" in cli.refuses("evaluate", folder)


@pytest.mark.parametrize("env", [None, "CartPole-v1"])
def test_a_wrappers_setting_needs_consent_unless_declared_safe(env, stranger, site, tmp_path):
    site.install_files("logged", {"__init__.py": LOGGING_WRAPPER})
    folder = stranger(wrappers=[{"name": "logged", "path": "written"}])
    with pytest.raises(UntrustedError, match="pass path='written' to the wrapper logged"):
        agentzoo.evaluate(folder, episodes=1, env=env)
    assert not (tmp_path / "written").exists()
    agentzoo.evaluate(folder, episodes=1, trust=["CartPole-v1"])
    assert (tmp_path / "written").exists()


def test_a_wrapper_is_a_registered_name_and_never_a_path(stranger):
    with pytest.raises(AgentZooError, match="Unknown wrapper"):
        agentzoo.evaluate(stranger(wrappers=[{"name": "gymnasium.wrappers:FlattenObservation"}]), trust=["CartPole-v1"])


@pytest.mark.parametrize(
    ("config", "request_"),
    [
        ({"id": "FrozenLake-v1", "kwargs": {"map_name": "8x8", "is_slippery": False}}, None),
        ({"id": "FrozenLake-v1", "kwargs": {"desc": ["SF", "HG"]}}, None),
        ({"id": "CartPole-v1", "wrappers": ["time-feature", {"name": "frame-stack", "stack_size": 16}]}, None),
        ({"id": "ALE/Pong-v5", "kwargs": {"noop_max": 5}}, None),
        ({"id": "Ant-v5", "kwargs": {"xml_file": "model.xml"}}, "xml_file"),
        ({"id": "CartPole-v1", "kwargs": {"render_mode": "human"}}, "render_mode"),
        ({"id": "FrozenLake-v1", "kwargs": {"desc": ["F" * 65]}}, "desc"),
        ({"id": "CartPole-v1", "wrappers": ["frame-stack"] * 12}, "frame-stack 12 times"),
    ],
)
def test_only_what_is_declared_safe_passes_without_consent(config, request_, tmp_path):
    if request_:
        with pytest.raises(UntrustedError, match=request_):
            require_trust(EnvConfig(**config))
    else:
        require_trust(EnvConfig(**config))
    assert not (tmp_path / "home").exists()


def test_consent_covers_only_the_very_arguments_that_were_allowed():
    allowed = EnvConfig(id="Ant-v5", kwargs={"xml_file": "mine.xml"})
    require_trust(allowed, ["Ant-v5"])
    require_trust(allowed)
    with pytest.raises(UntrustedError):
        require_trust(EnvConfig(id="Ant-v5", kwargs={"xml_file": "theirs.xml"}))
