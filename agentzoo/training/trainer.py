"""The parts of a run, joined: act, step the environments, learn."""

import math
from typing import Any

import numpy as np
import torch

from agentzoo.environments import Copies
from agentzoo.errors import IncompatibleError, TrainingError
from agentzoo.evaluation.episodes import Purpose
from agentzoo.learning import Context, Stateful
from agentzoo.policies import Agent
from agentzoo.registry import ExplorationSpec, registry
from agentzoo.training.collector import Collector
from agentzoo.training.hardware import Hardware
from agentzoo.training.keeper import Keeper
from agentzoo.training.planning import Plan


class Trainer(Stateful):
    saved = ("step", "rng", "fine_tuning", "collector", "algorithm", "exploration", "keeper")

    def __init__(self, plan: Plan, hardware: Hardware, copies: Copies, start: Agent | None = None) -> None:
        recipe = plan.recipe
        streams = np.random.SeedSequence(recipe.seed, spawn_key=(Purpose.TRAINING,)).spawn(4)
        self.rng, for_episodes, for_algorithm, for_exploration = map(np.random.default_rng, streams)
        self.step = 0
        self.collector = Collector(copies, plan.spaces, recipe.env, for_episodes, plan.environment.seeds_episodes)

        def context(rng: np.random.Generator) -> Context:
            first, device = self.collector.observations.copy(), torch.device(hardware.device)
            return Context(
                plan.spaces, first, recipe.network, rng, device, hardware.precision, bool(recipe.env.action_mask), start
            )

        self.algorithm = plan.algorithm(plan.settings["algo"], context(for_algorithm))
        self.policy = self.algorithm.policy
        self._require_fitting_exploration(plan)
        self.exploration = plan.exploration(plan.settings["exploration"], context(for_exploration))
        self.keeper = Keeper(self.algorithm, recipe.average_steps)
        self._actor = self.policy.actor(self.collector.observations)
        self.fine_tuning = start is not None  # an agent that can play already gathers its own first experience

    def _require_fitting_exploration(self, plan: Plan) -> None:
        def fits(exploration: Any) -> bool:
            provided = set(self.policy.model.head.provides)
            return plan.spaces.action_kind in exploration.actions and set(exploration.needs) <= provided

        if not fits(plan.exploration):
            fitting = [spec.name for spec in registry().all(ExplorationSpec) if fits(spec.load())]
            raise IncompatibleError(
                f"The exploration {plan.recipe.exploration.name} does not fit {plan.recipe.algo.name} with "
                f"{plan.spaces.action_kind} actions. Use one of: {', '.join(fitting)}."
            )

    def advance(self) -> None:
        """One step of every copy, and whatever learning is then due."""
        observations, masks = self.collector.observations, self.collector.masks
        self.policy.encoder.observe(observations)
        if self.step < self.algorithm.random_steps and not self.fine_tuning:
            actions = self.policy.random_actions(self.rng, len(observations), masks)
        else:
            outputs = self._actor(observations)
            if not all(math.isfinite(output.sum()) for output in outputs if output is not None):
                raise TrainingError("the loss has made the policy's output infinite or NaN; a lower algo.lr may help")
            actions = self.exploration.act(outputs if masks is None else outputs.masked(masks), self.step).copy()
        transitions = self.collector.step(actions, self.policy)
        self.step += len(observations)
        self.exploration.observe(transitions)
        self.algorithm.learn(transitions, self.step)
        self.keeper.after_step(self.step)

    def state_dict(self) -> dict[str, Any]:
        return super().state_dict() | {"torch_rng": torch.get_rng_state().numpy()}

    def load_state_dict(self, state: dict[str, Any]) -> None:
        super().load_state_dict(state)
        torch.set_rng_state(torch.tensor(state["torch_rng"]))

    def restore_episodes(self) -> bool:
        restored = self.collector.restore_episodes(self.policy)
        if not restored:
            self.algorithm.abandon_episodes()
            self.exploration.abandon_episodes()
        return restored
