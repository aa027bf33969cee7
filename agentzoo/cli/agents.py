"""Commands that find and describe agents."""

import logging
from pathlib import Path

import click

from agentzoo.cli.common import Report, describe_score, reports, table
from agentzoo.errors import AgentZooError

log = logging.getLogger(__name__)


def _summarise(folder: Path) -> tuple[str | None, str | None, float | None]:
    """An agent's algorithm, environment and score. A damaged one is still listed, and hides no other."""
    from agentzoo.zoo import read_manifest

    try:
        manifest = read_manifest(folder)
    except AgentZooError as error:
        log.warning("%s", error)
        return None, None, None
    return manifest.algorithm, manifest.env.id, manifest.mean


@click.command("list")
@click.option("--recipes", is_flag=True, help="List what `train` takes by name, with or without weights.")
@click.option("--pulled", is_flag=True, help="List the local store instead.")
@reports
def list_agents(recipes: bool, pulled: bool) -> Report:
    """List the catalogue."""
    from agentzoo.registry import read_recipe
    from agentzoo.zoo import catalogue, list_pulled

    if recipes and pulled:
        raise click.UsageError("Give --recipes or --pulled, not both.")
    folders = {one.name: one.path for one in list_pulled()} if pulled else catalogue.agents()
    entries = {name: _summarise(folder) for name, folder in folders.items()}
    if recipes:
        for name, path in catalogue.recipes().items():
            recipe = read_recipe(path)
            entries.setdefault(name, (recipe["algo"]["name"], recipe["env"]["id"], None))
    rows = [(name, *entry) for name, entry in sorted(entries.items())]
    shown = [(*(cell or "-" for cell in row[:3]), "-" if row[3] is None else f"{row[3]:.4g}") for row in rows]
    data = [dict(zip(("name", "algorithm", "env", "mean"), row, strict=True)) for row in rows]
    return Report(data, table([("NAME", "ALGORITHM", "ENVIRONMENT", "MEAN RETURN"), *shown]))


@click.command()
@click.argument("agent")
@click.option("--out", metavar="DIR", help="Copy it to this new or empty folder.")
@reports
def pull(agent: str, out: str | None) -> Report:
    """Fetch AGENT, a catalogue name or OWNER/NAME[@REVISION] on the Hub, and check its weights."""
    from agentzoo import zoo

    pulled = zoo.pull(agent, out=out)
    return Report(pulled, f"{pulled.name} is in {pulled.path}")


@click.command()
@click.argument("agent")
@reports
def remove(agent: str) -> Report:
    """Delete AGENT from the local store: one revision if it is named, or else all."""
    from agentzoo import zoo

    gone = zoo.remove(agent)
    return Report({"name": agent, "removed": gone}, "\n".join(f"Removed {path}" for path in gone))


@click.command()
@click.argument("agent")
@reports
def info(agent: str) -> Report:
    """Show what AGENT is, how it scores and how it was trained."""
    from agentzoo.zoo.store import checked_manifest, locate

    folder = locate(agent, weights=False).path
    manifest = checked_manifest(folder)
    rows = [
        ("Name", manifest.name),
        ("Algorithm", manifest.algorithm),
        ("Environment", f"{manifest.env.id} {manifest.env.kwargs or ''}"),
        ("Spaces", str(manifest.spaces)),
        ("Policy", f"{manifest.policy.network.name} network, {manifest.policy.head.name} head"),
        *((f"Score ({score.protocol.name})", describe_score(score)) for score in manifest.results),
    ]
    if trained := manifest.provenance:
        rows.append(("Training", f"{trained.steps:,} steps, seed {trained.seed}, on {trained.hardware}"))
        if trained.started_from:
            earlier = f", after {trained.earlier.steps:,} steps" if trained.earlier else ""
            rows.append(("Fine-tuned from", trained.started_from + earlier))
    if origin := manifest.origin:
        rows.append(("Origin", f"{origin.source}, trained with {origin.tool}"))
    if manifest.stated_licence:
        rows.append(("Licence", manifest.stated_licence))
    text = table([*rows, ("Folder", str(folder))])
    return Report(manifest.model_dump(mode="json"), f"{text}\n\n{manifest.description}".strip())


COMMANDS = [list_agents, pull, remove, info]
