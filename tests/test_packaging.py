"""The package works away from its checkout."""

import os
import shutil
import site
import subprocess
import sys
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[1]


def run(*command, **options):
    result = subprocess.run(command, capture_output=True, text=True, **options)
    assert result.returncode == 0, result.stdout + result.stderr
    return result.stdout


@pytest.mark.skipif(not (shutil.which("git") and (ROOT / ".git").exists()), reason="needs a git checkout")
@pytest.mark.parametrize("source", ["wheel", "git"])
def test_pull_and_enjoy_work_once_installed(tmp_path, source):
    pip = sys.executable, "-m", "pip", "--disable-pip-version-check"
    offline = "--no-deps", "--no-build-isolation", "--no-index"
    package = f"git+{ROOT.as_uri()}"
    if source == "wheel":
        run("git", "clone", ROOT, "clone")
        run(sys.executable, "-m", "build", "--no-isolation", "--outdir", "dist", "clone")  # by way of the sdist
        shutil.rmtree("clone")
        (package,) = Path("dist").glob("*.whl")
    run(*pip, "install", *offline, "--target", "installed", package)
    # -S skips the .pth files, one of which leads to the checkout. The dependencies come in by path instead.
    paths = os.pathsep.join([str(tmp_path / "installed"), *site.getsitepackages()])
    environment = os.environ | {"PYTHONPATH": paths, "PATH": "", "HF_HUB_OFFLINE": "1"}
    agentzoo = sys.executable, "-S", "-m", "agentzoo"
    assert "installed" in run(*agentzoo, "info", "ddqn-breakout", env=environment)
    run(*agentzoo, "pull", "ddqn-breakout", env=environment)
    run(*agentzoo, "enjoy", "ddqn-breakout", "--video", "out.mp4", env=environment)
    assert Path("out.mp4").stat().st_size > 10_000
