"""Write docs/agents.md from the catalogue's manifests and the published scores."""

from collections import Counter
from pathlib import Path

from agentzoo.experiments.gallery.standing import figure, short_count, standing_of
from agentzoo.zoo import read_manifest
from agentzoo.zoo.manifest import MANIFEST
from agentzoo.zoo.published import DOUBLE_DQN_PAPER, SB3_ZOO, human_normalised

ROOT = Path(__file__).parents[1]
PAGE = ROOT / "docs" / "agents.md"
COLUMNS = (
    "Agent",
    "Environment",
    "Steps",
    "Score",
    "95% interval",
    "Reference",
    "Difference",
    "Source's best, if another",
)
TEXT = """# The agents

`scripts/agents_table.py` writes this page from the catalogue.

{tally}.

{table}

## Reading the table

- **Score** is the mean return of episodes that played no part in choosing the weights: under the `nature`
  [protocol](evaluation.md#protocols) on Atari, and with greedy actions elsewhere. `agentzoo verify NAME` tests it.
- **Of human** places a score on a scale where random play is 0% and a person's 100%.
- **Steps** is when the weights were taken, with the steps of any agent that they were fine-tuned from. Each card gives
  the run's whole length, its hardware, the seeds tried, and where the recipe goes beyond its paper's. Most do, so the
  table compares agents, not algorithms.
- **Reference** is the published score of the same algorithm or, failing that, of its nearest relative, with its
  training steps. For a tabular task it is the exact mean return of value iteration's policy, at a discount of 0.99. A
  task with changed rules has none.
- **Difference** is *level* if its own 95% interval holds zero. That covers the luck of our episodes and, outside
  Atari, of the reference's. It does not cover the luck of training.

## Sources

{sources}

Gymnasium has retired the versions that are named beside some references. Their successors pose the same task with
corrections or a newer simulator, so those comparisons are approximate.
"""


def _published(score):
    older = f", {score.older_env.rpartition('-')[2]}" * bool(score.older_env)
    return f"{figure(score.mean)} ({score.label}, {short_count(score.steps)}{older})"


def _row(manifest, standing):
    score, reference = standing.score, standing.reference
    mean, against, difference = f"**{figure(score.mean)}**", "none", ""
    if standing.baselines:
        mean += f" ({human_normalised(score.mean, standing.baselines):.0%} of human)"
    if standing.verdict:
        published = standing.published
        against = _published(published) if published else f"{figure(reference.mean)} (value iteration)"
        verdict = "**short**" if standing.verdict == "short" else standing.verdict
        difference = f"{figure(score.mean - reference.mean, score.mean, '+')}, {verdict}"
    return (
        f"[{manifest.name}](../model_cards/{manifest.name}/README.md)",
        score.env,
        short_count(manifest.provenance.total.steps),
        mean,
        " to ".join(figure(end, score.mean) for end in score.ci95),
        against,
        difference,
        _published(standing.best) if standing.same and standing.best else "",
    )


def render():
    manifests = {path.parent: read_manifest(path.parent) for path in ROOT.glob(f"model_cards/*/{MANIFEST}")}
    agents = [(manifest, standing_of(folder, manifest)) for folder, manifest in manifests.items()]
    agents.sort(key=lambda agent: (not agent[0].spaces.images, agent[0].env.id, agent[0].name))
    rows = [COLUMNS, ["---"] * len(COLUMNS), *(_row(*agent) for agent in agents)]
    verdicts = Counter(standing.verdict for _, standing in agents)
    tally = f"The {len(agents)} agents against their references: " + ", ".join(
        f"{verdicts[name]} {name}" for name in ("ahead", "level", "short")
    )
    sources = {"Atari": DOUBLE_DQN_PAPER, "The others": SB3_ZOO}
    return TEXT.format(
        tally=tally + f", {verdicts[None]} without a verdict" * bool(verdicts[None]),
        table="\n".join(f"| {' | '.join(row)} |" for row in rows),
        sources="\n".join(f"- {tasks}: [{one.name}]({one.url}).\n  {one.method}" for tasks, one in sources.items()),
    )


if __name__ == "__main__":
    PAGE.write_text(render(), encoding="utf-8")
