"""The parts of a run, joined: act, step the environments, learn."""

from typing import Any

import numpy as np
import torch

from agentzoo.environments import Copies
from agentzoo.errors import IncompatibleError, TrainingError
from agentzoo.evaluation.episodes import Purpose
from agentzoo.learning import Algorithm, Context, Exploration, Schedule, Stateful, Transitions
from agentzoo.policies import Agent
from agentzoo.registry import ExplorationSpec, registry
from agentzoo.training.collector import Collector
from agentzoo.training.hardware import overlap_pays
from agentzoo.training.keeper import Keeper
from agentzoo.training.planning import Plan
from agentzoo.training.run_folder import Hardware
from agentzoo.training.team import Team


def build_parts(plan: Plan, for_algorithm: Context, for_exploration: Context) -> tuple[Algorithm, Exploration]:
    _require_counted_visits(plan)
    algorithm = plan.algorithm(plan.settings["algo"], for_algorithm)
    _require_fitting_exploration(plan, algorithm)
    algorithm.exploration = plan.exploration(plan.settings["exploration"], for_exploration)
    algorithm.exploration.join(algorithm)
    return algorithm, algorithm.exploration


def _require_counted_visits(plan: Plan) -> None:
    for table, settings in plan.settings.items():
        for key, value in settings:
            if isinstance(value, Schedule) and value.by_visits and not plan.algorithm.counts_visits:
                raise IncompatibleError(
                    f"{table}.{key} follows visit counts, which {plan.recipe.algo.name} does not keep. "
                    "Use a schedule of steps, such as linear, or a tabular algorithm."
                )


def _require_fitting_exploration(plan: Plan, algorithm: Algorithm) -> None:
    def fits(exploration: type[Exploration]) -> bool:
        provided = algorithm.policy.model.head.provides
        return exploration.fits(plan.spaces.action_kind, provided) and not algorithm.objection(exploration)

    if not fits(plan.exploration):
        fitting = [spec.name for spec, exploration in registry().loadable(ExplorationSpec) if fits(exploration)]
        objection = algorithm.objection(plan.exploration)
        raise IncompatibleError(
            f"The exploration {plan.recipe.exploration.name} does not fit {plan.recipe.algo.name} with "
            f"{plan.spaces.action_kind} actions{objection and f': {objection}'}. Use one of: {', '.join(fitting)}."
        )


class Trainer(Stateful):
    saved = ["step", "rng", "fine_tuning", "collector", "algorithm", "exploration", "keeper"]

    def __init__(self, plan: Plan, hardware: Hardware, copies: Copies, start: Agent | None = None) -> None:
        recipe = plan.recipe
        streams = np.random.SeedSequence(recipe.seed, spawn_key=(Purpose.TRAINING,)).spawn(4)
        self.rng, for_episodes, for_algorithm, for_exploration = map(np.random.default_rng, streams)
        self.step, self._last_step = 0, recipe.steps
        self.collector = Collector(copies, plan.spaces, recipe.env, for_episodes, plan.environment.seeds_episodes)

        def context(rng: np.random.Generator) -> Context:
            first, device = self.collector.observations.copy(), torch.device(hardware.device)
            return Context(
                plan.spaces, first, recipe.network, rng, device, hardware.precision, bool(recipe.env.action_mask), start
            )

        self.algorithm, self.exploration = build_parts(plan, context(for_algorithm), context(for_exploration))
        self.policy = self.algorithm.policy
        self.keeper = Keeper(self.algorithm, recipe.average_steps)
        self.team = Team(plan, self) if self.algorithm.workers else None
        self.fine_tuning = start is not None  # an agent that can play already gathers its own first experience
        self._overlaps = copies.steps_in_background and overlap_pays(plan, hardware.device)
        self._unlearnt: Transitions | None = None

    def advance(self) -> None:
        """One step of every copy, and whatever learning is then due; or a short spell of the algorithm's workers."""
        if self.team:
            self.team.advance()
        else:
            self.step_copies()
        if self.step >= self._last_step:
            self.catch_up()
        self.keeper.after_step(self.step)

    def play(self) -> Transitions:
        """One step of every copy, of which the algorithm has yet to hear."""
        observations, masks = self.collector.observations, self.collector.masks
        self.policy.encoder.observe(observations)
        if self.step < self.algorithm.random_steps and not self.fine_tuning:
            actions = self.policy.random_actions(self.rng, len(observations), masks)
        else:
            outputs = self.algorithm.outputs(observations, masks)
            self.exploration.see(observations)
            actions = np.array(self.exploration.act(outputs, self.step))
            if actions.shape != outputs.greedy.shape:
                raise TrainingError(
                    f"the exploration's `act` gave actions of shape {actions.shape}, not {outputs.greedy.shape}"
                )
        transitions = self.collector.step(actions, self.policy, self._unlearnt and self.catch_up)
        self.step += len(observations)
        self.exploration.observe(transitions)
        return transitions

    def step_copies(self) -> None:
        transitions = self.play()
        if self._overlaps:
            self._unlearnt = transitions
        else:
            self.algorithm.learn(transitions, self.step)

    def catch_up(self) -> None:
        """Learn from the latest step, if that was put off."""
        if transitions := self._unlearnt:
            self._unlearnt = None
            self.algorithm.learn(transitions, self.step)

    def close(self) -> None:
        if self.team:
            self.team.close()

    def state_dict(self) -> dict[str, Any]:
        state = super().state_dict() | {"torch_rng": torch.get_rng_state().numpy(), "unlearnt": self._unlearnt}
        if (device := self.policy.device).type == "cuda":
            state["cuda_rng"] = torch.cuda.get_rng_state(device).numpy()
        return state

    def load_state_dict(self, state: dict[str, Any]) -> None:
        super().load_state_dict(state)
        torch.set_rng_state(torch.tensor(state["torch_rng"]))
        if (device := self.policy.device).type == "cuda" and "cuda_rng" in state:
            torch.cuda.set_rng_state(torch.tensor(state["cuda_rng"]), device)
        self._unlearnt = Transitions(*state["unlearnt"]) if state.get("unlearnt") else None

    def restore_episodes(self) -> bool:
        restored = self.collector.restore_episodes(self.policy)
        if not restored:
            self.catch_up()
            self.algorithm.abandon_episodes()
            self.exploration.abandon_episodes()
        return restored
