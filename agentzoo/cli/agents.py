"""Commands that find and describe agents."""

import click

from agentzoo.cli.common import Report, describe_score, reports, table


@click.command("list")
@click.option("--recipes", is_flag=True, help="List what `train` takes by name, with or without weights.")
@reports
def list_agents(recipes: bool) -> Report:
    """List the catalogue."""
    from agentzoo.registry import read_recipe
    from agentzoo.zoo import catalogue, read_manifest

    manifests = {name: read_manifest(folder) for name, folder in catalogue.agents().items()}
    entries = {name: (manifest.algorithm, manifest.env.id, manifest.mean) for name, manifest in manifests.items()}
    if recipes:
        for name, path in catalogue.recipes().items():
            recipe = read_recipe(path)
            entries.setdefault(name, (recipe["algo"]["name"], recipe["env"]["id"], None))
    rows = [(name, *entry) for name, entry in sorted(entries.items())]
    shown = [(*row[:3], "-" if row[3] is None else f"{row[3]:.1f}") for row in rows]
    data = [dict(zip(("name", "algorithm", "env", "mean"), row, strict=True)) for row in rows]
    return Report(data, table([("NAME", "ALGORITHM", "ENVIRONMENT", "MEAN RETURN"), *shown]))


@click.command()
@click.argument("agent")
@reports
def pull(agent: str) -> Report:
    """Check AGENT's weights and put it in the local store."""
    from agentzoo import zoo

    pulled = zoo.pull(agent)
    return Report(pulled, f"{pulled.name} is in {pulled.path}")


@click.command()
@click.argument("agent")
@reports
def info(agent: str) -> Report:
    """Show what AGENT is, how it scores and how it was trained."""
    from agentzoo.zoo import locate, read_manifest

    folder = locate(agent).path
    manifest = read_manifest(folder)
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
    text = table([*rows, ("Folder", str(folder))])
    return Report(manifest.model_dump(mode="json"), f"{text}\n\n{manifest.description}".strip())


COMMANDS = [list_agents, pull, info]
