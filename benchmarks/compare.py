"""Time agentzoo beside Stable-Baselines3 and SBX, in alternation on the same cores, and print Markdown tables.

Run it on an idle machine. `docs/performance.md` gives the method.
"""

import contextlib
import json
import math
import os
import queue
import statistics
import subprocess
import sys
import tempfile
import threading
import time
import tomllib
from concurrent.futures import ThreadPoolExecutor
from importlib.metadata import version
from pathlib import Path

import click

HERE = Path(__file__).parent.absolute()
AGENTZOO = [sys.executable, "-m", "agentzoo"]
PEERS = {"stable_baselines3": "Stable-Baselines3", "sbx": "SBX"}
PEER_PACKAGES = ["stable-baselines3==2.9.2", "sbx-rl==0.28.0", "gymnasium[box2d]", "ale-py", "opencv-python-headless"]
# Our algorithm, the score to reach, and the peers' recipe.
TASKS = {
    "CartPole-v1": ("ddqn", 475, "recipes/dqn-cartpole.toml"),
    "Acrobot-v1": ("ddqn", -100, "peer-recipes/dqn-acrobot.toml"),
    "LunarLander-v3": ("ddqn", 150, "peer-recipes/dqn-lunarlander.toml"),
    "Pendulum-v1": ("ddpg", -200, "recipes/ddpg-pendulum.toml"),
}
CORES = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count()


def start(command, threads=None):
    environment = os.environ | ({"OMP_NUM_THREADS": str(threads)} if threads else {})
    return subprocess.Popen(command, env=environment, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True)


def finish(process, limit=None):
    """Its output, or None if it was stopped at `limit` seconds."""
    try:
        output, _ = process.communicate(timeout=limit)
    except subprocess.TimeoutExpired:
        process.kill()
        process.communicate()
        return None
    if process.returncode:
        raise click.ClickException(f"{process.args} failed:\n{output}")
    return output


def seconds(command, threads=None, limit=None):
    """The whole process's wall time, or infinity if it passed `limit`."""
    began = time.perf_counter()
    return math.inf if finish(start(command, threads), limit) is None else time.perf_counter() - began


def answer(command, threads=None):
    return json.loads(finish(start(command, threads)).splitlines()[-1])


def seconds_to_score(command, score, threads=None, limit=math.inf):
    """From process start until an evaluation reaches `score`, without the time that evaluations took."""
    origin, process, lines = time.perf_counter(), start(command, threads), queue.Queue()

    def read():
        for line in process.stdout:
            lines.put((time.perf_counter(), line))
        lines.put((None, None))

    threading.Thread(target=read, daemon=True).start()
    try:
        while True:
            # The margin lets an evaluation that began before the limit finish.
            arrived, line = lines.get(timeout=min(max(origin + limit + 3 - time.perf_counter(), 0), 1e6))
            if line is None:
                if process.wait():
                    raise click.ClickException(f"{command} failed.")
                return math.inf
            if line.startswith("{"):
                origin += (row := json.loads(line))["took"]
                if row["mean"] >= score or arrived - origin > limit:
                    return arrived - origin if arrived - origin <= limit else math.inf
    except queue.Empty:
        return math.inf
    finally:
        process.kill()
        process.wait()


def ours(**job):
    return [sys.executable, str(HERE / "ours.py"), json.dumps(job)]


def spread(values, unit="", digits=1, limit=math.inf):
    """The median, then the range. Infinite values are runs that were stopped at `limit`, or never got there."""

    def show(value):
        if math.isfinite(value):
            return f"{value:,.{digits}f}"
        return f"over {limit:,.{digits}f}" if math.isfinite(limit) else "never"

    low, high, middle = show(min(values)), show(max(values)), show(statistics.median(values))
    if middle.startswith("over"):  # of an even count, one of the middle two may be below the limit
        middle = f"over {statistics.median(min(value, limit) for value in values):,.{digits}f}"
    return f"{middle}{unit}" + (f" ({low} to {high})" if low != high else "")


def row(*cells):
    click.echo("| " + " | ".join(cells) + " |")


def heading(*cells):
    click.echo()
    row(*cells)
    click.echo("|---" * len(cells) + "|")


