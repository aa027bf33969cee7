"""Print the memory of a default CartPole run, ten times the usual length, at each tenth of it."""

import tempfile

import psutil

import agentzoo

STEPS = 1_000_000

if __name__ == "__main__":

    def report(row):
        if row["kind"] == "train" and row["step"] % (STEPS // 10) == 0:
            print(f"step {row['step']:>9,}: {psutil.Process().memory_info().rss / 1e6:.1f} MB", flush=True)

    with tempfile.TemporaryDirectory() as folder:
        settings = {"checkpoint.every": STEPS // 20}
        agentzoo.train(
            algo="ddqn", env="CartPole-v1", steps=STEPS, seed=0, settings=settings, out=folder, callbacks=[report]
        )
