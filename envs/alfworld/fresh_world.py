"""`alfworld_fresh`: as many new games as are asked for."""

from collections.abc import Mapping, Sequence
from functools import cached_property
from itertools import count, islice
from typing import Any

from ..core import Task, World
from ..errors import InputError
from ..settings import WorldSettings
from .download import data_root
from .perturb.fresh import FIRST_FOR_TRAINING, FRESH, Rooms, number_in, type_of_number
from .splits import load_split
from .world import Alfworld

_CHECKED = 6


class FreshAlfworld(Alfworld):
    defaults: Mapping[str, Any] = {
        **{name: value for name, value in Alfworld.defaults.items() if name not in ("games", "goals", "sample")},
        "episodes": 120,
    }

    def __init__(self, settings: WorldSettings) -> None:
        super().__init__(settings)
        types = self._chosen_types()
        numbers = (number for number in count(settings.seed) if not types or type_of_number(number) in types)
        self._numbers = list(islice(numbers, self.settings.episodes))
        if self._numbers[0] < FIRST_FOR_TRAINING <= self._numbers[-1]:
            raise InputError(
                f"The games of {FRESH} from number {FIRST_FOR_TRAINING:,} on are for training, and those below it for "
                "evaluation. Change --seed or --episodes, so that the run has one kind."
            )

    @cached_property
    def _rooms(self) -> Rooms:
        return Rooms(load_split(data_root(), "alfworld_train"))

    @cached_property
    def _all_tasks(self) -> list[Task]:
        return [self._rooms.task(number) for number in self._numbers]

    def _require_playable(self, tasks: list[Task]) -> None:
        super()._require_playable(tasks[:_CHECKED])

    def find(self, recorded: Task) -> Task:
        task = self._rooms.task(number_in(recorded.id) or 0)
        if task.sha256 != recorded.sha256:
            raise InputError(
                f"{recorded.id} was made from other train games than those in {data_root()}. "
                "Set ALFWORLD_DATA to the games of this run."
            )
        return task

    def _is_for_training(self, task: Task) -> bool:
        return not self.evaluated_in(task.id)

    def evaluated_in(self, task_id: str) -> str | None:
        return FRESH if (number_in(task_id) or 0) < FIRST_FOR_TRAINING else None

    def size_of(self, split: str, planned: int) -> int | None:
        return None

    def practice_settings(self, count: int) -> dict[str, Any]:
        return World.practice_settings(self, count)

    def notes_on_tasks(self, tasks: Sequence[Task]) -> list[str]:
        return ["Its games are new ones in ALFWorld's train rooms, so this is not a score of ALFWorld."]
