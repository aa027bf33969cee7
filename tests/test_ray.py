"""Real Ray, always inside namespaces."""

import json
import os
import signal
import sys
import time
from pathlib import Path

import psutil
from namespaces import machine, machines, ray_cluster  # noqa: F401

from agentzoo.training.checkpoints import read_checkpoint

TESTS = str(Path(__file__).parent)
AGENTZOO = (sys.executable, "-P", "-m", "agentzoo")

HOST = """
import sys
from agentzoo.training.distributed.cluster import connected

with connected("local", cpus=1) as ray:
    print(ray.get(ray.remote(lambda: ":".join(sys.path)).remote()), flush=True)
    print(ray.get_runtime_context().gcs_address, flush=True)
    sys.stdin.read()
"""
KNOCK = """
import socket, sys

for port in sys.argv[2:]:
    with socket.socket() as knock:
        print(knock.connect_ex((sys.argv[1], int(port))) == 0)
"""
JOIN = """
import sys
from agentzoo.errors import AgentZooError
from agentzoo.training.distributed.cluster import connected

try:
    with connected(sys.argv[1]):
        print("joined")
except AgentZooError as error:
    print(error)
"""


def rows(kind, run="run"):
    path = Path(run, "metrics.jsonl")
    lines = path.read_text().splitlines(keepends=True) if path.exists() else []
    return [json.loads(line) for line in lines if line.startswith(f'{{"kind": "{kind}"') and line.endswith("\n")]


def playing():
    """The count of actors at each row of the log, as digits."""
    return "".join(str(row["actors"]) for row in rows("train"))


def wait_for(condition, process):
    deadline = time.monotonic() + 600
    while not condition():
        assert process.poll() is None, process.communicate()[1]
        assert time.monotonic() < deadline
        time.sleep(0.3)


def actors_on(host):
    return [process for process in map(psutil.Process, host.pids()) if process.name().startswith("ray::Actor")]


def test_a_private_ray_takes_no_work_from_others_and_calls_nobody(tmp_path):
    with machines(2) as (host, stranger):
        driver = host.start(sys.executable, "-P", "-c", HOST, stdin=-1)
        paths, address = driver.stdout.readline(), driver.stdout.readline().strip()
        assert address.startswith("127.0.0.1:"), driver.communicate()[1]
        assert str(tmp_path) not in paths  # a stranger's folder could hold a torch.py

        ports = [line.split()[3].rpartition(":")[2] for line in host.run("ss", "-Hltn").splitlines()]
        assert set(host.python(KNOCK, "127.0.0.1", *ports).split()) == {"True"}
        assert set(stranger.python(KNOCK, host.ip, *ports).split()) == {"False"}
        assert "No Ray cluster answers" in stranger.python(JOIN, f"{host.ip}:{address.partition(':')[2]}")
        host.variables |= {"RAY_AUTH_MODE": "token", "RAY_AUTH_TOKEN": "another user's"}
        assert "Cannot join" in host.python(JOIN, address)

        driver.communicate()
        assert driver.returncode == 0
        assert host.attempts_to_leave() == 0
        assert not list(Path(host.variables["RAY_TMPDIR"]).iterdir())

        # The wire and the count both work: the stranger is within reach until the host's end goes down.
        stranger.start(sys.executable, "-c", "import socket; socket.create_server(('', 7000)).accept()")
        wait_for(lambda: host.python(KNOCK, stranger.ip, 7000) == "True\n", stranger.start("sleep", 600))
        host.run("ip", "link", "set", "wire", "down")
        host.python(KNOCK, stranger.ip, 7000)
        assert host.attempts_to_leave() == 1


def test_a_ray_that_listens_beyond_loopback_is_stopped():
    with machines(2) as (host, _):
        misled = f"import ray; ray._private.services.resolve_ip_for_localhost = lambda _: {host.ip!r}"
        assert "where other machines could reach it, so it was stopped" in host.python(misled + JOIN, "local")
        assert "raylet" not in host.run("ss", "-Hltnp")


