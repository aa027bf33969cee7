"""Evaluate an agent, record it, and publish it with its card."""

import dataclasses
import logging
import re
import tempfile
from collections.abc import Collection
from contextlib import closing
from pathlib import Path

from agentzoo.errors import AgentZooError
from agentzoo.evaluation import enjoy, evaluate
from agentzoo.evaluation.episodes import require_fit
from agentzoo.evaluation.scoring import Request
from agentzoo.policies import Agent, load
from agentzoo.registry import Recipe, validate
from agentzoo.registry.limits import parse_recipe
from agentzoo.sharing.verifying import under, usual_episodes
from agentzoo.zoo import Manifest, pulled
from agentzoo.zoo.folder import agent_files, read_files
from agentzoo.zoo.manifest import RECIPE, VIDEO
from agentzoo.zoo.references import Reference
from agentzoo.zoo.store import AgentName

VIDEO_STEPS = 2000

log = logging.getLogger(__name__)


@dataclasses.dataclass(frozen=True)
class Pushed:
    repo: str
    revision: str  # the commit
    url: str
    mean: float  # the score on the card


@dataclasses.dataclass(frozen=True)
class Draft:
    """An agent that has passed every check that needs neither the Hub nor long work."""

    agent: Agent
    repo: str
    request: Request
    weights: dict[str, bytes]
    recipe: str | None


def push(
    agent: AgentName | Agent,
    repo: str,
    *,
    private: bool = False,
    episodes: int | None = None,
    seed: int | None = None,
    licence: str = "",
    video: bool = True,
    trust: Collection[str] = (),
    progress: bool = False,
) -> Pushed:
    """Publish an agent in the Hub repository `repo`, with a fresh score and video. The local agent is not changed.

    `licence` is the Hub's identifier, such as "mit". An imported agent keeps the licence of its source.
    """
    from agentzoo.sharing import uploading

    require_repo(repo)
    account = uploading.log_in(repo)
    draft = prepare(load(agent, trust=trust), repo, episodes, seed, licence)
    uploading.claim(account, repo, private)
    return publish(draft, video, progress)


def require_repo(repo: str) -> None:
    if Reference.parse(repo).revision:
        raise AgentZooError(f"A push makes a new revision, so give the repository alone: {repo.partition('@')[0]}")


def prepare(agent: Agent, repo: str, episodes: int | None = None, seed: int | None = None, licence: str = "") -> Draft:
    manifest = agent.manifest
    # By default the episodes of the present score, if they are enough, so that publishing does not change it.
    present = manifest.results[0] if manifest.results else None
    usual = max(usual_episodes(manifest), present.episodes if present else 0)
    usual_request = {"episodes": usual, "seed": present.seed if present else 0}
    given = {key: value for key, value in {"episodes": episodes, "seed": seed}.items() if value is not None}
    request = validate(Request, usual_request | given)
    if licence:
        agent = dataclasses.replace(agent, manifest=_licensed(manifest, licence))
    environment, protocol = agent.setting()
    with closing(environment.under(protocol).make_copies(1)) as copies:
        require_fit(agent.policy, copies, environment.config.id)
    files = read_files(agent.path)
    recipe = files[RECIPE].decode() if RECIPE in files else None
    # In a stranger's folder this could be a link to a private file of yours.
    if recipe is not None and not {"env", "algo"} <= parse_recipe(recipe, RECIPE).keys() <= Recipe.model_fields.keys():
        raise AgentZooError(f"{agent.path / RECIPE} is not a recipe, so it will not be published. Repair or delete it.")
    return Draft(agent, repo, request, {name: files[name] for name in manifest.sha256}, recipe)


def _licensed(manifest: Manifest, licence: str) -> Manifest:
    if not re.fullmatch(r"[a-z0-9][a-z0-9.+-]{0,63}", licence):
        raise AgentZooError(f"{licence!r:.80} is not a Hub licence identifier. Those look like mit or apache-2.0.")
    if manifest.stated_licence not in ("", licence) and manifest.origin:
        raise AgentZooError(f"This agent keeps its source's licence, {manifest.stated_licence}. Leave out --licence.")
    return manifest.model_copy(update={"licence": licence})


def publish(draft: Draft, video: bool, progress: bool) -> Pushed:
    """The long part of a push, to a repository that has been claimed."""
    from agentzoo.sharing import uploading

    agent, repo, request = draft.agent, draft.repo, draft.request
    log.info("Evaluating over %d episodes.", request.episodes)
    score = evaluate(agent, episodes=request.episodes, seed=request.seed, progress=progress).score()
    results = [score]
    for earlier in agent.manifest.results:
        if (earlier.env, earlier.protocol.name) != (score.env, score.protocol.name):
            results.append(earlier)
        elif score.value is None:
            results[0] = score.model_copy(update={"value": earlier.value})
    manifest = agent.manifest.model_copy(update={"results": results})
    replay = _record(agent, request.seed) if video else None
    files = agent_files(manifest, draft.weights, draft.recipe, address=repo, video=replay)
    log.info("Uploading to %s.", repo)
    revision = uploading.upload(repo, files, f"Publish an agent with a mean return of {score.mean:.2f}")
    if pulled.find(Reference(repo)):  # or this name would go on meaning the copy pulled earlier
        pulled.keep(Reference(repo), revision, {name: files[name] for name in files.keys() - {VIDEO}})
    return Pushed(repo, revision, f"{uploading.api().endpoint}/{repo}", score.mean)


def _record(agent: Agent, seed: int) -> bytes | None:
    protocol = agent.manifest.protocol
    brief = under(agent, protocol.model_copy(update={"max_steps": min(protocol.max_steps, VIDEO_STEPS)}))
    with tempfile.TemporaryDirectory(prefix="agentzoo-") as folder:
        try:
            enjoy(brief, seed=seed, video=Path(folder, VIDEO))
        except (AgentZooError, NotImplementedError) as error:
            log.warning("Publishing without a video. %s", str(error) or "This environment cannot draw itself.")
            return None
        return Path(folder, VIDEO).read_bytes()
