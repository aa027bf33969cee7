"""The model card, generated from the manifest so that it cannot claim anything else."""

import re
import shlex
from collections.abc import Collection, Mapping
from typing import Any

from agentzoo.registry.limits import parse_recipe
from agentzoo.zoo.card_metadata import render_metadata
from agentzoo.zoo.manifest import CURVE, RECIPE, VIDEO, Manifest, Origin, Protocol, Provenance, Score
from agentzoo.zoo.references import Reference

RECIPE_TABLES = {"algo": "Algorithm", "network": "Network", "exploration": "Exploration", "env": "Environment"}
CHANGED = "That uses the final settings throughout. This run changed some on its way, so a repeat may differ."


def plain(text: object) -> str:
    """Keep text on one line, and out of Markdown's and HTML's syntax."""
    one_line = " ".join(str(text).split()).replace("&", "&amp;").replace("<", "&lt;").replace(">", "&gt;")
    return re.sub(r"([\\`*\[\]|#$~]|(?<![^\W_])_|_(?![^\W_]))", r"\\\1", one_line)  # `_` inside a word is no syntax


def render_card(manifest: Manifest, recipe: str | None, address: str = "", pictures: Collection[str] = ()) -> str:
    """`address` is a catalogue name or Hub repository. `pictures` names those that lie beside the card."""
    sections = [
        render_metadata(manifest),
        f"# {plain(manifest.name)}",
        f"An agent for {plain(manifest.env.id)}, trained with {plain(manifest.algorithm)}. "
        f"{plain(manifest.description)}".strip(),
        f"[Watch it play]({VIDEO})." if VIDEO in pictures else "",
        *_scores(manifest),
        *_commands(manifest, address, recipe is not None),
        *(_training(manifest.provenance, CURVE in pictures) if manifest.provenance else []),
        *(_settings(manifest, parse_recipe(recipe, RECIPE)) if recipe else []),
        *(_credit(manifest.origin, manifest.provenance is not None) if manifest.origin else []),
    ]
    return "\n\n".join(filter(None, sections)) + "\n"


def _bullets(facts: Mapping[str, object]) -> str:
    return "\n".join(f"- {label}: {plain(fact)}" for label, fact in facts.items() if fact)


def terms(manifest: Manifest, score: Score) -> str:
    """All that someone who compares this score with another must know, besides the environment's id."""
    env, protocol = manifest.env, score.protocol
    parts = [
        score.conditions or _describe(env.kwargs | protocol.env_kwargs),
        *(f"wrapped in {_describe(wrapper.model_dump())}" for wrapper in env.wrappers),
        f"at most {protocol.max_steps:,} steps" * (protocol.max_steps < Protocol(name="").max_steps),
        protocol.actions,
    ]
    return "; ".join(filter(None, parts))


def _scores(manifest: Manifest) -> list[str]:
    if not manifest.results:
        return ["## Score", "These weights have not been evaluated."]
    rows = ["| Protocol | Mean return | 95% interval | Standard deviation | Episodes | Seed |", "|---" * 6 + "|"]
    rules = []
    for score in manifest.results:
        protocol, digits = score.protocol, 1 if abs(score.mean) >= 10 else 2
        mean, std, *ends = (f"{number:.{digits}f}" for number in (score.mean, score.std, *(score.ci95 or ())))
        cells = plain(protocol.name), f"**{mean}**", " to ".join(ends) or "none", std, score.episodes, score.seed
        rows.append("| " + " | ".join(map(str, cells)) + " |")
        rules.append(f"- Under {plain(protocol.name)}: {plain(score.env)}; {plain(terms(manifest, score))}.")
    return [
        "## Score",
        "\n".join(rows),
        "\n".join(rules),
        "These episodes played no part in choosing the weights.",
        _value_gap(manifest, manifest.results[0]),
    ]


def _value_gap(manifest: Manifest, score: Score) -> str:
    if score.value is None:
        return ""
    units = []
    if objective := manifest.objective:
        units = [f"discount {objective.gamma:g}"]
        units += ["clipped rewards"] * objective.clip_rewards + ["up to a lost life"] * objective.life_loss_terminates
    gap = score.value.predicted - score.value.earned
    return (
        f"Over the states that it visited, the agent predicted a mean value of {score.value.predicted:.4g} and earned "
        f"a discounted return of {score.value.earned:.4g}, a gap of {gap:+.3g}"
        + (f" ({', '.join(units)})." if units else ".")
    )


