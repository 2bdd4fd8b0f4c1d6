"""What a run records of its protocol."""

from pathlib import PurePath
from typing import Literal

from pydantic import BaseModel, JsonValue

from ...envs.settings import Settings, flag

Origin = Literal["ours", "paper", "other"]
_PROMPTS = {"ours": "in agent-eval's words, not the paper's", "paper": "the paper's", "other": "the user's own"}
_EXAMPLES = {"ours": "agent-eval's", "paper": "the paper's", "other": "the user's own"}


class Published(Settings):
    """A score that a paper gives under this protocol."""

    model: str
    source: str
    success: dict[str, float]
    """In percent, by split."""


class Deviation(BaseModel):
    protocol: JsonValue
    run: JsonValue


class ProtocolRecord(BaseModel):
    name: str
    settings: dict[str, JsonValue]
    """Those that it fixes."""
    deviations: dict[str, Deviation] = {}
    prompt: Origin | None = None
    examples: Origin | None = None
    """Each is `None` where the player is shown none."""
    published: list[Published] = []

    def sentences(self) -> list[str]:
        texts = [f"prompt is {_PROMPTS[self.prompt]}"] if self.prompt else []
        texts += [f"examples are {_EXAMPLES[self.examples]}"] if self.examples else []
        said = [f"Protocol {self.name}: the {', and the '.join(texts)}."] if texts else []
        if self.deviations:
            changes = (
                f"{flag(name)} {_shown(d.run)} (not {_shown(d.protocol)})" for name, d in self.deviations.items()
            )
            said.append(f"It deviates from the protocol {self.name} in {', '.join(changes)}.")
        return said


def _shown(value: JsonValue) -> str:
    if value is None or value in ([], {}):
        return "unset"
    if isinstance(value, bool):
        return "on" if value else "off"
    return PurePath(value).name if isinstance(value, str) and value.startswith("/") else repr(value).strip("'")[:80]
