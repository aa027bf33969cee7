"""The model card, generated from the manifest so that it cannot claim anything else."""

import re
import shlex

import yaml

from agentzoo.zoo.manifest import RECIPE, Manifest, Provenance, Score


def plain(text: object) -> str:
    """Keep text on one line, and out of Markdown's and HTML's syntax."""
    one_line = " ".join(str(text).split()).replace("&", "&amp;").replace("<", "&lt;").replace(">", "&gt;")
    return re.sub(r"([\\`*_\[\]|#$~])", r"\\\1", one_line)


def render_card(manifest: Manifest, recipe: str | None) -> str:
    name = shlex.quote(" ".join(manifest.name.split()))
    sections = [
        f"---\n{yaml.safe_dump(_metadata(manifest), sort_keys=False, allow_unicode=True)}---",
        f"# {plain(manifest.name)}",
        f"A {plain(manifest.algorithm)} agent for {plain(manifest.env.id)}. {plain(manifest.description)}".strip(),
        "## Score",
        _scores(manifest.results),
        "## Use it",
        "The folder holds only data: safetensors weights and a JSON manifest. In it, with agentzoo installed:",
        "```sh\nagentzoo enjoy .\nagentzoo evaluate .\n"
        + (f"agentzoo train {RECIPE} --out runs/{name}\n" if recipe else "")
        + "```",
    ]
    if manifest.provenance:
        sections += ["## Training", _training(manifest.provenance)]
    return "\n\n".join(sections) + "\n"


def _metadata(manifest: Manifest) -> dict[str, object]:
    task = "reinforcement-learning"
    results = [
        {
            "task": {"type": task, "name": task},
            "dataset": {"name": score.env, "type": score.env},
            "metrics": [
                {"type": "mean_reward", "name": "mean_reward", "value": f"{score.mean:.2f} +/- {score.std:.2f}"}
            ],
        }
        for score in manifest.results[:1]
    ]
    return {
        "library_name": "agentzoo",
        "pipeline_tag": task,
        "tags": [manifest.env.id, manifest.algorithm, task, f"deep-{task}"],
        **({"model-index": [{"name": manifest.name, "results": results}]} if results else {}),
    }


def _scores(scores: list[Score]) -> str:
    if not scores:
        return "These weights have not been evaluated."
    rows = ["| Protocol | Mean return | 95% interval | Standard deviation | Episodes | Seed |", "|---" * 6 + "|"]
    rules = []
    for score in scores:
        protocol = score.protocol
        interval = f"{score.ci95[0]:.1f} to {score.ci95[1]:.1f}" if score.ci95 else "none"
        cells = plain(protocol.name), f"**{score.mean:.1f}**", interval, f"{score.std:.1f}", score.episodes, score.seed
        rows.append("| " + " | ".join(map(str, cells)) + " |")
        terms = score.env, score.conditions or f"at most {protocol.max_steps:,} steps", protocol.actions
        rules.append(f"- Under {plain(protocol.name)}: {plain('; '.join(terms))}.")
    return "\n".join([*rows, "", *rules, "", "These episodes played no part in choosing the weights."])


def _training(provenance: Provenance) -> str:
    minutes = provenance.seconds / 60
    facts = {
        "Steps": f"{provenance.steps:,}, in a run of {provenance.run_steps:,}",
        "Updates in the run": f"{provenance.updates:,}",
        "Wall time": f"{minutes:.0f} minutes" if minutes >= 3 else f"{provenance.seconds:.0f} seconds",
        "Hardware": provenance.hardware,
        "Seed": f"{provenance.seed} ({provenance.seeds_tried} tried)",
        "Versions": ", ".join(f"{package} {version}" for package, version in provenance.versions.items()),
    }
    lines = [f"- {label}: {plain(fact)}" for label, fact in facts.items()]
    lines += [
        f"- Changed at step {change.step:,}: {plain(change.key)}, from {plain(change.old)} to {plain(change.new)}"
        for change in provenance.changes
    ]
    return "\n".join(lines)
