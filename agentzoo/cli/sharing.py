"""Commands that publish agents, find them on the Hub and check their claims."""

from typing import Any

import click

import agentzoo
from agentzoo.cli.common import WHOLE, Report, reports, table, trust_option

private_option = click.option("--private", is_flag=True, help="Make a new repository private.")
licence_option = click.option("--licence", "--license", default="", metavar="ID", help="Such as mit or apache-2.0.")
video_option = click.option("--video/--no-video", default=True, help="Record replay.mp4.  [default: video]")


@click.command()
@click.argument("agent")
@click.argument("repo", metavar="OWNER/NAME")
@private_option
@click.option("--episodes", type=WHOLE, help="For the card's score.  [default: at least 100, or 30 from pixels]")
@click.option("--seed", type=WHOLE, help="Decides those episodes.  [default: that of the present score]")
@licence_option
@video_option
@trust_option
@reports
def push(agent: str, repo: str, **options: Any) -> Report:
    """Evaluate and record AGENT, and publish it on the Hugging Face Hub."""
    pushed = agentzoo.push(agent, repo, progress=True, **options)
    rows = [
        ("Published", pushed.url),
        ("Revision", pushed.revision),
        ("Mean return", f"{pushed.mean:.1f}"),
        ("Watch it", f"agentzoo enjoy {pushed.repo}"),
    ]
    return Report(pushed, table(rows))


@click.command("push-catalogue")
@click.argument("namespace")
@click.option("--folder", metavar="DIR", help="A catalogue other than the built-in one.")
@private_option
@licence_option
@video_option
@reports
def push_catalogue(namespace: str, **options: Any) -> Report:
    """Push every catalogue agent to NAMESPACE, and replace its local weights by a pointer to the Hub."""
    from agentzoo.sharing import publish_catalogue

    published = publish_catalogue(namespace, progress=True, **options)
    text = table((pushed.repo, pushed.revision) for pushed in published)
    return Report(published, text or f"Every entry already points to {namespace}.")


@click.command()
@click.option("--env", metavar="ID", help="Such as CartPole-v1.")
@click.option("--algo", metavar="NAME", help="Such as ddqn.")
@click.option("--any-library", is_flag=True, help="Also list agents that agentzoo cannot open.")
@click.option("--limit", type=WHOLE, default=1000, show_default=True, help="Keep this many, the most downloaded.")
@reports
def search(**options: Any) -> Report:
    """Find agents on the Hub. Their scores are claims, which `verify` checks."""
    found = agentzoo.search(**options)
    rows = [(one.repo, one.library or "-", one.env or "-", "-" if one.mean is None else one.mean) for one in found]
    text = table([("REPOSITORY", "LIBRARY", "ENVIRONMENT", "CLAIMED RETURN"), *rows])
    return Report(found, text if found else "No agents match. Environment ids are exact, such as CartPole-v1.")


@click.command()
@click.argument("agent")
@click.option("--episodes", type=WHOLE, help="How many to play.  [default: 100, or 30 from pixels]")
@click.option("--seed", type=WHOLE, help="Repeat an earlier check.  [default: a fresh one]")
@click.option("--env", metavar="ID", help="The successor of the agent's environment, if that is retired.")
@trust_option
@reports
def verify(agent: str, **options: Any) -> Report:
    """Test on fresh episodes whether AGENT earns the score on its card. Exits with 1 if not."""
    from agentzoo.sharing.verifying import MARGIN, SIGNIFICANCE

    verdict = agentzoo.verify(agent, progress=True, **options)
    sample = f"standard deviation {verdict.std:.2f}, {verdict.episodes} episodes, seed {verdict.seed}"
    test = f"the claim less a margin of {MARGIN:.0%} and the sampling error, one-sided at {SIGNIFICANCE}"
    rows = [
        ("Environment", verdict.env),
        ("Protocol", f"{verdict.protocol}: {verdict.conditions}"),
        ("Claimed", f"{verdict.claimed:.2f}"),
        ("Measured", f"{verdict.measured:.2f} ({sample})"),
        ("Needed", f"{verdict.threshold:.2f} ({test})"),
        ("Verdict", "The claim holds." if verdict.holds else "The claim does not hold."),
    ]
    return Report(verdict, table(rows), exit_status=int(not verdict.holds))


COMMANDS = [push, push_catalogue, search, verify]
