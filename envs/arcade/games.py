"""What a Gymnasium game is to the harness, and the built-in ones."""

import tomllib
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

ANY = "gym"


@dataclass(frozen=True)
class Game:
    id: str
    title: str
    labels: Sequence[str]
    """By action id."""
    tics_per_s: float
    max_steps: int
    goal: str = "Score as many points as you can."
    rules: str = ""
    description: str = ""
    kwargs: Mapping[str, Any] = field(default_factory=dict)
    frame_skip: int = 1
    has_text: bool = False
    """Whether its observation can be written out."""
    idle_start_tics: int = 0
    """An episode starts after up to so many, where every seed would otherwise start alike."""
    flickers: bool = False
    """Whether it draws some things only at every other tic. A frame is then the brighter of the last two."""
    brief_actions: Sequence[str] = ()
    constants: Sequence[str] = ()
    """The constant actions among its floors, besides action 0."""
    packages: Sequence[str] = ()
    file_hashes: Mapping[str, str] = field(default_factory=dict)


_LISTED = tomllib.loads(Path(__file__).with_suffix(".toml").read_text())
_ATARI = _LISTED.pop("atari")
GAMES = {name: Game(**(_ATARI if values["id"].startswith("ALE/") else {}) | values) for name, values in _LISTED.items()}
