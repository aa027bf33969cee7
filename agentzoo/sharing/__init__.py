"""Publish agents on the Hugging Face Hub, and check what others claim of theirs."""

from agentzoo.sharing.catalogue import publish_catalogue
from agentzoo.sharing.pushing import Pushed, push
from agentzoo.sharing.verifying import Verdict, verify

__all__ = ["Pushed", "Verdict", "publish_catalogue", "push", "verify"]
