"""What the page says of each agent."""

import shlex
from dataclasses import dataclass
from typing import NamedTuple

from agentzoo.experiments.gallery.standing import Mark, Standing, standing_of
from agentzoo.zoo import Manifest, catalogue, locate
from agentzoo.zoo.cards import terms
from agentzoo.zoo.curves import render_curve
from agentzoo.zoo.store import AgentName, checked_manifest


class Row(NamedTuple):
    """One line of the chart of scores. Places are percentages of its width."""

    mark: Mark
    place: float
    interval: tuple[float, float] | None = None
    own: bool = False


@dataclass
class Entry:
    address: str  # what the commands take
    manifest: Manifest
    claimed: bool  # whether the score is only its folder's word
    standing: Standing | None
    clip: str = ""

    @classmethod
    def of(cls, agent: AgentName) -> "Entry":
        found = locate(agent, weights=False)
        manifest = checked_manifest(found.path)
        claimed = catalogue.agents().get(found.name) != found.path
        return cls(found.name, manifest, claimed, standing_of(found.path, manifest))

    @property
    def command(self) -> str:
        return shlex.join(["agentzoo", "pull", self.address])

    @property
    def terms(self) -> str:
        return terms(self.manifest, self.standing.score) if self.standing else ""

    @property
    def curve(self) -> str:
        trained = self.manifest.provenance
        return render_curve(trained.curve, trained.steps) if trained and len(trained.curve) > 1 else ""

    @property
    def rows(self) -> list[Row]:
        """The agent and its references, best first; or nothing, if it has none."""
        if not (standing := self.standing) or not standing.reference:
            return []
        marks = [standing.reference]
        if standing.same and (best := standing.best):
            marks.append(Mark(best.label, best.mean, best.steps))
        if known := standing.baselines:
            marks += [Mark("Human", known.human), Mark("Random", known.random)]
        score, trained = standing.score, self.manifest.provenance
        numbers = [score.mean, *(score.ci95 or ()), *(mark.mean for mark in marks)]
        # At least a tenth of the scores' size, so that a small gap looks small.
        high, span = max(numbers), max(max(numbers) - min(numbers), 0.1 * max(map(abs, numbers))) or 1

        def place(number: float) -> float:
            return round(100 - 100 * (high - number) / span, 1)

        interval = score.ci95 and (place(score.ci95[0]), place(score.ci95[1]))
        own = Row(
            Mark("This agent", score.mean, trained.total.steps if trained else None),
            place(score.mean),
            interval,
            own=True,
        )
        return sorted([own, *(Row(mark, place(mark.mean)) for mark in marks)], key=lambda row: -row.mark.mean)
