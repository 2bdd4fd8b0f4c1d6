"""The one configuration under the flags and the Python API."""

from pathlib import Path

from pydantic import Field

from ..agents.settings import AgentSettings, SamplingSettings
from ..envs.process import GAME_TIMEOUT_S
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
    game_timeout_s: float = Field(default=GAME_TIMEOUT_S, ge=1, allow_inf_nan=False)
    """Seconds without an answer after which a game's process counts as hung, and is replaced."""


class SpendingSettings(Settings):
    token_limit: int | None = Field(default=None, ge=1)
    """Stop once prompts and replies add up to this many tokens. The run can be resumed with a higher limit."""
    prompt_price: float | None = Field(default=None, ge=0, allow_inf_nan=False)
    """The price of a million prompt tokens, in any currency. With --reply-price, the summary shows the cost."""
    reply_price: float | None = Field(default=None, ge=0, allow_inf_nan=False)
    """The price of a million reply tokens."""
    cached_price: float | None = Field(default=None, ge=0, allow_inf_nan=False)
    """The price of a million prompt tokens that the server had cached. By default --prompt-price."""


class ClusterSettings(Settings):
    ray: str | None = Field(default=None, min_length=1)
    """Play on a Ray cluster: its address, auto for the one that this machine is in, or local to start one here."""
    ray_workers: int | None = Field(default=None, ge=1, le=1024)
    """Ray workers. By default one for each GPU where the model is local, and otherwise one for each node."""


class DashboardSettings(Settings):
    tensorboard: Path | None = None
    """Write the metrics into this TensorBoard log folder."""
    wandb: str | None = Field(default=None, pattern=r"^[^/\\#?%:,]+(/.+)?$")
    """Send the metrics to Weights & Biases, as PROJECT or PROJECT/NAME. Runs with one NAME make one curve."""
    log_step: int | None = Field(default=None, ge=0, lt=2**63)
    """The training step at which dashboards show the metrics. Default 0."""


INCIDENTAL = frozenset(
    {*ClusterSettings.model_fields, *DashboardSettings.model_fields, *SpendingSettings.model_fields}
    | {"out", "concurrency", "watch", "game_timeout_s"}
    | {"cache", "base_url", "header", "timeout_s", "retries", "requests_per_minute"}
)
"""Settings that say where and how fast a run is played, and not what is played."""

ADJUSTABLE = frozenset({*SamplingSettings.model_fields, "omit", "vllm_args", "history"})
"""Settings that an error may ask to change. A run that has no scored episode can be resumed with other values."""


class RunConfig(
    DashboardSettings, ClusterSettings, SpendingSettings, LoopSettings, PromptSettings, WorldSettings, AgentSettings
):
    """The settings of one run. Each has the name of its flag; only `model` and `env` are required."""
