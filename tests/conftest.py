import json
import os
import random
import tempfile

# Read as huggingface_hub is imported. Nothing listens on the endpoint, so no test can reach the real Hub.
_HF_HOME = tempfile.TemporaryDirectory()
os.environ.update(
    HF_HOME=_HF_HOME.name, HF_ENDPOINT="http://127.0.0.1:9", HF_HUB_DISABLE_TELEMETRY="1", HF_HUB_DISABLE_XET="1"
)
for name in ("HF_TOKEN", "HF_HUB_OFFLINE", "HF_HUB_CACHE", "AGENTZOO_DEBUG", "DISPLAY", "WAYLAND_DISPLAY"):
    os.environ.pop(name, None)

import pytest  # noqa: E402
from click.testing import CliRunner  # noqa: E402
from hypothesis import HealthCheck, settings  # noqa: E402

import agentzoo  # noqa: E402
from agentzoo.cli import main  # noqa: E402

settings.register_profile(
    "seeded", derandomize=True, database=None, deadline=None, max_examples=60, suppress_health_check=list(HealthCheck)
)
settings.load_profile("seeded")

# Settings for a run that only has to exist, not to learn.
BRIEF = {"evaluation.episodes": 2, "evaluation.final_episodes": 5}


def pytest_unconfigure():
    _HF_HOME.cleanup()


@pytest.fixture(autouse=True)
def isolated(tmp_path, monkeypatch):
    """Each test has an empty local store and working directory, and draws the same seeds every time."""
    monkeypatch.setattr("secrets.randbelow", random.Random(0).randrange)
    monkeypatch.setenv("AGENTZOO_HOME", str(tmp_path / "home"))
    monkeypatch.chdir(tmp_path)


class Cli:
    """The command line, in this process."""

    def run(self, *arguments):
        return CliRunner().invoke(main, [str(argument) for argument in arguments], catch_exceptions=False)

    def __call__(self, *arguments):
        result = self.run(*arguments)
        assert result.exit_code == 0, result.output
        return result

    def json(self, *arguments):
        return json.loads(self(*arguments, "--json").stdout)

    def refuses(self, *arguments):
        """The message of a command that must fail without a traceback."""
        result = self.run(*arguments)
        assert result.exit_code != 0, result.output
        return result.stderr


@pytest.fixture
def cli():
    return Cli()


@pytest.fixture(scope="session")
def cartpole_run(tmp_path_factory):
    """A brief finished run, shared between tests: copy it before changing it."""
    out = tmp_path_factory.mktemp("cartpole") / "run"
    return agentzoo.train(algo="ddqn", env="CartPole-v1", steps=2000, seed=0, settings=BRIEF, device="cpu", out=out)


@pytest.fixture(scope="session")
def pendulum_run(tmp_path_factory):
    """As `cartpole_run`, with continuous actions, a critic and observation normalisation."""
    out, settings = tmp_path_factory.mktemp("pendulum") / "run", BRIEF | {"network.normalise": True}
    return agentzoo.train(algo="ddpg", env="Pendulum-v1", steps=1500, seed=0, settings=settings, device="cpu", out=out)
