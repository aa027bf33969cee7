"""Drive a trainer to the end of its recipe, with logging, evaluation, checkpoints and signals."""

import collections
import functools
import logging
import statistics
import time
from collections.abc import Sequence
from contextlib import closing
from importlib.metadata import version
from typing import Any

from agentzoo.environments.packages import packages_for
from agentzoo.errors import AgentZooError, TrainingError
from agentzoo.evaluation.episodes import Purpose
from agentzoo.evaluation.player import Player
from agentzoo.evaluation.scoring import Evaluation, Request, evaluate_player
from agentzoo.policies import Critic
from agentzoo.progress import Show, progress_bar
from agentzoo.training.checkpoints import write_checkpoint
from agentzoo.training.hardware import describe
from agentzoo.training.keeper import Snapshot, require_finite
from agentzoo.training.metrics import Callback, MetricsLog
from agentzoo.training.planning import Plan
from agentzoo.training.run_folder import Outcome, RunFolder, RunRecord
from agentzoo.training.signals import Interrupted, deferred_signals
from agentzoo.training.trainer import Trainer
from agentzoo.zoo import Manifest, Score
from agentzoo.zoo.manifest import Objective, Provenance

log = logging.getLogger(__name__)

ROWS_PER_RUN = 200
LONGEST_GAP_BETWEEN_ROWS = 5_000
LONGEST_CURVE = 200  # points in a manifest


class _StopRequestedError(Exception):
    """Leaves an evaluation at once when a signal has come."""


