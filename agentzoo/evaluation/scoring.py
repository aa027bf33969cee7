"""Score a policy over many episodes."""

import statistics
from collections.abc import Callable, Collection
from contextlib import closing
from dataclasses import asdict, dataclass
from typing import Annotated, Any

from pydantic import Field

from agentzoo.environments import EnvFactory, Environment
from agentzoo.evaluation.episodes import Episode, Purpose, block_size, episode_seeds, play, require_fit
from agentzoo.evaluation.statistics import mean_interval
from agentzoo.policies import Agent, Policy, load
from agentzoo.policies.threads import default_threads, torch_threads
from agentzoo.progress import progress_bar
from agentzoo.registry import Count, Settings, Size, validate
from agentzoo.zoo import Protocol, Score
from agentzoo.zoo.manifest import ValueGap
from agentzoo.zoo.store import AgentName


class Request(Settings):
    episodes: Annotated[Size, Field(le=10_000_000)]
    seed: Count
    copies: Annotated[Size, Field(le=4096)] | None = None


@dataclass(frozen=True)
class Evaluation:
    """The lists have one item per episode, in the order of `seeds`."""

    env: str
    protocol: Protocol
    conditions: str
    seed: int
    seeds: list[int]  # what `env.reset` was given
    returns: list[float]
    lengths: list[int]
    truncated: list[bool]
    mean: float
    std: float
    ci95: tuple[float, float] | None  # for the mean; None after a single episode
    value: ValueGap | None = None

    def score(self) -> Score:
        """The summary that a manifest keeps."""
        shared = {key: getattr(self, key) for key in Score.model_fields if key != "episodes"}
        return Score(episodes=len(self.returns), **shared)

    def to_json(self) -> dict[str, Any]:
        return asdict(self) | {"protocol": self.protocol.name, "rules": self.protocol.model_dump(mode="json")}


def summarise(environment: Environment, protocol: Protocol, seed: int, episodes: list[Episode]) -> Evaluation:
    episodes = sorted(episodes, key=lambda episode: episode.index)
    returns = [episode.score for episode in episodes]
    return Evaluation(
        env=environment.config.id,
        protocol=protocol,
        conditions=environment.conditions(),
        seed=seed,
        seeds=[episode.seed for episode in episodes],
        returns=returns,
        lengths=[episode.length for episode in episodes],
        truncated=[episode.truncated for episode in episodes],
        mean=statistics.fmean(returns),
        std=statistics.pstdev(returns),
        ci95=mean_interval(returns),
    )


def evaluate_policy(
    policy: Policy,
    environment: Environment,
    protocol: Protocol,
    request: Request,
    *,
    purpose: Purpose = Purpose.SCORE,
    progress: bool = False,
    on_step: Callable[[], object] = lambda: None,
) -> Evaluation:
    environment = environment.under(protocol)
    waiting = enumerate(episode_seeds(request.seed, request.episodes, purpose))
    count = min(request.copies or 2 * block_size(policy), request.episodes)
    episodes: list[Episode] = []
    with (
        closing(environment.make_copies(count)) as copies,
        progress_bar("Evaluating", request.episodes, progress) as show,
    ):
        require_fit(policy, copies, environment.config.id)
        for episode in play(policy, copies, protocol, waiting, on_step):
            episodes.append(episode)
            show(len(episodes), "")
    return summarise(environment, protocol, request.seed, episodes)


def evaluate(
    agent: AgentName | Agent,
    *,
    episodes: int = 100,
    seed: int = 0,
    protocol: str | None = None,
    env: str | EnvFactory | None = None,
    copies: int | None = None,
    trust: Collection[str] = (),
    progress: bool = False,
) -> Evaluation:
    """Score an agent in its own environment and under its own protocol, unless others are named.

    The episodes depend on `seed` alone. `copies`, the number played at once, changes only the speed.
    """
    request = validate(Request, {"episodes": episodes, "seed": seed, "copies": copies})
    agent = load(agent, trust=trust)
    with torch_threads(default_threads(agent.policy.spaces)):
        return evaluate_policy(agent.policy, *agent.setting(env, protocol), request, progress=progress)
