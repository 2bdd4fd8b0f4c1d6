"""What the worlds with a clock declare alike. Their tasks are seeds."""

from collections.abc import Mapping, Sequence
from typing import Any, ClassVar

from ..core import Tape, Task, World
from ..settings import WorldSettings
from .modes import parse_latency

_EVALUATION_SEEDS = 100
_TAPE_SEED = 1_000_000


class ClockedWorld(World):
    deciding_metric = "return"
    defaults: Mapping[str, Any] = {
        **World.defaults,
        "history": 0,
        "latency": 0,
        "told_latency": None,
        "capacity": "unlimited",
        "sticky": 0.0,
        "image_format": "png",
    }
    variables: ClassVar[Mapping[str, str]] = {
        "image": "{{ image }} places the view: the frame, the text or both, as --observation says",
        "buttons": "The names of the game's buttons",
        "latency": "Tics until the action takes effect, as the player is told",
        "latency_ms": "The same in milliseconds",
        "frame_skip": "Tics between the frames shown",
    }
    optional_variables: ClassVar[Mapping[str, str]] = {
        "scenario": "The game's title",
        "goal": "Its goal, in a sentence or two",
        "held_action": "The label of the action that is in effect at this frame's tic, until the next one arrives",
        "pending_actions": "The labels of those that are on their way, in the order in which they arrive",
        "observation": "With text: all of it. A template that uses this or one below gets no text in {{ image }}",
    }
    text_variables = ("observation",)
    round_variables = ("image",)

    def __init__(self, settings: WorldSettings) -> None:
        if settings.capacity is None and parse_latency(settings.latency or 0).is_the_players:
            settings = settings.changed({"capacity": 1})
        super().__init__(settings)
        self.seeds = range(self.settings.seed, self.settings.seed + (self.settings.episodes or 0))

    def tape_of(self, split: str, then: str) -> Tape:
        """It is recorded on a seed that the run does not play."""
        return Tape(Task(str(3 * _TAPE_SEED if _TAPE_SEED in self.seeds else _TAPE_SEED), split), then)

    def size_of(self, split: str, planned: int) -> int | None:
        return None

    def evaluated_in(self, task_id: str) -> str | None:
        return self.settings.env if int(task_id.rpartition("/")[2]) < _EVALUATION_SEEDS else None

    def notes_on_tasks(self, tasks: Sequence[Task]) -> list[str]:
        first, count = self.settings.seed, len(self.seeds)
        if not 0 < first < count:
            return []
        return [
            f"It shares {count - first} of its {count} games with --seed 0, so the two are not independent runs. "
            f"For other games, raise --seed in steps of {count}."
        ]