class Loop:
    def __init__(self, plan: Plan, trainer: Trainer, folder: RunFolder, record: RunRecord, progress: bool) -> None:
        self.plan, self.trainer, self.folder, self.record, self.progress = plan, trainer, folder, record, progress
        self.recipe, self.keeper = plan.recipe, trainer.keeper
        self.protocol = plan.environment.protocol(self.recipe.evaluation.protocol)
        self.done_at = {"report": 0, "check": 0, "save": 0}  # the step at which each chore was last done
        self._numbers: dict[str, float] = {}  # the algorithm's latest, which it has only after an update
        self._recent: collections.deque[float] = collections.deque(maxlen=20)
        self._origin, self._metrics_bytes = time.perf_counter(), 0

    @property
    def seconds(self) -> float:
        """Over all stretches of the run."""
        return time.perf_counter() - self._origin

    def restore(self, state: dict[str, Any]) -> None:
        try:
            self.trainer.load_state_dict(state["trainer"])
            self.done_at, self._metrics_bytes = state["done_at"], state["metrics_bytes"]
            self._numbers = state["numbers"]
            self._origin -= state["seconds"]
        except (LookupError, ValueError, TypeError, RuntimeError) as error:
            raise AgentZooError(
                f"{self.folder.checkpoint} does not fit {self.folder.recipe} ({error!r:.200}). Undo any edit to either."
            ) from None
        if not self.trainer.restore_episodes():
            log.warning("This environment cannot be restored in mid-episode, so new episodes start.")
        if self.keeper.best_mean is not None:
            self._write_agent(self.keeper.best)

    def run(self, callbacks: Sequence[Callback]) -> Outcome:
        self.metrics = MetricsLog(self.folder.metrics, self._metrics_bytes, callbacks)
        with closing(self.metrics), deferred_signals() as self._signals:
            try:
                with progress_bar("Training", self.recipe.steps, self.progress, self.trainer.step) as show:
                    self._train(show)
                return self._finish()
            except _StopRequestedError:
                self._save()
                message = f"Saved at step {self.trainer.step:,}. To go on: {self.folder.resume_command}"
                raise Interrupted(message, self._signals[0]) from None
            except Exception as error:
                raise self._explain(error) from error

    def _explain(self, error: Exception) -> TrainingError:
        cause = str(error).rstrip(".") if isinstance(error, AgentZooError) else f"{type(error).__name__}: {error}"
        kept = [f"The best agent so far is in {self.folder.best}."] * self.folder.best.exists()
        kept += [f"To go on from the last checkpoint: {self.folder.resume_command}"] * self.folder.checkpoint.exists()
        return TrainingError(" ".join([f"Training stopped at step {self.trainer.step:,}: {cause}.", *kept]))

    def _train(self, show: Show) -> None:
        trainer, recipe = self.trainer, self.recipe
        report_every = min(max(recipe.steps // ROWS_PER_RUN, 100), LONGEST_GAP_BETWEEN_ROWS)
        chores = [
            ("report", report_every, self._report),
            ("check", recipe.evaluation.every, self._check),
            ("save", recipe.checkpoint.every, self._save),
        ]
        chores = [chore for chore in chores if chore[1]]
        self._saved_at = self._shown_at = self._reported_at = self.seconds
        self._reported_step = trainer.step
        if self.record.started_from and not trainer.step:
            self._save()  # the recipe alone could not bring the starting weights back
        while True:
            # Chores come first, so that a resumed run makes up for one that a signal cut short.
            for name, every, chore in chores:
                if trainer.step // every > self.done_at[name] // every:
                    chore()
            if trainer.step >= recipe.steps:
                return
            due = min(recipe.steps, *((trainer.step // every + 1) * every for _, every, _ in chores))
            while trainer.step < due:
                self._stop_if_asked()
                self._attend_to_clock(show)
                trainer.advance()
                if trainer.collector.finished:
                    self._log_episodes()

    def _stop_if_asked(self) -> None:
        if self._signals:
            raise _StopRequestedError

    def _attend_to_clock(self, show: Show) -> None:
        if (now := self.seconds) - self._shown_at < 0.25:
            return
        self._shown_at = now
        notes = [f"return {statistics.fmean(self._recent):.1f}"] if self._recent else []
        show(self.trainer.step, "  ".join([*notes, f"{self.trainer.step / now:,.0f} steps/s"]))
        if self.recipe.checkpoint.seconds and now - self._saved_at >= self.recipe.checkpoint.seconds:
            self._save()

    def _log(self, kind: str, values: dict[str, Any]) -> None:
        self.metrics.write({"kind": kind, "step": self.trainer.step, "seconds": round(self.seconds, 3), **values})

    def _log_episodes(self) -> None:
        for score, length in self.trainer.collector.finished:
            self._recent.append(score)
            self._log("episode", {"return": score, "length": length})
        self.trainer.collector.finished.clear()

    def _checked_numbers(self) -> dict[str, float]:
        self._numbers |= self.trainer.algorithm.metrics(self.trainer.step)
        require_finite(self._numbers)
        return self._numbers

    def _report(self) -> None:
        step, algorithm = self.trainer.step, self.trainer.algorithm
        speed = round((step - self._reported_step) / (self.seconds - self._reported_at), 1)
        numbers = self._checked_numbers() | self.trainer.exploration.metrics(step)
        self._log("train", {"updates": algorithm.updates, "steps_per_second": speed, **numbers})
        for kind, values in self.trainer.exploration.records():
            self._log(kind, values)
        self.done_at["report"], self._reported_step, self._reported_at = step, step, self.seconds

    def _evaluate(self, snapshot: Snapshot, episodes: int, purpose: Purpose) -> Evaluation:
        final, snapshot = purpose is Purpose.SCORE, snapshot.on_cpu()
        critic = snapshot.critic if isinstance(snapshot.critic, Critic) else None
        request = Request(episodes=episodes, seed=0 if final else self.recipe.seed)
        return evaluate_player(
            Player(snapshot.policy, self.recipe.env.action_mask, critic, self._objective),
            self.plan.environment,
            self.protocol,
            request,
            purpose=purpose,
            progress=self.progress and final,
            on_step=self._stop_if_asked,
        )

    def _check(self) -> None:
        step, began = self.trainer.step, self.seconds
        result = self._evaluate(self.keeper.current(step), self.recipe.evaluation.episodes, Purpose.SELECTION)
        is_best = self.keeper.record(step, result.mean)
        if is_best:
            self._write_agent(self.keeper.best)
        self.done_at["check"], took = step, self.seconds - began
        self._reported_at += took
        row = {"mean": result.mean, "std": result.std, "episodes": len(result.returns), "took": round(took, 3)}
        if result.value:
            row |= {"predicted_value": result.value.predicted, "earned_value": result.value.earned}
        self._log("evaluation", row)
        log.info("Step %s: mean return %.1f%s", f"{step:,}", result.mean, " (best so far)" * is_best)

    def _save(self) -> None:
        policy, observations = self.trainer.policy, self.trainer.collector.observations
        outputs = {
            name: output.sum() for name, output in policy.outputs(observations)._asdict().items() if output is not None
        }
        require_finite(policy.state_dict() | outputs)  # weights can be finite and yet so large that they are useless
        self.done_at["save"] = self.trainer.step
        state = {"done_at": self.done_at, "seconds": self.seconds, "metrics_bytes": self.metrics.sync()}
        write_checkpoint(
            self.folder.checkpoint, state | {"numbers": self._checked_numbers(), "trainer": self.trainer.state_dict()}
        )
        self._saved_at = self.seconds

    def _finish(self) -> Outcome:
        step, keeper, settings = self.trainer.step, self.keeper, self.recipe.evaluation
        if self.done_at["report"] < step:
            self._report()
        if settings.every and self.done_at["check"] < step:
            self._check()
        self._write_agent(keeper.current(step), last=True)
        if self.recipe.checkpoint.every or self.recipe.checkpoint.seconds:
            self._save()
        best = keeper.best if settings.every else keeper.latest
        if self.record.started_from and settings.every and best.step <= self.trainer.algorithm.random_steps:
            log.warning("Fine-tuning did not beat the starting agent, so the best agent still has its weights.")
        scores = (
            [self._evaluate(best, settings.final_episodes, Purpose.SCORE).score()] if settings.final_episodes else []
        )
        self._write_agent(best, scores)
        mean = scores[0].mean if scores else None
        return Outcome(steps=step, updates=self.trainer.algorithm.updates, seconds=round(self.seconds, 3), mean=mean)

    def _write_agent(self, snapshot: Snapshot, scores: Sequence[Score] = (), last: bool = False) -> None:
        require_finite(snapshot.policy.state_dict())
        curve = self.keeper.curve
        provenance = Provenance(
            steps=snapshot.step,
            run_steps=self.trainer.step,
            updates=self.trainer.algorithm.updates,
            seed=self.recipe.seed,
            seconds=round(self.seconds, 1),
            hardware=describe(self.record.hardware),
            versions=self._versions,
            changes=self.record.changes,
            started_from=self.record.started_from,
            earlier=self.record.earlier,
            curve=curve[:: -1 - len(curve) // LONGEST_CURVE][::-1],
        )
        manifest = Manifest(
            name=self.record.name,
            algorithm=self.recipe.algo.name,
            env=self.plan.environment.config,
            spaces=self.plan.spaces,
            policy=snapshot.policy.config,
            packages=packages_for(self.plan.environment.config, snapshot.policy.config.network),
            protocol=self.protocol,
            objective=self._objective,
            results=list(scores),
            provenance=provenance,
            licence=self.record.licence,
            origin=self.record.origin,
        )
        snapshot.write(self.folder.last if last else self.folder.best, manifest, self.recipe.to_toml())

    @property
    def _objective(self) -> Objective | None:
        gamma, env = getattr(self.plan.settings["algo"], "gamma", None), self.recipe.env
        if gamma is None:
            return None
        return Objective(gamma=gamma, clip_rewards=env.clip_rewards, life_loss_terminates=env.life_loss_terminates)

    @functools.cached_property
    def _versions(self) -> dict[str, str]:
        return {name: version(name) for name in ("agentzoo", "torch", "gymnasium", "ale-py", "numpy")}