def _commands(manifest: Manifest, address: str, has_recipe: bool) -> list[str]:
    agent = shlex.quote(" ".join(address.split()) or ".")
    module, colon, _ = " ".join(manifest.env.id.split()).partition(":")
    trust = f" --trust {shlex.quote(module)}" * bool(colon)
    lines = [f"agentzoo enjoy {agent}{trust}"]
    for score in manifest.results[:1]:
        lines += [
            f"agentzoo evaluate {agent} --episodes {score.episodes} --seed {score.seed}",
            f"agentzoo verify {agent}",
        ]
    training = [f"agentzoo train {agent}"]
    if reference := Reference.match(address):
        folder = f"./{reference.repo.partition('/')[2]}"
        training = [f"agentzoo pull {agent} --out {folder}", f"agentzoo train {folder}"]
    training[-1] += trust
    if start := manifest.provenance and manifest.provenance.started_from:
        in_catalogue = address and not reference  # which then holds the starting agent too
        training[-1] += f" --init {shlex.quote(' '.join(start.split())) if in_catalogue else 'STARTING_AGENT'}"
    needs = [f"the module {module}, which its environment comes from"] * bool(colon)
    needs += [f"the plugin package {package}" for package in sorted(set(manifest.packages.values()))]
    where = "With agentzoo installed" if address else "In this folder, with agentzoo installed"
    return [
        "## Use it",
        f"To play, it needs code that you must install and trust: {plain('; '.join(needs))}." * bool(needs),
        f"The agent is only data, so opening it runs none of its author's code. {where}:",
        "```sh\n" + "\n".join(lines) + "\n```",
        *(["To train it again from its recipe:", "```sh\n" + "\n".join(training) + "\n```"] if has_recipe else []),
        CHANGED * bool(has_recipe and manifest.provenance and manifest.provenance.changes),
    ]


def _duration(seconds: float) -> str:
    return f"{seconds / 60:.0f} minutes" if seconds >= 180 else f"{seconds:.{int(seconds < 2)}f} seconds"


def _training(provenance: Provenance, has_curve: bool) -> list[str]:
    total = provenance.total
    facts = {
        "Fine-tuned from": provenance.started_from,
        "Steps": f"{provenance.steps:,}, in a run of {provenance.run_steps:,}",
        "Updates in the run": f"{provenance.updates:,}",
        "Wall time": _duration(provenance.seconds),
        "With the earlier training": provenance.earlier and f"{total.steps:,} steps and {_duration(total.seconds)}",
        "Hardware": provenance.hardware,
        "Seed": f"{provenance.seed} ({provenance.seeds_tried} tried)",
        "Versions": ", ".join(f"{package} {version}" for package, version in provenance.versions.items()),
    }
    changes = [
        f"- Changed at step {change.step:,}: {plain(f'{change.key}, from {_item(change.old)} to {_item(change.new)}')}"
        for change in provenance.changes
    ]
    dot = " The dot marks these weights." if provenance.steps in dict(provenance.curve) else ""
    stage = "fine-tuning, whose steps alone are counted" if provenance.started_from else "training"
    curve = [f"![Learning curve]({CURVE})", f"The mean return at each check during {stage}.{dot}"]
    return ["## Training", *(curve if has_curve else []), "\n".join([_bullets(facts), *changes])]


def _describe(value: Any) -> str:
    """A table as `name, key value, ...`."""
    if isinstance(value, list):
        return f"({', '.join(map(_describe, value))})"
    if not isinstance(value, dict):
        return f"{value:,}" if type(value) is int and abs(value) >= 10_000 else str(value)
    items = []
    for key, item in value.items():
        if key in ("name", "id") or item is True:
            items.append(key if item is True else str(item))
        elif item not in ("", [], {}):
            items.append(f"{key} {_item(item)}")
    return ", ".join(items)


def _item(value: Any) -> str:
    return f"({_describe(value)})" if isinstance(value, dict) else _describe(value)


def _settings(manifest: Manifest, tables: dict[str, Any]) -> list[str]:
    facts = {}
    for key, label in RECIPE_TABLES.items():
        table = tables.get(key, "")
        if isinstance(table, dict):
            # `normalise_clip` says nothing while `normalise` is off.
            off = tuple(f"{name}_" for name, value in table.items() if value is False)
            table = {name: value for name, value in table.items() if not f"{name}_".startswith(off)}
        facts[label] = _describe(table)
    if manifest.policy.head.name == "table":
        facts["Network"] = "none; the values are in a table"
    if steps := tables.get("average_steps"):
        facts["Saved weights"] = f"a moving average over up to {_describe(steps)} steps"
    return ["## Recipe", f"The main settings; [{RECIPE}]({RECIPE}) has them all.", _bullets(facts)]


def _credit(origin: Origin, fine_tuned: bool) -> list[str]:
    facts = {
        "Trained with": origin.tool,
        "Source": origin.source,
        "Licence": origin.licence or "the source states none",
    }
    notices = [f"- Note: {plain(notice)}" for notice in origin.notices]
    role = (
        "This agent was fine-tuned from another tool's."
        if fine_tuned
        else "agentzoo converted this agent, and did not train it."
    )
    return ["## Credit", role, "\n".join([_bullets(facts), *notices])]
