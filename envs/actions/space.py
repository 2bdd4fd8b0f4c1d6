"""What the harness asks of a world's actions."""

import re
from abc import ABC, abstractmethod
from collections.abc import Sequence
from typing import Any, Protocol

TOOL = "act"
"""The name of the function that a model is offered."""


class ActionSpace(ABC):
    """A world's actions. `Buttons` and `Commands` suit most worlds."""

    labels: tuple[str, ...] = ()
    """Every action, by its id. It is empty where a game takes any text."""
    noop: str | None = None
    """The label that does nothing, if there is one."""
    description: str
    """What an action looks like, in words that complete "An action is"."""

    @abstractmethod
    def label(self, name: str) -> str | None:
        """The action that a person or a program means by this name or id, or `None` if there is none."""

    @abstractmethod
    def reader(self, admissible: Sequence[str]) -> "Reader":
        """Reads a model's words while these actions are admissible."""

    def tool_schema(self, choices: Sequence[str] = ()) -> dict[str, Any]:
        """A function in OpenAI's `tools` format, whose calls the lenient parser reads. It lists any `choices`."""
        action = {"type": "string", "description": f"The action to play. An action is {self.description}."}
        properties = {"action": action | ({"enum": list(choices)} if choices else {})}
        parameters = {"type": "object", "properties": properties, "required": ["action"], "additionalProperties": False}
        function = {"name": TOOL, "description": "Play one action in the game.", "parameters": parameters}
        return {"type": "function", "function": function}


class Reader(Protocol):
    """What the lenient parser asks once it has found an answer. Every text has been through `normalise`."""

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
