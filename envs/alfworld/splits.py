"""Which games make up each split, and the order in which they are played."""

import itertools
import logging
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

from ..core import Task
from ..errors import InputError
from ..hashing import shuffled
from .download import HARD_LIST, by_hand, ensure_games, ensure_hard_list
from .game_list import read_game_list
from .games import GAME_FILE, GAMES_FOLDER, TASK_TYPES, make_task, read_game

logger = logging.getLogger(__name__)


class Split(NamedTuple):
    folder: str
    size: int


SPLITS = {
    "alfworld_seen": Split("valid_seen", 140),
    "alfworld_unseen": Split("valid_unseen", 134),
    "alfworld_hard": Split("train", 121),
    "alfworld_train": Split("train", 3553),
}
EVALUATION_SPLITS = ("alfworld_seen", "alfworld_unseen", "alfworld_hard")
GROUPS = {"alfworld": EVALUATION_SPLITS, "alfworld_valid": ("alfworld_seen", "alfworld_unseen")}
DEV = "alfworld_dev"
"""The train games that evaluation does not play."""


def load_split(root: Path, name: str) -> list[Task]:
    """All games of a split in playing order, downloaded first if `root` has no games."""
    if name == DEV:
        hard = {task.id for task in load_split(root, "alfworld_hard")}
        train = [replace(task, split=name) for task in load_split(root, "alfworld_train") if task.id not in hard]
        if not train:
            raise InputError(f"{name} has no games: every train game in {root} is a hard one. {by_hand(root)}")
        return playing_order(train)
    ensure_games(root)
    folder = root / GAMES_FOLDER / SPLITS[name].folder
    if not any(folder.glob(f"*/*/{GAME_FILE}")):
        raise InputError(f"{name} has no games: {folder} holds no {GAME_FILE}. {by_hand(root)}")
    if name == "alfworld_hard":
        ensure_hard_list(root)
        tasks = read_game_list(root / HARD_LIST.name, root, split=name)
    else:
        tasks = _playable(folder, name)
    if not tasks:
        raise InputError(f"{name} has no games: none in {folder} is marked solvable. {by_hand(root)}")
    if len(tasks) != SPLITS[name].size:
        logger.warning(
            "%s has %d games in %s, but the published split has %d. Its scores are not comparable with papers.",
            *(name, len(tasks), root, SPLITS[name].size),
        )
    return playing_order(tasks)


def _playable(folder: Path, split: str) -> list[Task]:
    """The games that the alfworld package would play: solvable, and neither sliced nor with a movable receptacle."""
    tasks = []
    for path in folder.glob(f"*/*/{GAME_FILE}"):
        task_folder = path.parent.parent.name
        if task_folder.partition("-")[0] not in TASK_TYPES or "Sliced" in task_folder:
            continue
        game, sha256 = read_game(path)
        if game.get("solvable"):
            tasks.append(make_task(path.parent.relative_to(folder.parent).as_posix(), split, path, sha256))
    return tasks


def playing_order(tasks: list[Task]) -> list[Task]:
    """The task types in turn, so that the first N games are a balanced sample.

    Within a type the order is that of the ids' hashes. Alphabetical order would start with trials of one task.
    """
    mixed = shuffled(tasks, lambda task: task.id)
    by_type = [[task for task in mixed if task.type == name] for name in (*TASK_TYPES.values(), "other")]
    return [task for turn in itertools.zip_longest(*by_type) for task in turn if task]
