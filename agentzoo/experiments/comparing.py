"""Set agents, runs and sweeps side by side."""

import dataclasses
import json
import logging
import math
import os
from collections.abc import Collection, Iterator, Mapping, Sequence
from pathlib import Path

from agentzoo.environments import EnvFactory
from agentzoo.environments.opening import FACTORY_ID
from agentzoo.errors import AgentZooError, SettingsError, UnknownNameError, require_extra
from agentzoo.experiments.comparisons import Comparison, Interval
from agentzoo.experiments.groups import Group, Sources, find_groups
from agentzoo.experiments.judging import Judge, Measure, Terms, differences
from agentzoo.experiments.outputs import FIGURES, output_file
from agentzoo.progress import progress_bar
from agentzoo.registry import validate
from agentzoo.zoo.files import write_file
from agentzoo.zoo.published import baselines

log = logging.getLogger(__name__)

TEXTS = {
    ".md": Comparison.to_markdown,
    ".csv": Comparison.to_csv,
    ".json": lambda comparison: json.dumps(dataclasses.asdict(comparison), indent=2) + "\n",
}


def compare(
    sources: Sources,
    *,
    score: Measure = "best",
    baseline: str | None = None,
    episodes: int | None = None,
    seed: int = 0,
    protocol: str | None = None,
    env: str | EnvFactory | None = None,
    replay: bool = False,
    references: Mapping[str, Interval] | None = None,
    out: str | os.PathLike[str] | Sequence[str | os.PathLike[str]] = (),
    trust: Collection[str] = (),
    progress: bool = False,
) -> Comparison:
    """Score sweeps, runs and agents on the same episodes, and say how each differs from the `baseline`, or the first.

    Runs that differ only by seed make one row. A run's own score is used if it was earned on just these terms, unless
    `replay` is set; all other agents are played. `references` gives the scores that count as 0 and 1 in an environment.
    `out` names files to write: .md, .csv, .json, or a figure.
    """
    require_extra("Comparing", "plots", "scipy")
    from agentzoo.experiments import summaries

    files = [output_file(name, [*TEXTS, *FIGURES]) for name in ([out] if isinstance(out, str | os.PathLike) else out)]
    if any(path.suffix.lower() in FIGURES for path in files):
        require_extra("A figure", "plots", "matplotlib")
    terms = {"score": score, "episodes": episodes, "seed": seed, "protocol": protocol, "replay": replay}
    checked, groups = validate(Terms, terms), find_groups(sources)
    flags = list(_drop_unfinished(groups))
    if not (groups := [group for group in groups if group.members]):
        raise AgentZooError("None of these runs has finished. Run the sweep again, or `agentzoo resume` them.")
    by_env = _by_environment(groups, env)
    if baseline is not None and baseline not in (names := [group.name for group in groups]):
        raise UnknownNameError("baseline", baseline, names)
    _check_references(references or {}, by_env)
    judges = {
        task: Judge([member for group in same for member in group.members], checked, env, trust)
        for task, same in by_env.items()
    }
    rows, done = [], 0
    with progress_bar("Scoring", sum(len(group.members) for group in groups), progress) as show:
        for task, judge in judges.items():
            flags += [f"On {task}, {sentence}" for sentence in differences(by_env[task], judge)]
            for group in by_env[task]:
                scores = []
                for member in group.members:
                    scores.append(judge.score(member))
                    show(done := done + 1, group.name)
                reference = (references or {}).get(task) or _random_and_human(group, task, judge)
                played = None if score == "curve" else judge.episodes
                rows.append(summaries.row(group.name, task, judge.protocol.name, played, scores, reference))
    comparison = summaries.summarise(score, rows, baseline, flags)
    if baseline is not None and not comparison.improvements:
        log.warning("Nothing is set against %s: that takes two rows in one environment, of two seeds each.", baseline)
    for path in files:
        _write(comparison, path)
    return comparison


def _drop_unfinished(groups: list[Group]) -> Iterator[str]:
    for group in groups:
        seeds = len(group.planned | {member.seed for member in group.members})
        group.members = [member for member in group.members if member.finished]
        if missing := seeds - len(group.members):
            yield (
                f"{group.title} leaves out {missing} of {seeds} runs, which failed or have not finished. "
                "The rest may flatter it."
            )
        if group.repeats:
            yield f"{group.title} leaves out {group.repeats} of its runs, since another has the same recipe and seed."


def _by_environment(groups: list[Group], env: str | EnvFactory | None) -> dict[str, list[Group]]:
    by_env: dict[str, list[Group]] = {}
    moved = env is not None and len({group.env for group in groups}) > 1
    for group in groups:
        group.name += f" from {group.env}" * moved
        task = group.env if env is None else env if isinstance(env, str) else FACTORY_ID
        by_env.setdefault(task, []).append(group)
    return by_env


def _check_references(references: Mapping[str, Interval], envs: Collection[str]) -> None:
    for env, pair in references.items():
        if env not in envs:
            raise UnknownNameError("environment among these agents:", env, envs)
        numbers = isinstance(pair, Sequence) and all(isinstance(end, int | float) for end in pair)
        if not (numbers and len(pair) == 2 and pair[0] < pair[1] and math.isfinite(pair[1] - pair[0])):
            raise SettingsError(f"The reference for {env} should be two scores, the lower first, such as {env}=22,500.")


def _random_and_human(group: Group, task: str, judge: Judge) -> Interval | None:
    known = baselines(group.members[0].manifest.env.model_copy(update={"id": task}), judge.protocol)
    return (known.random, known.human) if known else None


def _write(comparison: Comparison, path: Path) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    if render := TEXTS.get(path.suffix.lower()):
        write_file(path, render(comparison))
    else:
        from agentzoo.experiments import charts

        charts.save(charts.scores(comparison), path)
