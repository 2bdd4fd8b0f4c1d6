"""ALFWorld's tasks and defaults."""

import re
from collections import Counter
from collections.abc import Callable, Iterator, Mapping, Sequence
from functools import cached_property, partial
from typing import Any, ClassVar

from ..core import Env, Observation, ScriptedPlayer, Task, World
from ..errors import InputError, did_you_mean
from ..hashing import shuffled
from ..metrics import Metric
from ..settings import WorldSettings
from .actions import ACTIONS, actions_with
from .download import data_root
from .env import TextEnv
from .explorer import Explorer
from .explorer.reading import Reading
from .fast.game import FastGame
from .fast.refusals import GameError
from .fast.rulebook import rulebook_and_task
from .game_list import read_game_list
from .games import GAME_FILE, GAMES_FOLDER, TASK_TYPES, TYPE_NAMES, demo_tasks, game_parts, make_task, read_game
from .goals import human_goal
from .perturb.changes import DIALECT, Changes
from .perturb.dialect import dialect_of, word_lists
from .play import TASK_PREFIX
from .progress import milestones_reached
from .reference import departures
from .splits import DEV, EVALUATION_SPLITS, GROUPS, SPLITS, load_split, playing_order
from .stock import PACKAGES, StockEngine, require_stock_engine
from .wording import is_old

_DOUBT = 2.0


