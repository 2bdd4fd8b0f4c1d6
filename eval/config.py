"""The one configuration under the flags and the Python API."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, Literal

from pydantic import Field, field_validator, model_validator

from ..agents.settings import AgentSettings
from ..envs.built_in import PLAYERS
from ..envs.process import GAME_TIMEOUT_S
from ..envs.settings import Settings, Trait, WorldSettings
from ..prompts.settings import PromptSettings

MAX_REPEATS = 10_000
EarlyEnd = Literal["repeated_action", "repeated_reply", "no_action"]
if TYPE_CHECKING:
    Teacher = str
else:
    Teacher = Literal[("expert", *PLAYERS)]


class LoopSettings(Settings):
    protocol: Annotated[str | None, Trait.BY_CONTENT] = Field(default=None, min_length=1)
    """A paper's way of evaluating: tcod, gigpo, react, reflexion, agentbench, lagen, or a file. Flags override it."""
    early_end: Annotated[tuple[EarlyEnd, ...], Trait.LIST] = ()
    """Lose an episode at once, at the same action twice in a row, the same reply three times, or no action."""
    repeats: Annotated[int, Trait.BY_CONTENT, Trait.SAME_IN_ALL_ARMS] = Field(default=1, ge=1, le=MAX_REPEATS)
    """Plays of each task, for mean@K and pass@K."""
    baselines: Annotated[bool, Trait.UNSCORED, Trait.BY_CONTENT] = False
    """Also play the floors and the expert on the same tasks, and show the player between them."""
    blind_control: Annotated[bool, Trait.UNSCORED, Trait.BY_CONTENT] = False
    """Also let the player play the same tasks with --blind, as a baseline. That shows whether it looks."""
    expert_labels: Annotated[bool, Trait.UNSCORED] = False
    """Record what the expert would have done beside each decision, and report the agreement."""
    teacher: Annotated[Teacher, Trait.UNSCORED] = "expert"
    """Who gives those labels. Naming a scripted player switches them on."""
    decide_by: Annotated[str | None, Trait.UNSCORED, Trait.BY_CONTENT, Trait.SAME_IN_ALL_ARMS] = None
    """What decides verdicts: success, return, or a metric such as progress. By default the environment chooses."""
    concurrency: Annotated[int | None, Trait.INCIDENTAL] = Field(default=None, ge=1, le=1024)
    """Episodes in flight. The default suits the back end, and is 1 in measured and realtime modes."""
    out: Annotated[Path | None, Trait.INCIDENTAL, Trait.SAME_IN_ALL_ARMS] = None
    """The run folder. By default a new one under runs/."""
    frames: Annotated[bool, Trait.UNSCORED] = True
    """Keep the frames in the run folder. Without them, a frame is drawn again when it is asked for."""
    watch: Annotated[bool, Trait.INCIDENTAL] = False
    """Show the play: each round on standard error, and the game's window where there is a display."""
    game_timeout_s: Annotated[float, Trait.INCIDENTAL] = Field(default=GAME_TIMEOUT_S, ge=1, allow_inf_nan=False)
    """Seconds without an answer after which a game's process counts as hung, and is replaced."""

    @field_validator("early_end", mode="before")
    @classmethod
    def _in_one_order(cls, value: object) -> object:
        given = [value] if isinstance(value, str) else value or ()
        if not isinstance(given, list | tuple):
            return given
        return sorted({str(name).strip().lower().replace("-", "_") for name in given} - {"none"})


class SpendingSettings(Settings):
    token_limit: Annotated[int | None, Trait.INCIDENTAL, Trait.SAME_IN_ALL_ARMS] = Field(default=None, ge=1)
    """Stop once prompts and replies add up to this many tokens. The run can be resumed with a higher limit."""
    prompt_price: Annotated[float | None, Trait.INCIDENTAL] = Field(default=None, ge=0, allow_inf_nan=False)
    """The price of a million prompt tokens, in any currency. With --reply-price, the summary shows the cost."""
    reply_price: Annotated[float | None, Trait.INCIDENTAL] = Field(default=None, ge=0, allow_inf_nan=False)
    """The price of a million reply tokens."""
    cached_price: Annotated[float | None, Trait.INCIDENTAL] = Field(default=None, ge=0, allow_inf_nan=False)
    """The price of a million prompt tokens that the server had cached. By default --prompt-price."""


class ClusterSettings(Settings):
    ray: Annotated[str | None, Trait.INCIDENTAL, Trait.SAME_IN_ALL_ARMS] = Field(default=None, min_length=1)
    """Play on a Ray cluster: its address, auto for the one that this machine is in, or local to start one here."""
    ray_workers: Annotated[int | None, Trait.INCIDENTAL, Trait.SAME_IN_ALL_ARMS] = Field(default=None, ge=1, le=1024)
    """Ray workers. By default one for each GPU where the model is local, and otherwise one for each node."""


class DashboardSettings(Settings):
    tensorboard: Annotated[Path | None, Trait.INCIDENTAL] = None
    """Write the metrics into this TensorBoard log folder."""
    wandb: Annotated[str | None, Trait.INCIDENTAL] = Field(default=None, pattern=r"^[^/\\#?%:,]+(/.+)?$")
    """Send the metrics to Weights & Biases, as PROJECT or PROJECT/NAME. Runs with one NAME make one curve."""
    log_step: Annotated[int | None, Trait.INCIDENTAL] = Field(default=None, ge=0, lt=2**63)
    """The training step at which dashboards show the metrics. Default 0."""


class RunConfig(
    DashboardSettings, ClusterSettings, SpendingSettings, LoopSettings, PromptSettings, WorldSettings, AgentSettings
):
    """The settings of one run. Each has the name of its flag; only `model` and `env` or `protocol` are required."""

    @model_validator(mode="before")
    @classmethod
    def _env_left_to_the_protocol(cls, given: Any) -> Any:
        return {"env": "", **given} if isinstance(given, dict) and given.get("protocol") else given
