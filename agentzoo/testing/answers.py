"""Judge an algorithm by what it learns where the answers are known. Behaviour alone counts, so any family fits."""

import functools

import numpy as np

from agentzoo.environments import pack
from agentzoo.testing.faults import ConformanceError, NotJudgedError
from agentzoo.testing.probes import ASKED, GAMMA
from agentzoo.testing.trials import trial
from agentzoo.training.planning import Plan
from agentzoo.training.trainer import Trainer

LOOK_EVERY = 100  # steps
FEWEST_LOOKS = 30
# A fault is declared at the plan's end or, for an algorithm that updates often, once both of these are passed.
ENOUGH_STEPS, ENOUGH_UPDATES = 20_000, 4_000


class Answers:
    """One run on the `Quiz`, read by several checks."""

    def __init__(self, plan: Plan) -> None:
        self.plan = plan
        self.bootstraps = getattr(plan.algorithm, "bootstraps", True)
        self.discounts = getattr(plan.settings["algo"], "gamma", None) == GAMMA
        self.questions = [
            name for name in ASKED if (self.bootstraps or "limit" not in name) and (self.discounts or "too" not in name)
        ]

    @functools.cached_property
    def wrong(self) -> set[str]:
        """The questions without a steady right answer, since a faulty learner may pass the right one on its way."""
        looks: list[list[bool]] = []
        with trial(self.plan) as trainer:
            while True:
                while trainer.step < LOOK_EVERY * (len(looks) + 1):
                    trainer.advance()
                looks.append(self._look(trainer))
                steady = np.mean(looks[len(looks) // 2 :], axis=0) >= 0.9
                spent = trainer.step >= ENOUGH_STEPS and trainer.algorithm.updates >= ENOUGH_UPDATES
                if len(looks) >= FEWEST_LOOKS and steady.all():
                    return set()
                if spent or trainer.step >= self.plan.recipe.steps:
                    lately = np.mean(looks[-len(looks) // 4 :], axis=0)
                    return {name for name, share in zip(self.questions, lately, strict=True) if share < 0.75}

    def _look(self, trainer: Trainer) -> list[bool]:
        states = np.array([ASKED[name] for name in self.questions])
        greedy = trainer.policy.outputs(pack(self.plan.spaces, states.ravel().tolist())).greedy
        actions = np.reshape(trainer.policy.env_actions(greedy), states.shape)
        return ((actions > 0) == states % 2).all(axis=1).tolist()

    def _require_reward_seeking(self) -> None:
        if "sign" in self.wrong:
            raise NotJudgedError("it must first learn to seek reward")

    def sign(self) -> None:
        if "sign" in self.wrong:
            raise ConformanceError(
                "it does not learn to prefer a reward of 0.5 to one of -0.5. A loss or target has the wrong sign, "
                "or no update reaches the policy"
            )

    def termination(self) -> None:
        self._require_reward_seeking()
        if "termination" in self.wrong:
            raise ConformanceError(
                "it ignores termination: it counts value from beyond an episode's end. Where `terminated` is true, "
                "the target is the reward alone"
            )

    def discount(self) -> None:
        if not self.discounts:
            raise NotJudgedError(f"it needs a setting `gamma`, left at the check's {GAMMA}")
        self._require_reward_seeking()
        if "termination" in self.wrong:
            raise NotJudgedError("it must first respect termination")
        for name, amount in (("too patient", "little"), ("too hasty", "much")):
            if name in self.wrong or (f"{name} at a limit" in self.wrong and "time limit" not in self.wrong):
                raise ConformanceError(
                    f"its discount is wrong: with gamma = {GAMMA} it discounts a reward one step away too {amount}"
                )

    def time_limit(self) -> None:
        if not self.bootstraps:
            raise NotJudgedError("it declares `bootstraps = False`")
        self._require_reward_seeking()
        if {"too hasty", "time limit"} <= self.wrong:
            raise NotJudgedError("it must first learn to value the next state")
        if "time limit" in self.wrong:
            raise ConformanceError(
                "its time-limit rule is wrong: where `truncated` is true it must bootstrap from `next_observation`. "
                "A Monte Carlo method, which cannot, declares `bootstraps = False`"
            )
