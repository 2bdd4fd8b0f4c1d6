"""The settings that choose a prompt."""

from pydantic import Field

from ..envs.settings import Settings


class PromptSettings(Settings):
    prompt: str = "default"
    """A built-in template's name, or a Jinja file. `agent-eval prompts` lists the built-in ones."""
    history: int | None = Field(default=None, ge=0, le=10_000)
    """Earlier rounds given to the template. Default 0 in Doom and 2 in ALFWorld, unless the template states its own."""
