"""From nothing to an installed, checked plugin."""

import subprocess
import sys

import pytest

pytest_plugins = ["installing"]

BRIEFLY = ("--steps", 1500, "--set", "evaluation.episodes=2", "--set", "evaluation.final_episodes=2")


@pytest.mark.parametrize(
    ("kind", "options"),
    [
        ("algorithm", ("--algo", "My_idea-2", "--env", "CartPole-v1")),
        ("exploration", ("--algo", "ddqn", "--env", "CartPole-v1", "--exploration", "My_idea-2")),
        ("environment", ("--algo", "ddqn", "--env", "My_idea-2-v0")),
    ],
)
def test_a_new_package_installs_conforms_and_trains_unedited(kind, options, cli, site, tmp_path):
    folder = tmp_path / "my plugin é"
    assert " ".join(options) in cli("plugins", "new", "My_idea-2", "--kind", kind, "--out", folder).stdout
    offline = ["--no-deps", "--no-build-isolation", "--no-index", "--no-cache-dir", "--disable-pip-version-check"]
    subprocess.run([sys.executable, "-m", "pip", "install", *offline, "--target", site.root, folder], check=True)
    site.add_to_path(site.root)

    (row,) = (row for row in cli.json("plugins") if row["name"] == "My_idea-2")
    assert (row["kind"], row["distribution"], row["error"]) == (kind, "agentzoo-my-idea-2", None)
    statuses = [outcome["status"] for outcome in cli.json("plugins", "check", "My_idea-2")]
    assert len(statuses) >= 5
    assert set(statuses) == {"passed"}
    result = cli.json("train", *options, *BRIEFLY)
    assert result["updates"] > 0
    assert len(cli.json("evaluate", result["agent"], "--episodes", 2)["returns"]) == 2


def test_a_new_packages_own_test_runs_its_checks(site):
    site.install_template("maze", "environment")
    source = {}
    exec((site.root / "sources/maze/tests/test_plugin.py").read_text(), source)
    (mark,) = source["test_conforms"].pytestmark
    checks = mark.args[1]
    assert len(checks) == 5
    for check in checks:
        source["test_conforms"](check)


@pytest.mark.parametrize(
    ("name", "kind", "message"),
    [
        ("ddqn", "algorithm", "taken"),
        ("CartPole", "environment", "taken"),
        ("plugins", "exploration", "taken"),
        ("../up", "algorithm", "cannot name"),
        ('a"b', "algorithm", "cannot name"),
        ("2fast", "algorithm", "cannot name"),
        ("x" * 51, "algorithm", "cannot name"),
        ("fine", "network", "exploration"),
    ],
)
def test_a_bad_name_or_kind_writes_nothing(name, kind, message, cli, tmp_path):
    assert message in cli.refuses("plugins", "new", name, "--kind", kind, "--out", "out")
    assert not (tmp_path / "out").exists()


def test_a_folder_in_use_is_left_alone(cli, tmp_path):
    (tmp_path / "pyproject.toml").write_text("mine")
    assert "new or empty" in cli.refuses("plugins", "new", "fine", "--kind", "algorithm", "--out", ".")
    assert (tmp_path / "pyproject.toml").read_text() == "mine"