class Peers:
    def __init__(self, folder):
        self.folder = folder.absolute()
        self.python = self.folder / ("Scripts/python.exe" if os.name == "nt" else "bin/python")

    def install(self):
        if not (marker := self.folder / "installed").exists():
            subprocess.run([sys.executable, "-m", "venv", self.folder], check=True)
            for packages in ([f"torch=={version('torch').split('+')[0]}"], PEER_PACKAGES):
                subprocess.run([self.python, "-m", "pip", "install", "--quiet", *packages], check=True)
            marker.touch()

    def command(self, library, **job):
        self.install()
        return [str(self.python), str(HERE / "peer.py"), library, json.dumps(job)]

    def best_threads(self, library, recipe):
        """Stable-Baselines3's quickest thread count on a short stretch of `recipe`. JAX sizes its own pool."""
        if library == "sbx":
            return None
        counts = sorted({min(2**power, CORES) for power in range(5)})
        speeds = answer(self.command(library, kind="probe", recipe=str(recipe), threads=counts))
        return int(max(speeds, key=speeds.get))


@click.group(chain=True, invoke_without_command=True, help=__doc__)
@click.option("--peers", type=Path, default=HERE / ".peers", help="Their virtual environment, or benchmarks/.peers.")
@click.pass_context
def main(context, peers):
    context.obj = Peers(peers)
    scratch = context.with_resource(tempfile.TemporaryDirectory())
    context.with_resource(contextlib.chdir(scratch))
    os.environ["AGENTZOO_HOME"] = scratch
    click.echo(f"{CORES} cores, torch {version('torch')}")
    if not context.invoked_subcommand:
        for command in main.commands.values():
            context.invoke(command)


rounds_option = click.option("--rounds", default=3, show_default=True)
limit_option = click.option("--limit", default=5.0, show_default=True, help="Stop a peer at this many times our time.")


@main.command()
@rounds_option
@limit_option
@click.option("--only", multiple=True, type=click.Choice(sorted(path.stem for path in HERE.glob("recipes/*.toml"))))
@click.pass_obj
def same_work(peers, rounds, limit, only):
    """Whole processes on equal networks, batches and updates."""
    heading("Same work", "agentzoo", *(f"{name}{column}" for name in PEERS.values() for column in ("", " / agentzoo")))
    for recipe in sorted((HERE / "recipes").glob("*.toml")):
        if only and recipe.stem not in only:
            continue
        libraries = [library for library in PEERS if (library, recipe.stem[:3]) != ("sbx", "a2c")]  # it has none
        threads = {library: peers.best_threads(library, recipe) for library in libraries}
        own, theirs = [], {library: [] for library in libraries}
        for _ in range(rounds):
            own.append(seconds([*AGENTZOO, "train", str(recipe), "--device", "cpu"]))
            for library in libraries:
                command = peers.command(library, kind="train", recipe=str(recipe))
                theirs[library].append(seconds(command, threads[library], limit * own[-1]))
        cells = []
        for library, times in theirs.items():
            used = f", {threads[library]} thread{'s' * (threads[library] > 1)}" if threads[library] else ""
            ratios = [peer / mine for peer, mine in zip(times, own, strict=True)]
            cells += [spread(times, " s", limit=limit * min(own)) + used, spread(ratios, "x", 2, limit)]
        row(recipe.stem, spread(own, " s"), *cells, *["none"] * (4 - len(cells)))


@main.command()
@click.option("--seeds", default=5, show_default=True)
@limit_option
@click.option("--only", multiple=True, help="An environment id.")
@click.pass_obj
def time_to_score(peers, seeds, limit, only):
    """Our defaults against the RL Baselines3 Zoo's settings."""
    heading("Time to score", "agentzoo", *PEERS.values(), "Faster peer / agentzoo")
    for env, (algo, score, recipe) in TASKS.items():
        if only and env not in only:
            continue
        every = round(tomllib.loads((HERE / recipe).read_text())["steps"] / 20, -2)
        job = {"kind": "train", "every": int(every)}
        own = [seconds_to_score(ours(**job, algo=algo, env=env, seed=seed), score) for seed in range(seeds)]
        cap, theirs = limit * statistics.median(own), {library: [] for library in PEERS}
        threads = {library: peers.best_threads(library, HERE / recipe) for library in PEERS}
        for seed in range(seeds):
            for library, times in theirs.items():
                if times.count(math.inf) <= seeds // 2:  # beyond that, no further seed can move the median
                    command = peers.command(library, **job, recipe=str(HERE / recipe), seed=seed)
                    times.append(seconds_to_score(command, score, threads[library], cap))
        ratio = min(map(statistics.median, theirs.values())) / statistics.median(own)
        cells = (spread(times, " s", limit=cap) + f", {len(times)} seeds" for times in theirs.values())
        row(f"{env} {score}", spread(own, " s"), *cells, spread([ratio], "x", 2, limit))


