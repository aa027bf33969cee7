"""What XU mode switching costs in steps a second, beside epsilon-greedy: `python benchmarks/switching.py`.

The two trainers take short turns, so that whatever else the machine does touches both alike. Times are CPU time.
"""

import argparse
import statistics
import time

from agentzoo.training.hardware import choose_hardware, torch_set_up
from agentzoo.training.planning import make_plan
from agentzoo.training.trainer import Trainer

# Algorithm, environment, copies, the usual exploration, and steps of all copies in a turn.
CASES = [
    ("ddqn", "CartPole-v1", 1, "epsilon-greedy", 160),
    ("ddqn", "CartPole-v1", 10, "epsilon-greedy", 40),
    ("ddqn", "CartPole-v1", 128, "epsilon-greedy", 4),
    ("q-learning", "Taxi-v4", 1, "epsilon-greedy", 200),
    ("q-learning", "Taxi-v4", 32, "epsilon-greedy", 40),
    ("td3", "Pendulum-v1", 10, "gaussian", 10),
    ("ddqn", "BreakoutNoFrameskip-v4", 10, "epsilon-greedy", 8),
]


def speeds(algo: str, env: str, copies: int, explorations: list[str], turn: int, turns: int) -> list[list[float]]:
    """Each exploration's steps a second in each turn."""
    trainers = []
    for name in explorations:
        tables = {
            "algo": {"name": algo},
            "env": {"id": env, "copies": copies},
            "seed": 0,
            "exploration": {"name": name},
        }
        if algo != "q-learning":
            tables["algo"] |= {"learning_starts": 500}
        if name == "epsilon-greedy":
            tables["exploration"] |= {"epsilon": 0.1}
        plan = make_plan(tables)
        hardware = choose_hardware("cpu", plan)
        with torch_set_up(hardware, 0):
            trainers.append(Trainer(plan, hardware, plan.environment.make_for_training(copies)))
    found: list[list[float]] = [[] for _ in trainers]
    with torch_set_up(hardware, 0):
        for trainer in trainers:
            while trainer.step < 1000:
                trainer.advance()
        for _ in range(turns):
            for trainer, own in zip(trainers, found, strict=True):
                began = time.process_time()
                for _ in range(turn):
                    trainer.advance()
                own.append(turn * copies / (time.process_time() - began))
    for trainer in trainers:
        trainer.collector.copies.close()
    return found


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--exploration", default="XU-intra(10,informed,p*,G)")
    parser.add_argument("--turns", type=int, default=60)
    options = parser.parse_args()
    print(f"| Algorithm, environment | Copies | Usual exploration | Steps/s | With {options.exploration} | Cost |")
    for algo, env, copies, usual, turn in CASES:
        before, after = speeds(algo, env, copies, [usual, options.exploration], turn, options.turns)
        cost = 1 - statistics.median(new / old for old, new in zip(before, after, strict=True))
        medians = " | ".join(f"{statistics.median(each):,.0f}" for each in (before, after))
        print(f"| `{algo}`, {env} | {copies} | `{usual}` | {medians} | {cost:.1%} |", flush=True)


if __name__ == "__main__":
    main()