class Alfworld(World):
    family = "alfworld"
    actions = ACTIONS
    metrics: Mapping[str, Metric] = {"progress": Metric("Progress", range=(0.0, 1.0))}
    deciding_metric = "success"
    ranking_metric = "progress"
    task_type_names = TYPE_NAMES
    goal_prefix = TASK_PREFIX
    defaults: Mapping[str, Any] = {
        **dict.fromkeys(("games", "wording", "goals", "perturb", "task_type", "sample")),
        "engine": "fast",
        "max_steps": 30,
        "temperature": 0.4,
        "max_tokens": 512,
        "history": 2,
    }
    return_range = (0.0, 1.0)
    variables: ClassVar[Mapping[str, str]] = {
        "observation": "The engine's latest text",
        "task": "The task sentence",
        "room": "The opening description of the room",
        "put_command": "This game's command for putting {o} in or on {r}",
        "put_feedback": "Its answer to that command",
    }
    optional_variables: ClassVar[Mapping[str, str]] = {
        "new_commands": "With --perturb verbs, the forms of this game's commands, and else empty",
        DIALECT: "With --perturb names or verbs, what this game's words are drawn from, and else empty",
    }
    constant_variables = ("task", "room", "put_command", "put_feedback", "new_commands", DIALECT)

    def __init__(self, settings: WorldSettings) -> None:
        super().__init__(settings)
        if settings.goals == "human" and self._may_change("names", "goal"):
            raise InputError(f"--perturb {settings.perturb} cannot change the words of --goals human. Leave one out.")
        if self._may_change("verbs"):
            self.actions = actions_with(*(form for forms in word_lists()["verbs"].values() for form in forms))

    def _may_change(self, *kinds: str) -> bool:
        return not {"any", *kinds}.isdisjoint((self.settings.perturb or "").split(","))

    def changes_of(self, task: Task) -> Changes:
        return Changes.of(self.settings.perturb, self.settings.seed, task.id, self._is_for_training(task))

    def _is_for_training(self, task: Task) -> bool:
        return task.split in (DEV, "alfworld_train")

    @property
    def variant(self) -> str | None:
        return self.settings.perturb and f"perturbed: {self.settings.perturb}"

    def rewording(self, observation: Observation) -> Callable[[str], str] | None:
        return dialect_of(*key).prose if (key := observation.variables.get(DIALECT)) else None

    @property
    def packages(self) -> tuple[str, ...]:  # pyright: ignore[reportIncompatibleVariableOverride]
        return () if self._fast else PACKAGES

    @property
    def published_size(self) -> int | None:  # pyright: ignore[reportIncompatibleVariableOverride]
        return (
            sum(SPLITS[name].size for name in GROUPS.get(self.settings.env, [self.settings.env]) if name in SPLITS)
            or None
        )

    @property
    def shares_process(self) -> bool:
        return self._fast

    @property
    def _fast(self) -> bool:
        return self.settings.engine == "fast"

    @property
    def _goal_of(self) -> Callable[[Task], str] | None:
        return partial(human_goal, seed=self.settings.seed) if self.settings.goals == "human" else None

    @property
    def scripted_players(self) -> Mapping[str, Callable[[], ScriptedPlayer]]:
        return {} if self._goal_of else {"explorer": self._explorer}

    def _explorer(self) -> ScriptedPlayer:
        explorer = Explorer(_DOUBT * self._may_change("places"))
        return Reading(explorer) if self._may_change("names", "verbs", "goal") else explorer

    def tasks(self) -> list[Task]:
        settings = self.settings
        if not self._fast:
            require_stock_engine("--engine textworld")
        if settings.sample and settings.episodes:
            raise InputError("--sample draws games at random, and --episodes takes the first ones. Give one of them.")
        tasks = self._of_chosen_types()
        if settings.sample:
            drawn = shuffled(tasks, lambda task: f"sample/{settings.seed}/{task.id}")
            tasks = list(filter(set(_first_of_each_split(drawn, settings.sample)).__contains__, tasks))
        elif settings.episodes:
            tasks = _first_of_each_split(tasks, settings.episodes)
        self._require_playable(tasks)
        return tasks

    def _chosen_types(self) -> set[str]:
        names, known = self.settings.task_type or (), TASK_TYPES.values()
        if unknown := next((name for name in names if name not in TYPE_NAMES), None):
            raise InputError(
                f"Unknown --task-type {unknown!r}.{did_you_mean(unknown, known)} Known: {', '.join(known)}."
            )
        return {TYPE_NAMES[name] for name in names}

    def _of_chosen_types(self) -> list[Task]:
        if not (types := self._chosen_types()):
            return self._all_tasks
        if not (tasks := [task for task in self._all_tasks if task.type in types]):
            raise InputError(f"None of these games is of the type {' or '.join(sorted(types))}. Change --task-type.")
        return tasks

    def _require_playable(self, tasks: list[Task]) -> None:
        """Checks each domain and grammar once. The problem, which takes longer to read, is left to the episode."""
        checked = set()
        for task in tasks:
            if self._goal_of:
                self._goal_of(task)
            domain, grammar, _ = game_parts(task)
            kind = domain, re.sub(rf"{TASK_PREFIX}[\w ,.]*", "", grammar)
            if kind in checked:
                continue
            checked.add(kind)
            if self.settings.wording == "new" and is_old(grammar):
                raise InputError(
                    f"{task.path} has the wording from before ALFWorld 0.4.0, and this run needs the new one. "
                    "Set ALFWORLD_DATA to an empty folder to fetch today's games, or pass --wording old."
                )
            try:
                if self._fast:
                    rulebook_and_task(domain, grammar)
            except GameError as error:
                raise InputError(f"{task.path}: {error}") from None

    @staticmethod
    def group_of(task_id: str) -> str | None:
        """The games of one folder have one goal in one room."""
        return task_id.rpartition("/")[0] or None

    def size_of(self, split: str, planned: int) -> int | None:
        if not (self.settings.episodes or self.settings.sample or self.settings.task_type):
            return planned
        return sum(split in (task.split, self.settings.env) for task in self._all_tasks)

    def practice_settings(self, count: int) -> dict[str, Any]:
        return {"env": DEV, "games": None, "episodes": None, "sample": count}

    def milestones(self, task_type: str | None, metrics: Mapping[str, float]) -> list[str]:
        return milestones_reached(task_type, metrics["progress"])

    def notes_on_tasks(self, tasks: Sequence[Task]) -> list[str]:
        if self.settings.perturb:
            return [f"Its games were changed by --perturb {self.settings.perturb}, so this is not a score of ALFWorld."]
        if not any(task.split in EVALUATION_SPLITS for task in tasks):
            return []
        clauses = list(departures(tasks))
        clauses += ["it plays the old wording"] * (self.settings.wording == "old")
        clauses += ["its goals are the annotators'"] * (self.settings.goals == "human")
        return [f"This run's games are not those of the reference scores: {'; '.join(clauses)}."] if clauses else []

    def doubt_about_examples(self, text: str, task: Task) -> str | None:
        old_game = self.settings.wording == "old" or is_old(game_parts(task)[1])
        says_move, says_put = re.search(r"move \w+ \d+ to", text), " in/on " in text
        if old_game and says_move and not says_put:
            return "The examples say 'move X to Y', which the old wording does not take. Pass --wording new."
        if not old_game and says_put and not says_move:
            return "The examples say 'put X in/on Y', which these games no longer take. Pass --wording old."
        return None

    @cached_property
    def _all_tasks(self) -> list[Task]:
        env = self.settings.env
        if self.settings.games:
            return read_game_list(self.settings.games, data_root())
        if env == "alfworld_demo":
            return playing_order(demo_tasks())
        return [task for split in GROUPS.get(env, (env,)) for task in load_split(data_root(), split)]

    def find(self, recorded: Task) -> Task:
        """By id, so a run needs its `--games` list only for games from elsewhere. Nothing is downloaded."""
        if not self._fast:
            require_stock_engine("A run that was played on the textworld engine")
        other = None
        for other in self._with_id(recorded):
            if other.sha256 == recorded.sha256:
                return other
        if other:
            raise InputError(
                f"The game {other.path} is not the one that was played: its SHA-256 starts {other.sha256!s:.12}, and "
                f"the record's {recorded.sha256!s:.12}. Restore it, or set ALFWORLD_DATA to the games of this run."
            )
        games = self.settings.games
        raise InputError(
            f"The game {recorded.id} is not in {data_root() / GAMES_FOLDER}"
            + (f", and no list {games} leads to it" if games else "")
            + ". Set ALFWORLD_DATA to the games of this run, or fetch the published ones with: agent-eval data"
        )

    def _with_id(self, recorded: Task) -> Iterator[Task]:
        if (path := data_root() / GAMES_FOLDER / recorded.id / GAME_FILE).is_file():
            yield make_task(recorded.id, recorded.split, path, read_game(path)[1])
        yield from (task for task in demo_tasks() if task.id == recorded.id)
        if self.settings.games and self.settings.games.is_file() and recorded.id in self._tasks_by_id:
            yield self._tasks_by_id[recorded.id]

    def evaluated_in(self, task_id: str) -> str | None:
        split = next((name for name in EVALUATION_SPLITS if task_id.startswith(f"{SPLITS[name].folder}/")), None)
        return None if split == "alfworld_hard" and task_id not in self._hard_ids else split

    @cached_property
    def _hard_ids(self) -> set[str]:
        try:
            return {task.id for task in load_split(data_root(), "alfworld_hard")}
        except InputError as error:
            raise InputError(f"Some train games may be in alfworld_hard, whose list cannot be read. {error}") from None

    def make_env(self, *, watch: bool, frames: bool) -> Env:
        start = FastGame if self._fast else StockEngine().start
        old = self.settings.wording == "old"
        return TextEnv(start, old_wording=old, goal_of=self._goal_of, changes_of=self.changes_of)


def _first_of_each_split(tasks: list[Task], count: int) -> list[Task]:
    taken: Counter[str] = Counter()
    first = []
    for task in tasks:
        taken[task.split] += 1
        if taken[task.split] <= count:
            first.append(task)
    return first
