"""How a Hub repository is named: `owner/name`, or `owner/name@revision`."""

import re
from dataclasses import dataclass

from agentzoo.errors import AgentZooError

DEFAULT_BRANCH = "main"
COMMIT = "[0-9a-f]{40}"

# The Hub's own rules, which also make each part a safe folder name.
_PART = r"(?!.*(?:--|\.\.))\w(?:[\w.-]{0,94}\w)?"
_REFERENCE = re.compile(rf"({_PART}/{_PART})(?<!\.git)(?:@(\w[\w./+-]{{0,199}}))?", re.ASCII)


@dataclass(frozen=True)
class Reference:
    repo: str
    revision: str = ""  # a branch, tag or commit; empty if none was given

    @classmethod
    def match(cls, text: str) -> "Reference | None":
        found = _REFERENCE.fullmatch(text)
        return cls(found[1], found[2] or "") if found else None

    @classmethod
    def parse(cls, text: str) -> "Reference":
        if reference := cls.match(text):
            return reference
        raise AgentZooError(
            f"{text!r:.120} is not a Hub repository. Write OWNER/NAME, with letters, digits, dots and dashes."
        )

    def __str__(self) -> str:
        return f"{self.repo}@{self.revision}" if self.revision else self.repo
