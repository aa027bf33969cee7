"""Requests to the Hub that fail within seconds, each kind of failure with its own message.

Importing huggingface_hub is slow, so other modules import this one only when they need the network.
"""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from huggingface_hub import HfApi, constants, errors, get_session, get_token
from huggingface_hub.utils import build_hf_headers, hf_raise_for_status, httpx

from agentzoo import __version__
from agentzoo.errors import AgentZooError
from agentzoo.zoo.card_metadata import LIBRARY

PATIENCE = 8.0  # seconds of silence after which the Hub counts as unreachable
LOG_IN = "Run `hf auth login`, or set HF_TOKEN."


class HubError(AgentZooError):
    def __init__(self, message: str, status: int | None = None) -> None:
        super().__init__(message)
        self.status = status  # of the Hub's answer; None if there was none


def api() -> HfApi:
    return HfApi(library_name=LIBRARY, library_version=__version__)


@contextmanager
def asking(subject: object, patience: float | None = None) -> Iterator[None]:
    """Give the requests in this block a time limit, and name `subject` if one fails."""
    if not (token := get_token() or "").isascii() or not token.isprintable():
        raise AgentZooError(f"Your Hugging Face token holds characters that no token has. {LOG_IN}")
    session = get_session()
    # Most of the client's calls take no timeout, and its session has none.
    usual, session.timeout = session.timeout, httpx.Timeout(patience or PATIENCE)
    try:
        try:
            yield
        except RuntimeError as error:  # the client wraps what stopped a large file's upload
            raise error.__cause__ or error from None
    except errors.HfHubHTTPError as error:
        message = _explain_refusal(error, subject, bool(token))
        raise HubError(_without(token, message), error.response.status_code) from None
    except errors.OfflineModeIsEnabled:
        raise HubError(f"HF_HUB_OFFLINE is set, so the Hub cannot be asked for {subject}. Unset it.") from None
    except (httpx.HTTPError, httpx.InvalidURL) as error:
        cause = "it did not answer in time" if isinstance(error, httpx.TimeoutException) else str(error).rstrip(".")
        message = f"Cannot reach the Hub at {constants.ENDPOINT} for {subject}: {cause}. Check the connection."
        raise HubError(_without(token, message)) from None
    except (ValueError, KeyError, TypeError, AttributeError) as error:  # how the client meets an answer it cannot use
        message = f"The Hub at {constants.ENDPOINT} gave an unusable answer for {subject}: {error!s:.300}"
        raise HubError(_without(token, message), status=200) from None
    finally:
        session.timeout = usual


@contextmanager
def get(url: str, params: Any = None) -> Iterator[Any]:
    """A streamed answer. The client's own downloads and listings would wait out a rate limit, however long."""
    headers = build_hf_headers(library_name=LIBRARY, library_version=__version__)
    with get_session().stream("GET", url, params=params, headers=headers) as response:
        hf_raise_for_status(response)
        yield response


def _without(token: str, message: str) -> str:
    return message.replace(token, "[token]") if token else message


def _explain_refusal(error: errors.HfHubHTTPError, subject: object, has_token: bool) -> str:
    status, headers = error.response.status_code, error.response.headers
    if isinstance(error, errors.GatedRepoError):
        then = "" if has_token else f" {LOG_IN}"
        return f"Access to {subject} is gated. Ask for it on the repository's page on the Hub.{then}"
    if isinstance(error, errors.RevisionNotFoundError):
        return f"The revision in {subject} does not exist. Give a branch, tag or commit of that repository."
    if isinstance(error, errors.RemoteEntryNotFoundError):
        return f"{subject} is missing from the Hub. Ask its owner to push the agent again."
    if status == 429:
        wait = f"in {seconds} seconds" if (seconds := headers.get("Retry-After", "")).isdecimal() else "later"
        then = "" if has_token else " The limit is higher once you log in."
        return f"The Hub's rate limit stopped the request for {subject}. Try again {wait}.{then}"
    # The Hub answers alike for an absent repository and for a private one that the caller may not see.
    if status == 401 and not has_token:
        return f"{subject} is private, or does not exist. Check the name. If it is private, log in: {LOG_IN}"
    if status == 401 and not isinstance(error, errors.RepositoryNotFoundError):
        return f"The Hub rejected your token as invalid or expired, when asked for {subject}. {LOG_IN}"
    if status in (401, 404):
        return f"{subject} was not found on the Hub: it does not exist, or it is private to others. Check the name."
    if status == 403:
        return f"The Hub denies you access to {subject}. Use a token that has the right to it."
    said = f" ({error.server_message:.200})" if error.server_message else ""
    return f"The Hub answered with error {status}{said} for {subject}. Try again later."
