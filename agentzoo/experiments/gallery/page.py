"""Record the clips and write the page."""

import base64
import hashlib
import logging
import os
from collections.abc import Collection, Iterable
from dataclasses import dataclass
from importlib import resources
from pathlib import Path
from typing import Annotated

import jinja2
from pydantic import Field

from agentzoo.errors import AgentZooError
from agentzoo.evaluation import enjoy
from agentzoo.experiments.gallery.entries import Entry
from agentzoo.experiments.gallery.standing import figure, short_count
from agentzoo.progress import hushed, progress_bar
from agentzoo.registry import Count, Settings, validate
from agentzoo.zoo import catalogue
from agentzoo.zoo.files import replacing, require_unused, slug
from agentzoo.zoo.store import AgentName

PAGE = "index.html"
MOST_EPISODES = 100  # in a clip, which goes on to the next episode while it has time

log = logging.getLogger(__name__)


class Request(Settings):
    title: str
    seconds: Annotated[float, Field(ge=0, le=600)]
    seed: Count


@dataclass(frozen=True)
class Gallery:
    path: Path  # of the page
    agents: list[str]
    without_clip: dict[str, str]  # why, for each agent that could not be recorded


def gallery(
    agents: AgentName | Iterable[AgentName] | None = None,
    *,
    out: str | os.PathLike[str],
    title: str = "agentzoo",
    seconds: float = 10,
    seed: int = 0,
    trust: Collection[str] = (),
    progress: bool = False,
) -> Gallery:
    """Write a page of `agents`, or of the catalogue, to `out`, a new or empty folder.

    Each clip lasts `seconds`, and with 0 there are none. An agent that cannot play here is shown without one.
    """
    request = validate(Request, {"title": title, "seconds": seconds, "seed": seed})
    folder = require_unused(out)
    named = [agents] if isinstance(agents, str | os.PathLike) else list(agents or ())
    if agents is not None and not named:
        raise AgentZooError("The list of agents is empty. Leave it out to show the catalogue.")
    without_clip = {}
    with hushed("agentzoo"):  # or every agent and every episode would announce itself
        entries = [Entry.of(agent) for agent in named or catalogue.agents()]
        if not named:  # games first, since they are the best to look at
            entries.sort(key=lambda entry: (not entry.manifest.spaces.images, entry.manifest.env.id))
        with replacing(folder) as draft, progress_bar("Recording", len(entries), progress) as show:
            draft.mkdir(parents=True)
            for index, entry in enumerate(entries if request.seconds else ()):
                show(index, slug(entry.address))
                clip = draft / f"{index + 1}-{slug(entry.manifest.name)[:60]}.mp4"
                try:
                    enjoy(entry.address, episodes=MOST_EPISODES, seed=seed, video=clip, seconds=seconds, trust=trust)
                    entry.clip = clip.name
                except (AgentZooError, NotImplementedError) as error:
                    without_clip[entry.address] = str(error) or "Its environment cannot draw itself."
                    log.warning("No clip of %s. %s", entry.address, without_clip[entry.address])
            (draft / PAGE).write_text(_render(request.title, entries), encoding="utf-8")
    return Gallery(folder / PAGE, [entry.address for entry in entries], without_clip)


def _render(title: str, entries: list[Entry]) -> str:
    template, style, script = (
        resources.files(__package__).joinpath(f"page.{kind}").read_text(encoding="utf-8")
        for kind in ("html", "css", "js")
    )
    templates = jinja2.Environment(
        autoescape=True, undefined=jinja2.StrictUndefined, trim_blocks=True, lstrip_blocks=True
    )
    templates.filters.update(figure=figure, short_count=short_count)
    published = (entry.standing.published for entry in entries if entry.standing)
    return templates.from_string(template).render(
        title=title,
        entries=entries,
        envs=sorted({entry.manifest.env.id for entry in entries}),
        algorithms=sorted({entry.manifest.algorithm for entry in entries}),
        sources=sorted({score.source for score in published if score}),
        style=style,
        script=script,
        script_hash=base64.b64encode(hashlib.sha256(script.encode()).digest()).decode(),
    )
