"""The interface between the episode loop and a game."""

import base64
import hashlib
import io
import math
import random
from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any, ClassVar, NamedTuple, Protocol, Self

from .actions import ActionSpace, Commands
from .errors import InputError
from .latency.modes import TICS_PER_S, Latency, parse_latency
from .metrics import Metric
from .own_settings import read_own_settings
from .settings import ImageFormat, Settings, TaskSettings, WorldSettings, flag

if TYPE_CHECKING:
    from PIL import Image

_FAR_SEEDS = 10_000_000


@dataclass(frozen=True)
class Task:
    """One starting state. The same task always starts the same episode."""

    id: str
    split: str
    type: str | None = None
    path: Path | None = None
    sha256: str | None = None


@dataclass(frozen=True)
class Frame:
    """An image, encoded once, as it is sent and stored."""

    data: bytes
    format: ImageFormat
    pixels_sha256: str

    @classmethod
    def from_image(cls, image: "Image.Image", format: ImageFormat = "png") -> Self:
        """Encodes a Pillow image. `Image.fromarray` makes one of an array."""
        image, encoded = image.convert("RGB"), io.BytesIO()
        image.save(encoded, format, quality=90)
        return cls(encoded.getvalue(), format, hashlib.sha256(image.tobytes()).hexdigest())

    def blanked(self) -> "Frame":
        """A black one of the same size."""
        from PIL import Image

        return Frame.from_image(Image.new("RGB", Image.open(io.BytesIO(self.data)).size), self.format)

    @cached_property
    def data_url(self) -> str:
        """Kept, because a history of frames sends each several times."""
        return f"data:image/{self.format};base64,{base64.b64encode(self.data).decode()}"


@dataclass(frozen=True)
class Observation:
    """What a player may know when it decides."""

    admissible: tuple[str, ...]
    """Every action that the engine accepts now. A game that takes any text may list none."""
    choices: tuple[str, ...]
    """The admissible actions that are offered to a player."""
    text: str | None = None
    frame: Frame | None = None
    tic: int | None = None
    variables: Mapping[str, Any] = field(default_factory=dict)
    """Plain values for the template variables that `World.variables` declares."""

    def any_choice(self, draw: random.Random) -> str | None:
        return draw.choice(self.choices) if self.choices else None

    def admits(self, action: str | None) -> bool | None:
        """`None` with no action, or where the game lists none."""
        return action.strip() in self.admissible if action is not None and self.admissible else None


@dataclass(frozen=True)
class Transition:
    """What one decision led to."""

    observation: Observation
    reward: float
    ending: str | None = None
    """How the episode ended, or `None` while it goes on."""
    success: bool = False
    round_over: bool = True
    """False only when `RealtimeEnv.run` stopped between two frames."""
    tic_applied: int | None = None
    dropped_frames: int | None = None
    """Since the last frame shown."""
    metrics: Mapping[str, float] = field(default_factory=dict)
    """Values of this round for any of `World.metrics`. They count only with `round_over`."""


class Env(Protocol):
    """A game that plays one task after another. It lives in a worker process with a scratch working folder."""

    def reset(self, task: Task) -> Observation: ...

    def step(self, action: str | None, latency_tics: int) -> Transition:
        """Spend one round. `None` means that the player gave no action. A game that waits ignores the latency."""
        ...

    def expert_action(self, latency_tics: int) -> str | None:
        """What a player who reads the hidden state would do now, or `None` if it sees no way to win."""
        ...

    def close(self) -> None: ...


class RealtimeEnv(Env, Protocol):
    """A game that can run on while the player thinks. It offers the two halves of `step` apart."""

    def submit(self, action: str | None, latency_tics: int) -> int:
        """Answer the oldest frame that has no answer. Returns the tic at which the action takes effect."""
        ...

    def run(self, max_tics: int) -> Transition:
        """Play on to the next frame shown, but for `max_tics` at most."""
        ...


class Advice(NamedTuple):
    action: str | None
    reason: str


class ScriptedPlayer(Protocol):
    """Follows one episode, and sees no more of it than a model does."""

    def advise(self, played: str | None, observation: Observation) -> Advice:
        """Called in every round. `played` is the action that led here, whoever chose it."""
        ...


class Tape(NamedTuple):
    """What `--model tape` plays in every task."""

    task: Task
    """The expert is recorded in this one, which evaluation does not play."""
    then: str
    """The action once the recording has run out."""


