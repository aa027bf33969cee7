"""How many steps an actor plays, and a learner takes in, for each second of CPU time; so how many actors one serves.

Ray runs as two nodes in network namespaces of their own, which needs root: the learner on one, an actor on the other.
`--without-ray` times the same actor and learner by turns in this process, and the learner by the clock, for a GPU.
"""

import itertools
import json
import statistics
import sys
import tempfile
import time
from contextlib import closing, contextmanager
from pathlib import Path

import click
import torch

import agentzoo
from agentzoo.registry import merge, read_recipe
from agentzoo.registry.recipes import nest
from agentzoo.training.distributed.actor import Actor, Brief, Spell, Weights
from agentzoo.training.distributed.learner import Learner
from agentzoo.training.hardware import choose_hardware, torch_set_up
from agentzoo.training.planning import find_recipe, make_plan
from agentzoo.training.team import sendable

BREAKOUT = {"env.id": "ALE/Breakout-v5", "algo.buffer_size": 50_000, "algo.learning_starts": 1_600}
# A recipe and settings. The first third of the steps is not timed.
WORKLOADS = {
    "ddqn-cartpole": (None, {"algo.name": "ddqn", "env.id": "CartPole-v1", "steps": 45_000}),
    "r2d2-cartpole": (None, {"algo.name": "r2d2", "env.id": "CartPole-v1", "steps": 24_000}),
    "sac-pendulum": (None, {"algo.name": "sac", "env.id": "Pendulum-v1", "steps": 15_000}),
    "ddqn-breakout": (None, BREAKOUT | {"algo.name": "ddqn", "steps": 12_000}),
    "r2d2-breakout": (None, BREAKOUT | {"algo.name": "r2d2", "steps": 9_600}),
    "r2d2-atari-paper": (
        "r2d2-atari-paper",
        {"algo.buffer_size": 100_000, "algo.learning_starts": 8_000, "steps": 48_000},
    ),
}
ONLY_TRAINING = {"seed": 0, "threads": 1, "actors.count": 1, "checkpoint.seconds": 0}
ONLY_TRAINING |= {"evaluation.every": 0, "evaluation.final_episodes": 0}


class Turns:
    """In place of a fleet: the actors play by turns in this process."""

    def __init__(self, plan, learner):
        brief = Brief(agentzoo.__version__, [], sendable(plan, "actors.count"), False)
        self.actors = [Actor(brief, index, index, None) for index in range(plan.recipe.actors.count)]
        self.weights, self.turns = Weights(learner.algorithm), itertools.cycle(enumerate(self.actors))
        self.seconds = []  # on the clock, of each spell

    def next_spell(self, step):
        (source, actor), weights = next(self.turns), self.weights.state_dict()
        began = time.perf_counter()
        packed = actor.play(weights, step, False)
        self.seconds.append(time.perf_counter() - began)
        return source, Spell.unpack(packed)

    def close(self):
        for actor in reversed(self.actors):
            actor.close()


@contextmanager
def without_ray(plan, device="cpu"):
    hardware = choose_hardware(device, plan)
    with closing(plan.environment.make_copies(plan.recipe.env.copies)) as copies, torch_set_up(hardware, 0):
        learner = Learner(plan, hardware, copies)
        with closing(Turns(plan, learner)) as learner.fleet:
            yield learner


def by_turns(recipe, settings, device):
    plan = make_plan(merge(read_recipe(find_recipe(recipe)) if recipe else {}, nest(settings)))
    with without_ray(plan, device) as learner:
        marks = []
        for goal in (plan.recipe.steps // 3, plan.recipe.steps):
            while learner.step < goal:
                learner.advance()
            if device != "cpu":
                torch.cuda.synchronize()
            marks.append((learner.step, time.perf_counter() - sum(learner.fleet.seconds)))
    spell_steps = plan.recipe.actors.spell * plan.recipe.env.copies
    return spell_steps / statistics.median(learner.fleet.seconds), _rate(*marks)


def on_ray(recipe, settings, device, address):
    rows = []

    def note(row):
        if row["kind"] == "train" and row["step"] >= settings["steps"] // 3:
            rows.append(row | {"cpu": time.process_time()})

    with tempfile.TemporaryDirectory() as out:
        options = {"device": device, "address": address, "out": out, "callbacks": [note]}
        agentzoo.train(recipe, settings=settings, **options)
    actor = statistics.median(row["actor_steps_per_cpu_second"] for row in rows)
    return actor, _rate(*[(row["step"], row["cpu"]) for row in (rows[0], rows[-1])])


def _rate(first, last):
    return (last[0] - first[0]) / (last[1] - first[1])


def show(name, actor, learner):
    print(f"| {name} | {actor:,.0f} | {learner:,.0f} | {learner / actor:.2f} |", flush=True)


@click.command(help=__doc__)
@click.argument("names", nargs=-1, type=click.Choice(WORKLOADS))
@click.option("--device", default="cpu", show_default=True, help="The learner's.")
@click.option("--without-ray", "alone", is_flag=True)
@click.option("--train-every", type=int, help="Steps between updates, in place of each workload's own.")
def main(names, device, alone, train_every):
    names = names or [name for name, (recipe, _) in WORKLOADS.items() if device != "cpu" or not recipe]
    common = ONLY_TRAINING | ({"algo.train_every": train_every} if train_every else {})
    work = {name: (WORKLOADS[name][0], WORKLOADS[name][1] | common, device) for name in names}
    print("| Workload | Actor, steps/s | Learner, steps/s | Actors served |\n|---|---|---|---|", flush=True)
    if alone:
        for name in names:
            show(name, *by_turns(*work[name]))
        return
    here = Path(__file__).absolute().parent
    sys.path.append(str(here.with_name("tests")))
    from namespaces import ray_cluster

    script = "import json, sys, distributed; print(list(distributed.on_ray(*json.loads(sys.argv[1]), sys.argv[2])))"
    with ray_cluster(cpus=(0, 1)) as cluster:
        cluster.head.variables["PYTHONPATH"] = str(here)
        for name in names:
            show(name, *json.loads(cluster.head.python(script, json.dumps(work[name]), cluster.address, timeout=3600)))


if __name__ == "__main__":
    main()
