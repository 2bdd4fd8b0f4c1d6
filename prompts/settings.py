"""The settings that choose a prompt."""

from pathlib import Path
from typing import Annotated

from pydantic import Field, JsonValue, field_validator

from ..envs.pairs import Pairs, read_pair
from ..envs.settings import Settings, Trait

MAX_HISTORY = 10_000


class PromptSettings(Settings):
    prompt: Annotated[str, Trait.BY_CONTENT] = "default"
    """A built-in template's name, a file in Jinja or a Python format string, or such a template's own text.
    `agent-eval prompts` lists the built-in ones."""
    history: Annotated[int | None, Trait.ADJUSTABLE] = Field(default=None, ge=0, le=MAX_HISTORY)
    """Earlier rounds given to the template. By default as the template says, or else the environment."""
    var: Pairs = ()
    """A variable of your own template, as NAME=VALUE. A value that is JSON, such as 3 or true, is read as such."""
    without: tuple[str, ...] = ()
    """A block of the template to leave out. Repeat the flag for several."""
    examples: Annotated[Path | None, Trait.BY_CONTENT] = None
    """A JSON file of worked examples by task type, as ReAct and AgentBench have them, for a template that shows any."""
    keep_chat: bool = False
    """Send the whole chat so far before each round's messages."""
    system: Annotated[bool, Trait.ADJUSTABLE] = True
    """Send a template's system message in that role. --no-system puts it at the start of the user's message."""
    verbatim: bool = False
    """Keep the white space at the ends of each message, which is otherwise trimmed, and an empty turn of the model."""

    @field_validator("without", mode="before")
    @classmethod
    def _one_as_list(cls, value: object) -> object:
        return [value] if isinstance(value, str) else value

    @property
    def variables(self) -> dict[str, JsonValue]:
        return dict(map(read_pair, self.var))