class World(ABC):
    """An environment as the harness sees it: its tasks, its defaults, and a way to make an `Env`.

    A subclass implements `tasks` and `make_env`. The other members suit a text game as they are.
    It must be picklable.
    """

    family: ClassVar[str] = "text"
    """A short name, which its variants share."""
    templates: ClassVar[Path | None] = None
    """A folder of `*.jinja` files with a `default.jinja`. By default `prompts/templates/<family>`."""
    template_variant: str | None = None
    """A folder inside that one, whose files replace those of the same name."""
    actions: ActionSpace = Commands()
    """What its actions are, and how a model's words are read as one."""
    metrics: Mapping[str, Metric] = {}
    """Its own measures by name, which its steps give in `Transition.metrics`."""
    deciding_metric: ClassVar[str | None] = None
    """What decides a comparison: "success", "return" or a metric. By default the return, unless it equals success."""
    ranking_metric: ClassVar[str | None] = None
    """What ranks the candidates of a prompt search. By default the deciding metric."""
    has_success: bool = True
    """Whether an episode can be won. If not, no success is recorded or shown."""
    has_expert: bool = True
    defaults: Mapping[str, Any] = {
        "episodes": 10,
        "max_steps": 30,
        "temperature": 0.0,
        "max_tokens": 512,
        "history": 2,
    }
    """The value of each setting that the user leaves open. It names every world-specific flag that applies."""
    OwnSettings: ClassVar[type[Settings]] = Settings
    """A subclass of `Settings` with a field for each that `--set` can give. Each needs a default."""
    variables: ClassVar[Mapping[str, str]] = {"observation": "The game's latest text"}
    """The template variables of this world, each with its meaning."""
    optional_variables: ClassVar[Mapping[str, str]] = {}
    """More variables, whose names a template or `--var` may take for values of its own."""
    text_variables: ClassVar[tuple[str, ...]] = ()
    """With `--observation`, those that give the text. Unless a template uses one, the text goes into `image`."""
    round_variables: ClassVar[tuple[str, ...]] = ("observation",)
    """The `variables` that are also kept for each earlier round."""
    constant_variables: ClassVar[tuple[str, ...]] = ()
    """Those of them that stay the same through an episode. A template with no others shows the model nothing."""
    floors: tuple[str, ...] = ("random",)
    """The mindless players that `--baselines` plays, as values of `--model`."""
    tape: Tape | None = None
    """For a world whose tasks are so alike that one recording might win them all."""
    task_type_names: ClassVar[Mapping[str, str]] = {}
    """The task type for each name that it goes by, in the order of a table's columns."""
    goal_prefix: ClassVar[str | None] = None
    """What stands before the task's goal in the first text. The report names a task by it."""
    tics_per_s: float = TICS_PER_S
    """The rate of its clock, if `defaults` has a latency."""
    brief_actions: tuple[str, ...] = ()
    """In a game with a clock, those that last one tic and are not held."""
    published_size: int | None = None
    """The tasks of a whole split, where `tasks` needs a download to list them."""
    typical_rounds: int = 30
    """How long an untrained model's episode lasts, for estimates of tokens."""
    return_range: tuple[float, float] | None = None
    """The least and the most that an episode can return. Intervals allow for rare episodes anywhere between them."""
    packages: ClassVar[tuple[str, ...]] = ()
    """Distributions whose versions can change a result."""
    file_hashes: Mapping[str, str] = {}
    """The same for the user's files, by name."""

    def __init__(self, settings: WorldSettings) -> None:
        values = {name: getattr(settings, name) for name in WorldSettings.model_fields}
        for name, value in values.items():
            if value is not None and name not in (*TaskSettings.model_fields, *self.defaults):
                raise InputError(f"{flag(name)} has no meaning in {settings.env}. Leave it out.")
        self.own_settings: Any = read_own_settings(self.OwnSettings, settings)
        """An `OwnSettings` with the user's values."""
        filled = {name: self.defaults.get(name) if value is None else value for name, value in values.items()}
        self.settings = WorldSettings.model_validate(filled | {"set": self.own_settings.model_dump(mode="json")})

    @property
    def metric_names(self) -> list[str]:
        return [*["success"] * self.has_success, "return", *self.metrics]

    @property
    def has_frames(self) -> bool:
        return "image" in self.variables

    @property
    def has_clock(self) -> bool:
        """Whether its game has tics, and can go on while the player thinks."""
        return "latency" in self.defaults

    @property
    def latency(self) -> Latency:
        """In recorded mode it has no values yet."""
        return parse_latency(self.settings.latency or 0, self.tics_per_s)

    @property
    def most_tics(self) -> float:
        """That `--max-steps` allows an episode. At capacity 1 a round lasts as long as its delay."""
        settings, skip = self.settings, self.settings.frame_skip or 1
        delay = self.latency.fixed_tics if settings.capacity == 1 else 0
        return math.inf if delay is None else (settings.max_steps or math.inf) * max(math.ceil(delay / skip), 1) * skip

    @property
    def told_tics(self) -> int | None:
        told = self.settings.told_latency
        return None if told is None else parse_latency(told, self.tics_per_s).fixed_tics

    @property
    def shares_process(self) -> bool:
        """Whether several of its games may live in one worker process."""
        return False

    @property
    def scripted_players(self) -> Mapping[str, Callable[[], ScriptedPlayer]]:
        """Those that can play under these settings, by their names for `--model` and `--teacher`."""
        return {}

    def of_split(self, split: str) -> "World":
        """Where the splits are different games, the world that declares the actions, measures and players of one."""
        return self

    @property
    def variant(self) -> str | None:
        """A few words that follow its name wherever a score is shown, if that is not the usual game's."""
        return None

    def rewording(self, observation: Observation) -> Callable[[str], str] | None:
        """Where this episode has words of its own, what puts a prompt into them. It leaves the game's text as it is."""
        return None

    def blanked(self, observation: Observation) -> Observation:
        """For `--blind`. The actions on offer and the `constant_variables` stay."""
        frame = observation.frame
        kept = (*self.constant_variables, "latency", "latency_ms")
        variables = {name: value if name in kept else type(value)() for name, value in observation.variables.items()}
        return replace(observation, text=observation.text and "", frame=frame and frame.blanked(), variables=variables)

    @staticmethod
    def group_of(task_id: str) -> str | None:
        """A name that the task shares with those so like it that they are no independent evidence."""
        return None

    def size_of(self, split: str, planned: int) -> int | None:
        """All the tasks that a split has, of which this run has `planned`. `None` if there may always be more."""
        return planned if planned < (self.settings.episodes or math.inf) else None

    def practice_settings(self, count: int) -> dict[str, Any]:
        """Those that give `count` tasks for a prompt search to learn from and choose on, unlike evaluation's."""
        seed = self.settings.seed
        return {"episodes": count, "seed": seed + _FAR_SEEDS if seed < 2**30 else seed - _FAR_SEEDS}

    def milestones(self, task_type: str | None, metrics: Mapping[str, float]) -> list[str] | None:
        """Those that an episode reached, in words for the proposer of a search. `None` if the world has none."""
        return None

    def notes_on_tasks(self, tasks: Sequence[Task]) -> list[str]:
        """What a reader of the score should know about the choice of tasks. It is kept with the run."""
        return []

    def doubt_about_examples(self, text: str, task: Task) -> str | None:
        """The reason for refusing the run, if worked examples with this text would mislead a model in this task."""
        return None

    @abstractmethod
    def tasks(self) -> list[Task]:
        """The tasks to play, in an order that depends on the settings alone. Raises `InputError` if there are none."""

    def find(self, recorded: Task) -> Task:
        """The task of which a run folder kept the id, the split and the hash. Raises `InputError` if it is gone."""
        task = self._tasks_by_id.get(recorded.id)
        if task is None or task.sha256 != recorded.sha256:
            raise InputError(f"{self.settings.env} no longer has the task {recorded.id} as it was played. Restore it.")
        return task

    @cached_property
    def _tasks_by_id(self) -> dict[str, Task]:
        return {task.id: task for task in self.tasks()}

    def evaluated_in(self, task_id: str) -> str | None:
        """The `--env` whose evaluation plays this task, if any does. An export leaves such tasks out.

        By default they are the tasks of a run that sets nothing but `--env`.
        """
        return self.settings.env if task_id in self._default_task_ids else None

    @cached_property
    def _default_task_ids(self) -> set[str]:
        return {task.id for task in type(self)(WorldSettings(env=self.settings.env)).tasks()}

    @abstractmethod
    def make_env(self, *, watch: bool, frames: bool) -> Env:
        """Start a game. With `watch` it shows itself if it can. Without `frames` nobody needs its images."""


class ImageWorld(World):
    """A world that shows a frame in place of text, with a default template that suits any such game."""

    family = "image"
    defaults: Mapping[str, Any] = {**World.defaults, "history": 0}
    variables: ClassVar[Mapping[str, str]] = {"image": "The current frame; {{ image }} places it"}
    round_variables = ("image",)
