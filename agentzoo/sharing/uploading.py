"""Writing to the Hub: first make sure that it will be allowed, then send everything in one commit."""

from collections.abc import Mapping
from dataclasses import dataclass

from huggingface_hub import CommitOperation, CommitOperationAdd, CommitOperationDelete, ModelInfo, get_token

from agentzoo.errors import AgentZooError
from agentzoo.zoo import connection
from agentzoo.zoo.card_metadata import LIBRARY
from agentzoo.zoo.connection import LOG_IN, HubError, api, asking
from agentzoo.zoo.folder import TEXT_FILES
from agentzoo.zoo.manifest import CRITIC, VIDEO

COMMIT_PATIENCE = 120.0  # seconds; the Hub checks a commit before it answers


@dataclass(frozen=True)
class Account:
    name: str
    namespaces: frozenset[str]  # its own and its organisations', in lower case
    read_only: bool  # as far as the token says; only the Hub's answer shows that it may write


def log_in(subject: str) -> Account:
    if not get_token():
        raise AgentZooError(
            f"You are not logged in: there is no Hugging Face token to push to {subject} with. {LOG_IN}"
        )
    with asking(subject):
        who = api().whoami()
        names = [who["name"], *(organisation["name"] for organisation in who.get("orgs", []))]
        role = who.get("auth", {}).get("accessToken", {}).get("role")
        return Account(names[0], frozenset(name.lower() for name in names), read_only=role == "read")


def claim(account: Account, repo: str, private: bool) -> None:
    """Create the repository if it is new, and refuse if this account should not write an agent to it."""
    if account.read_only:
        raise _refusal(account, repo)
    try:
        with asking(repo):
            api().create_repo(repo, private=private or None, exist_ok=True)
        _check_write_access(repo)
    except HubError as error:
        raise _refusal(account, repo) if error.status in (401, 403) else error from None
    info = _describe(repo)
    if private and info.private is False:
        raise AgentZooError(f"{repo} exists and is public. Make it private on the Hub, or push to another name.")
    if info.library_name not in (None, LIBRARY):
        raise AgentZooError(f"{repo} holds a {info.library_name} model, which this would overwrite. Use another name.")


def _describe(repo: str) -> ModelInfo:
    try:
        with asking(repo):
            return api().model_info(repo, timeout=connection.PATIENCE)
    except HubError as error:
        if error.status != 404:
            raise
        return ModelInfo(id=repo)  # it has no commit yet


def _check_write_access(repo: str) -> None:
    """`create_repo` accepts any existing repository that the token can read."""
    try:
        with asking(repo):
            api().auth_check(repo, write=True)
    except HubError as error:
        if error.status != 404:  # a server without this check refuses at the commit
            raise


def _refusal(account: Account, repo: str) -> AgentZooError:
    owner, name = repo.split("/")
    if owner.lower() not in account.namespaces:
        return AgentZooError(
            f"The namespace {owner} is not yours: you are logged in as {account.name}. "
            f"Push to {account.name}/{name}, or to one of your organisations."
        )
    return AgentZooError(f"Your token is read-only for {repo}. Make one with write access on the Hub. Then: {LOG_IN}")


def upload(repo: str, files: Mapping[str, bytes], message: str) -> str:
    """Publish an agent's files, delete what is left of an earlier agent's, and return the commit."""
    try:
        present = {file.rfilename for file in _describe(repo).siblings or []}
        stale = sorted(present & ({*TEXT_FILES, CRITIC, VIDEO} - files.keys()))
        operations: list[CommitOperation] = [CommitOperationAdd(name, content) for name, content in files.items()]
        operations += map(CommitOperationDelete, stale)
        with asking(repo, COMMIT_PATIENCE):
            return api().create_commit(repo, operations, commit_message=message).oid
    except (HubError, RuntimeError, OSError) as error:  # the last two are from the Xet uploader
        raise AgentZooError(
            f"The push to {repo} did not finish. {error}\nYour agent is unchanged: repeat the command."
        ) from None
