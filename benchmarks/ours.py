"""The jobs of `peer.py` that need more than the agentzoo command.

usage: ours.py JOB_JSON
"""

import json
import sys
import time

import agentzoo


def train(job):
    """Default settings, with the peers' evaluation schedule."""

    def report(row):
        if row["kind"] == "evaluation":
            print(json.dumps(row), flush=True)

    settings = {"evaluation.every": job["every"], "evaluation.episodes": 20, "evaluation.final_episodes": 0}
    agentzoo.train(algo=job["algo"], env=job["env"], seed=job["seed"], settings=settings, callbacks=[report])


def evaluate(job):
    agent = agentzoo.load(job["agent"])
    began = time.perf_counter()
    steps = sum(agentzoo.evaluate(agent, episodes=job["episodes"]).lengths)
    print(json.dumps({"speed": steps / (time.perf_counter() - began)}))


def emulate(job):
    """The bare emulator on every core, with no network."""
    import numpy as np
    from ale_py.vector_env import AtariVectorEnv

    env, rng = AtariVectorEnv("breakout", 16), np.random.default_rng(0)
    env.reset(seed=0)
    began = time.perf_counter()
    for _ in range(job["steps"] // 16):
        env.step(rng.integers(4, size=16))
    print(json.dumps({"speed": job["steps"] / (time.perf_counter() - began)}))


def fill(job):
    """Fill a replay by repeating a trained agent's games, each time as new frames, then time training on it."""
    from agentzoo.training.hardware import choose_hardware, torch_set_up
    from agentzoo.training.planning import make_plan
    from agentzoo.training.trainer import Trainer

    agent = agentzoo.load(job["agent"])
    algo = {"name": "ddqn", "buffer_size": job["size"], "learning_starts": 0}
    tables = {"env": {"id": agent.manifest.env.id}, "algo": algo, "exploration": {"epsilon": 0.05}, "seed": 0}
    plan = make_plan(tables | {"network": agent.manifest.policy.network.model_dump()})
    hardware = choose_hardware("cpu", plan)
    with torch_set_up(hardware, 0):
        trainer = Trainer(plan, hardware, plan.environment.make_copies(plan.recipe.env.copies), agent)
        collector, policy, replay = trainer.collector, trainer.policy, trainer.algorithm.replay
        played = [
            collector.step(trainer.exploration.act(policy.outputs(collector.observations), 0), policy)
            for _ in range(1500)
        ]
        while replay.size < replay.capacity:
            replay.add(played[replay.size // plan.recipe.env.copies % len(played)])
        # Counted, not read from the process, whose freed heap would hide most of it.
        memory = sum(map(sys.getsizeof, replay.state_dict()["frames"])) + replay.tree.leaves.nbytes
        memory += sum(column.nbytes for column in replay.columns.values())
        trainer.advance()
        first, began = trainer.step, time.perf_counter()
        while trainer.step < first + job["steps"]:
            trainer.advance()
        print(json.dumps({"bytes": memory, "speed": job["steps"] / (time.perf_counter() - began)}))


if __name__ == "__main__":
    job = json.loads(sys.argv[1])
    {"train": train, "evaluate": evaluate, "emulate": emulate, "fill": fill}[job["kind"]](job)
