"""What the parser asks of a world."""

import re
from collections.abc import Sequence
from typing import Protocol


class ActionSpace(Protocol):
    """How one world's actions are spelt. Every text that it is given has been through `normalise`."""

    def whole(self, text: str) -> str | None:
        """The action, if the text is one and nothing else."""
        ...

    def marked(self, content: str) -> str | None:
        """The action of a marked answer, which may go on with a remark."""
        ...

    def called(self, name: str, arguments: Sequence[str]) -> str | None:
        """The action of a tool call with at least one argument. Its name may or may not be part of the action."""
        ...

    @property
    def pattern(self) -> re.Pattern[str]:
        """Matches one mention of an action in prose."""
        ...

    def actions(self, sentence: str, mentions: list[re.Match[str]]) -> set[str | None]:
        """The actions that these mentions make up, with `None` for an impossible or doubtful one."""
        ...