@main.command()
@rounds_option
@click.pass_obj
def evaluation(peers, rounds):
    """Steps a second over 100 Breakout games."""
    manifest = answer([*AGENTZOO, "info", "ddqn-breakout", "--json"])
    job = {"kind": "evaluate", "env": manifest["env"]["id"], "network": manifest["policy"]["network"], "episodes": 10}
    own, peer, bare = [], [], []
    for _ in range(rounds):
        own.append(answer(ours(kind="evaluate", agent="ddqn-breakout", episodes=100))["speed"])
        peer.append(max(answer(peers.command("stable_baselines3", **job), count)["speed"] for count in {1, CORES}))
        bare.append(answer(ours(kind="emulate", steps=16_000))["speed"])
    heading("Evaluating Breakout", "Steps a second", "agentzoo / this")
    for name, speeds in (("agentzoo", own), ("Stable-Baselines3", peer), ("The bare emulator", bare)):
        row(name, spread(speeds, digits=0), spread([a / b for a, b in zip(own, speeds, strict=True)], "x", 2))


@main.command()
@click.option("--rounds", default=7, show_default=True)
def start_up(rounds):
    """The commands that read files only, as a share of importing torch."""
    commands = ["--help", "list", "pull ddqn-breakout", "info ddqn-breakout"]
    times = {command: [] for command in ["torch", *commands]}
    for _ in range(rounds):
        times["torch"].append(seconds([sys.executable, "-c", "import torch"]))
        for command in commands:
            times[command].append(seconds([*AGENTZOO, *command.split()]))
    heading("Start-up", "Time", f"Share of `import torch`, {spread(times['torch'], ' s', 2)}")
    for command in commands:
        shares = [own / torch for own, torch in zip(times[command], times["torch"], strict=True)]
        row(f"`{command}`", spread(times[command], " s", 2), spread(shares, digits=2))


@main.command()
@rounds_option
def replay(rounds):
    """Memory and speed with a full Breakout replay."""
    results = {100_000: [], 1_000_000: []}
    for _ in range(rounds):
        for size, runs in results.items():
            runs.append(answer(ours(kind="fill", agent="ddqn-breakout", size=size, steps=4_000)))
    heading("Full replay", "Memory", "Steps a second", "Against 100,000")
    for size, runs in results.items():
        ratios = [run["speed"] / small["speed"] for run, small in zip(runs, results[100_000], strict=True)]
        memory = spread([run["bytes"] / 1e9 for run in runs], " GB", 2)
        row(f"{size:,}", memory, spread([run["speed"] for run in runs], digits=0), spread(ratios, "x", 2))


@main.command()
@rounds_option
def together(rounds):
    """Two default runs at once, against one alone."""
    # Breakout is cut down to the stretch where it learns.
    brief = "--steps 4000 --set algo.learning_starts=100 --set evaluation.every=0 --set evaluation.final_episodes=0"
    heading("Two runs at once", "Alone", "The slower of two", "Ratio")
    for env, options in (("CartPole-v1", ""), ("BreakoutNoFrameskip-v4", brief)):
        command = [*AGENTZOO, "train", "--algo", "ddqn", "--env", env, "--seed", "0", *options.split()]
        alone, paired = [], []
        for _ in range(rounds):
            alone.append(seconds(command))
            began = time.perf_counter()
            for process in [start(command), start(command)]:
                finish(process)
            paired.append(time.perf_counter() - began)
        ratios = [two / one for two, one in zip(paired, alone, strict=True)]
        row(env, spread(alone, " s"), spread(paired, " s"), spread(ratios, "x", 2))


@main.command()
def devices():
    """CUDA against the CPU, once each, on the three workloads. Does nothing without a GPU."""
    import torch

    if torch.cuda.is_available():
        heading("Same work", "CPU", "CUDA")
        names = ("dqn-cartpole", "ddpg-pendulum", "dqn-breakout")

        def timed(name, device):
            command = [*AGENTZOO, "train", str(HERE / "recipes" / f"{name}.toml"), "--device", device]
            return spread([seconds(command, limit=50)], " s", limit=50)

        # To spare the GPU's time, the CPU's runs go on at once, if there are cores for them all.
        with ThreadPoolExecutor(len(names) if CORES >= 12 else 1) as pool:
            on_cpu = pool.map(timed, names, ["cpu"] * len(names))
            on_cpu = on_cpu if CORES >= 12 else list(on_cpu)
            on_gpu = [timed(name, "cuda") for name in names]
        for cells in zip(names, on_cpu, on_gpu, strict=True):
            row(*cells)


if __name__ == "__main__":
    main()