def test_two_nodes_solve_cartpole_although_an_actor_is_killed():
    with ray_cluster() as cluster:
        options = ["--algo", "ddqn", "--env", "CartPole-v1", "--seed", 0, "--out", "run", "--json"]
        # Spells come in no fixed order, so no seed repeats this run. These are the steadiest settings.
        options += ["--set", "actors.ladder=false", "--set", "algo.buffer_size=100000"]
        training = cluster.head.start(*AGENTZOO, "train", *options, "--actors", 2, "--address", cluster.address)
        wait_for(lambda: "2" in playing(), training)
        (victim,), (survivor,) = actors_on(cluster.other), actors_on(cluster.head)
        victim.kill()
        wait_for(lambda: "211" in playing(), training)  # the learner goes on while the actor is away
        assert survivor.is_running()
        survivor.suspend()  # or the run could end before the new actor has started
        wait_for(lambda: playing().endswith("2"), training)
        survivor.resume()
        output, errors = training.communicate(timeout=900)
        assert training.returncode == 0, errors
        assert cluster.head.attempts_to_leave() == cluster.other.attempts_to_leave() == 0
    result = json.loads(output)
    assert result["mean"] >= 475
    assert (result["steps"], result["updates"]) == (100_000, 12_375)
    assert errors.count("was lost") == 1
    assert playing().endswith("2")
    assert not [path for path in Path("run").rglob("*") if path.is_file() and b"10.77.0." in path.read_bytes()]


def test_a_run_is_saved_on_sigterm_and_goes_on_with_its_bandits(machine):  # noqa: F811
    options = ["--algo", "r2d2", "--env", "CartPole-v1", "--exploration", "XU-intra(10,blind,p*,X)", "--steps", 400_000]
    options += ["--set", "evaluation.every=0", "--set", "evaluation.final_episodes=2", "--out", "run"]
    training = machine.start(*AGENTZOO, "train", *options, "--actors", 2)
    wait_for(lambda: len({row["actor"] for row in rows("modes")}) == 2, training)
    for pid in set(machine.pids()) - {training.pid}:  # a scheduler signals every process, in any order
        os.kill(pid, signal.SIGTERM)
    time.sleep(0.3)
    training.terminate()
    errors = training.communicate(timeout=120)[1]
    assert training.returncode == 143, errors
    assert "Saved at step" in errors and "Traceback" not in errors
    before = read_checkpoint(Path("run/checkpoint.npz"))["trainer"]
    first, second = before["exploration"]["actors"]
    assert first["rates"] != second["rates"]

    total = before["step"] + 4000
    assert json.loads(machine.agentzoo("resume", "run", "--actors", 1, "--steps", total, "--json"))["steps"] == total
    (after,) = read_checkpoint(Path("run/checkpoint.npz"))["trainer"]["exploration"]["actors"]
    assert after["rng"]["state"]["inc"] == first["rng"]["state"]["inc"]  # the same stream, further on
    assert after["rng"] != first["rng"]
    steps = [row["step"] for row in rows("train")]
    assert steps == sorted(set(steps))
    # Every episode starts in X, since at the bandit's lowest rates a row's few episodes may never enter it.
    shares = [row["pX"] for row in rows("train") if row["step"] > before["step"] + 1000]
    assert 0 < min(shares) < 1
    assert machine.attempts_to_leave() == 0
    assert not psutil.wait_procs(map(psutil.Process, machine.pids()), timeout=30)[1]


def test_an_error_in_an_actors_environment_stops_the_run_by_name(machine):  # noqa: F811
    options = [
        "--algo",
        "dqn",
        "--env",
        "my_envs:Grid-v0",
        "--set",
        "env.kwargs.fault=raise",
        "--out",
        Path.cwd() / "run",
    ]
    training = machine.start(*AGENTZOO, "train", *options, "--actors", 1, cwd=TESTS)
    errors = training.communicate(timeout=600)[1]
    assert "in actor 0, the environment raised ValueError: the simulator is unplugged" in errors
    assert "Traceback" not in errors
