"""Test whether an agent earns the score that it claims."""

import dataclasses
import logging
import math
import secrets
import statistics
from collections.abc import Collection, Sequence

from agentzoo.errors import AgentZooError
from agentzoo.evaluation import evaluate
from agentzoo.evaluation.statistics import student_quantile
from agentzoo.policies import Agent, load
from agentzoo.registry.recipes import read_text
from agentzoo.zoo import Manifest, Protocol
from agentzoo.zoo.card_metadata import headline, read_metadata
from agentzoo.zoo.cards import terms
from agentzoo.zoo.manifest import CARD, MANIFEST
from agentzoo.zoo.store import AgentName

SIGNIFICANCE = 0.001
MARGIN = 0.02  # of the claim's size
FEWEST_EPISODES = 10
FEWEST_CREDITED = 30  # a card gains no leeway by claiming fewer episodes than these

log = logging.getLogger(__name__)


@dataclasses.dataclass(frozen=True)
class Verdict:
    claimed: float
    measured: float
    holds: bool
    threshold: float  # the lowest measured mean at which the claim holds
    margin: float
    std: float
    episodes: int
    seed: int
    env: str
    protocol: str
    conditions: str


def usual_episodes(manifest: Manifest) -> int:
    return 30 if manifest.spaces.images else 100


def under(agent: Agent, protocol: Protocol) -> Agent:
    """The agent with `protocol` as its own, which gets the same checks as any protocol in a stranger's folder."""
    return dataclasses.replace(agent, manifest=agent.manifest.model_copy(update={"protocol": protocol}))


def lowest_passing_mean(claimed: float, claimed_episodes: int, returns: Sequence[float]) -> float:
    """A one-sided t-test of "the true mean is at least the claim less its margin", on the spread of `returns` alone.

    An honest claim is itself the mean of a sample, so its error counts too.
    """
    count = len(returns)
    error = statistics.stdev(returns) * math.sqrt(1 / count + 1 / max(claimed_episodes, FEWEST_CREDITED))
    leeway = student_quantile(1 - SIGNIFICANCE, count - 1) * error
    if not error:
        # Equal returns rule out only an outcome that is more likely than this. One that is rarer may be worth a point.
        leeway = 1 - SIGNIFICANCE ** (1 / count)
    return claimed - MARGIN * abs(claimed) - leeway


def verify(
    agent: AgentName | Agent,
    *,
    episodes: int | None = None,
    seed: int | None = None,
    env: str | None = None,
    trust: Collection[str] = (),
    progress: bool = False,
) -> Verdict:
    """Play fresh episodes under the protocol of the agent's headline score, and judge that score by them.

    `seed` repeats an earlier check. `env` is for an agent whose own environment is retired.
    """
    if episodes is not None and episodes < FEWEST_EPISODES:
        raise AgentZooError(f"So few episodes would pass almost any claim. Give --episodes at least {FEWEST_EPISODES}.")
    agent = load(agent, trust=trust)
    manifest = agent.manifest
    if not manifest.results:
        raise AgentZooError(f"{agent.path} claims no score to verify. `agentzoo evaluate` measures one.")
    claim = manifest.results[0]
    if claim.env != manifest.env.id:
        raise AgentZooError(
            f"{agent.path} plays {manifest.env.id!r:.80} but claims a score in {claim.env!r:.80}, which cannot be "
            "verified. `agentzoo evaluate` measures its real score."
        )
    agent = under(agent, claim.protocol)
    environment, protocol = agent.setting(env)
    if protocol not in environment.protocols():
        log.warning("This score's protocol is not one of the environment's own, so do not compare it with others.")
    claimed = _highest_claim(agent)
    result = evaluate(
        agent,
        episodes=episodes or usual_episodes(manifest),
        seed=secrets.randbelow(2**31) if seed is None else seed,
        env=env,
        progress=progress,
    )
    threshold = lowest_passing_mean(claimed, claim.episodes, result.returns)
    return Verdict(
        claimed=claimed,
        measured=result.mean,
        holds=result.mean >= threshold,
        threshold=threshold,
        margin=MARGIN * abs(claimed),
        std=result.std,
        episodes=len(result.returns),
        seed=result.seed,
        env=result.env,
        protocol=result.protocol.name,
        conditions=terms(manifest, result.score()),
    )


def _highest_claim(agent: Agent) -> float:
    """The Hub and `search` show the card's figure, which anyone can edit apart from the manifest's."""
    claimed, card = agent.manifest.results[0].mean, agent.path / CARD
    _, shown = headline(read_metadata(read_text(card))) if card.exists() else (None, None)
    if shown is not None and shown > claimed + 0.01:  # the card rounds
        log.warning("%s claims %g and %s only %g. Testing the higher.", CARD, shown, MANIFEST, claimed)
        return shown
    return claimed
