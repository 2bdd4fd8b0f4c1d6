"""`run.json`: everything that is known about a run before its first episode."""

from collections import Counter
from datetime import datetime
from pathlib import Path, PurePath
from typing import TYPE_CHECKING, Literal, Self

from pydantic import BaseModel, Field, JsonValue

from ...agents.core import PlayerInfo
from ...agents.episode import Episode
from ...envs.built_in import PLAYERS
from ...envs.core import World
from ...envs.latency.modes import TICS_PER_S, Latency, parse_latency
from ...envs.metrics import Metric
from ...envs.settings import Settings, flag
from ...prompts.examples import Examples
from ..config import RunConfig

if TYPE_CHECKING:
    from ...prompts.template import Prompt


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


FORMAT_VERSION = 6
"""Each format adds fields to the one before. Their defaults say what an older run did."""
BLIND = "blind"
"""The blind control's name among the baselines."""
GUEST = "outside"
"""The back end of a run that `serve` or `play` recorded."""
FROM_OUTSIDE = "rollouts"
"""The back end of a run whose episodes were played by the user's own code."""


def is_floor(baseline: str) -> bool:
    return baseline not in ("expert", BLIND, *PLAYERS)


class TemplateRecord(BaseModel):
    name: str
    source: str
    parents: dict[str, str]
    """The sources of the built-in templates that it extends or includes."""
    sha256: str
    examples: Examples = Field(default_factory=dict, exclude_if=lambda examples: not examples)
    """Those of `--examples`."""

    @classmethod
    def of(cls, prompt: "Prompt") -> Self:
        parents = {name: source for name, source in prompt.sources.items() if name != prompt.name}
        source = prompt.sources[prompt.name]
        return cls(name=prompt.name, source=source, parents=parents, sha256=prompt.sha256, examples=prompt.examples)

    @property
    def sources(self) -> dict[str, str]:
        return {self.name: self.source, **self.parents}


class PlannedTask(BaseModel):
    id: str
    split: str
    game_sha256: str | None
    group: str | None = Field(default=None, exclude_if=lambda group: not group)


class WorldRecord(BaseModel):
    """What a reader of the folder has to know of the world, without making it."""

    has_frames: bool = False
    tics_per_s: float | None = None
    """`None` where it has no clock."""
    task_types: list[str] = []
    goal_prefix: str | None = None
    split_sizes: dict[str, int] = {}
    """All the tasks of each split that has only so many."""
    variant: str | None = None

    @classmethod
    def of(cls, world: World | type[World], has_clock: bool) -> Self:
        return cls(
            has_frames="image" in world.variables,
            tics_per_s=world.tics_per_s if has_clock else None,
            task_types=list(dict.fromkeys(world.task_type_names.values())),
            goal_prefix=world.goal_prefix,
        )


class SplitRecord(BaseModel):
    """What a split that is a game of its own has in place of these fields of the manifest."""

    return_range: tuple[float, float] | None
    metrics: dict[str, Metric]
    has_success: bool
    baselines: list[str]


class Manifest(BaseModel):
    format_version: int
    created_at: datetime
    config: RunConfig
    model: PlayerInfo
    fingerprint: str | None = None
    """Of the player's weights, script or code, where they can be seen."""
    template: TemplateRecord | None
    """`None` for a baseline or a policy, which reads no prompt."""
    latency_pool: dict[str, int] | None
    """In recorded mode, how often each latency occurred in the earlier run."""
    latency_trace: list[int] | None = None
    """In trace mode, its delays in tics."""
    baselines: list[str]
    """The players whose runs belong in `baselines/`."""
    trials: int = 1
    """How many episodes the agent may play of each task and repeat."""
    agent_templates: dict[str, str] = {}
    """The source of each, by name."""
    agent_sha256: str | None = None
    """Of the module that names the agent, unless it is built in."""
    memory_sha256: str | None = None
    """Of the episodes that a frozen memory was built from, or of the tasks that an online one is given."""
    files: dict[str, str] = {}
    """The hash of each module of the user's world, agent or policy, and of each file that they read."""
    world: WorldRecord = WorldRecord()
    return_range: tuple[float, float] | None = None
    metrics: dict[str, Metric] = {}
    """The world's own, as it declared them."""
    deciding_metric: str | None = None
    has_success: bool = True
    splits: dict[str, SplitRecord] = {}
    protocol: ProtocolRecord | None = None
    task_notes: list[str] = []
    """What the world says of the choice of tasks."""
    versions: dict[str, str]
    """Of packages, and of the `parser` where one read the replies."""
    later_versions: list[dict[str, str]] = []
    """Those that differed when the run was continued."""
    discarded_tokens: int = 0
    """Billed for failed tries, and for episodes that were begun again. They count towards `--token-limit`."""
    platform: str
    working_folder: Path | None = None
    """Where its relative paths start."""
    tasks: list[PlannedTask]
    stopped_early: dict[str, int] = {}
    """For each split in which a sweep's rule stopped the run, how many tasks it had planned."""

    def of_split(self, split: str) -> Self:
        return self.model_copy(update=dict(self.splits[split])) if split in self.splits else self

    @property
    def latency(self) -> Latency:
        return parse_latency(self.config.latency or 0, self.world.tics_per_s or TICS_PER_S)

    @property
    def delays_tics(self) -> list[int]:
        """Those that recorded or trace mode has read."""
        return self.latency_trace or [*map(int, Counter(self.latency_pool).elements())]

    def is_last_trial(self, scored: Episode) -> bool:
        return bool(scored.success) or scored.trial + 1 >= self.trials

    def covers(self, other: "Manifest") -> bool:
        """Whether it plans every play that `other` does."""
        planned = {(task.id, task.split, task.game_sha256) for task in self.tasks}
        same_tasks = all((task.id, task.split, task.game_sha256) in planned for task in other.tasks)
        return same_tasks and self.config.repeats >= other.config.repeats


def other_versions(earlier: Manifest, later: Manifest) -> dict[str, str]:
    return {name: now for name, now in later.versions.items() if earlier.versions.get(name, now) != now}
