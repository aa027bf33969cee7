"""Copy the best agent of RUN to model_cards/NAME, with the scores that the stored weights earn."""

import tempfile
from pathlib import Path

import click

import agentzoo
from agentzoo.policies import serialise
from agentzoo.zoo.files import write_folder
from agentzoo.zoo.folder import agent_files, read_files
from agentzoo.zoo.manifest import RECIPE, WEIGHTS

CATALOGUE = Path(__file__).parents[1] / "model_cards"
HALVE_FROM_BYTES = 1_000_000


@click.command(help=__doc__)
@click.argument("run")
@click.argument("name")
@click.option("--description", required=True, help="Say where the recipe goes beyond its paper's.")
@click.option("--seeds-tried", type=int, required=True, help="How many runs this one was picked from.")
@click.option("--episodes", default=100, show_default=True)
@click.option("--also", multiple=True, metavar="PROTOCOL", help="Score under this protocol too.")
@click.option("--also-episodes", default=100, show_default=True, help="Under each of those.")
def main(run, name, description, seeds_tried, episodes, also, also_episodes):
    agent = agentzoo.load(run)
    files = read_files(agent.path)
    weights, recipe = {file: files[file] for file in agent.manifest.sha256}, files[RECIPE].decode()
    recipe = recipe.replace("final_episodes = 0\n", f"final_episodes = {episodes}\n")  # so that a repeat is scored
    if len(weights[WEIGHTS]) > HALVE_FROM_BYTES:
        tensors = agent.policy.state_dict().items()
        weights[WEIGHTS] = serialise(
            {key: value.half() if key.startswith("model.") else value for key, value in tensors}
        )
    with tempfile.TemporaryDirectory() as scratch:
        write_folder(stored := Path(scratch, name), agent_files(agent.manifest, weights))
        results = [
            agentzoo.evaluate(stored, episodes=count, protocol=protocol, progress=True).score()
            for protocol, count in [(None, episodes), *((other, also_episodes) for other in also)]
        ]
    provenance = agent.manifest.provenance.model_copy(update={"seeds_tried": seeds_tried})
    changes = {"name": name, "description": description, "licence": "mit", "results": results, "provenance": provenance}
    write_folder(
        CATALOGUE / name, agent_files(agent.manifest.model_copy(update=changes), weights, recipe, address=name)
    )
    click.echo(f"{name}: " + ", ".join(f"{score.mean:.2f} under {score.protocol.name}" for score in results))


if __name__ == "__main__":
    main()
