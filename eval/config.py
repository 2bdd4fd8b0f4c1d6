"""The one configuration under the flags and the Python API."""

from pathlib import Path

from pydantic import Field

from ..agents.settings import AgentSettings
from ..envs.settings import Settings, WorldSettings
from ..prompts.settings import PromptSettings


class LoopSettings(Settings):
    repeats: int = Field(default=1, ge=1, le=10_000)
    """Plays of each task, for mean@K and pass@K."""
    baselines: bool = False
    """Also play the floors and the expert on the same tasks, and show the player between them."""
    expert_labels: bool = False
    """Record what the expert would have done beside each decision, and report the agreement."""
    concurrency: int | None = Field(default=None, ge=1, le=1024)
    """Episodes in flight. The default suits the back end, and is 1 in measured and realtime modes."""
    out: Path | None = None
    """The run folder. By default a new one under runs/."""
    frames: bool = True
    """Keep the frames in the run folder. Without them, a frame is drawn again when it is asked for."""
    watch: bool = False
    """Show the play: each round on standard error, and a Doom window where there is a display."""


class RunConfig(LoopSettings, PromptSettings, WorldSettings, AgentSettings):
    """The settings of one run. Each has the name of its flag; only `model` and `env` are required."""
