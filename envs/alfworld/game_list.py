"""Lists of games: the file of `--games`, and the hard split."""

import logging
import os
import re
from collections import defaultdict
from functools import cache
from pathlib import Path

from ..core import Task
from ..errors import InputError
from .download import ensure_games
from .games import GAME_FILE, GAMES_FOLDER, demo_tasks, make_task, read_game
from .list_formats import read_entries

logger = logging.getLogger(__name__)

_Found = tuple[str, Path]
"""A game's id and its file."""

_SPLIT_OF_FOLDER = {
    "valid_seen": "alfworld_seen",
    "valid_unseen": "alfworld_unseen",
    "train": "alfworld_train",
    "demo": "alfworld_demo",
}


def read_game_list(file: Path, root: Path, *, split: str | None = None) -> list[Task]:
    """The games of a list, each once, in the list's order. Without `split`, a game's folder gives its split.

    An entry is a path, a task id, or a part of an id that fits one game. A path that does not exist on this machine is
    matched on what follows `json_2.1.1/`. The games of a named split always come from `root`.
    """

    @cache
    def demo() -> dict[str, list[_Found]]:
        return {task.id.lower(): [(task.id, task.path)] for task in demo_tasks() if task.path}

    @cache
    def installed() -> dict[str, list[_Found]]:
        ensure_games(root)
        index = defaultdict(list)
        for path in sorted((root / GAMES_FOLDER).glob(f"*/*/*/{GAME_FILE}")):
            folder, task, trial = _task_id(path).lower().split("/")
            for key in {f"{folder}/{task}/{trial}", f"{folder}/{task}", f"{task}/{trial}", task, trial}:
                index[key].append((_task_id(path), path))
        return index

    tasks: dict[str, Task] = {}
    repeated = []
    for where, entry in read_entries(file):
        key = _id_in(entry)
        here = None if split else _as_path(entry, file.parent)
        task_id, path = here or _only(demo().get(key) or installed().get(key, []), f"{where}: {entry!r:.200}", root)
        earlier = tasks.get(task_id)
        if earlier is None:
            task_split = split or _SPLIT_OF_FOLDER.get(task_id.partition("/")[0], "alfworld_custom")
            tasks[task_id] = make_task(task_id, task_split, path, read_game(path)[1])
        elif earlier.path == path or earlier.sha256 == read_game(path)[1]:
            repeated.append(f"{where} lists {task_id} again")
        else:
            raise InputError(f"{where}: a different game above has the same id, {task_id}. Play them in two runs.")
    if repeated:
        more = f", and {len(repeated) - 1} more entries repeat a game" if repeated[1:] else ""
        logger.warning("%s%s. It is played once; --repeats plays games more often.", repeated[0], more)
    return list(tasks.values())


def _id_in(entry: str) -> str:
    before, _, after = re.sub("/+", "/", entry.lower()).rpartition(f"{GAMES_FOLDER}/")
    names_another = re.search(r"\.tw-pddl|/trial_t\d", before)
    return "" if names_another else after.removesuffix(GAME_FILE).strip("/")


def _only(fitting: list[_Found], entry: str, root: Path) -> _Found:
    if not fitting:
        raise InputError(
            f"{entry} is neither a game file nor the id of a game in {root / GAMES_FOLDER}. "
            "An id looks like valid_seen/<task folder>/<trial folder>, and a table needs a column named game_file."
        )
    if fitting[1:]:
        names = ", ".join(task_id for task_id, _ in fitting[:3]) + (" and more" if fitting[3:] else "")
        raise InputError(f"{entry} fits {len(fitting)} games: {names}. Give the whole id of one.")
    return fitting[0]


def _as_path(entry: str, beside: Path) -> _Found | None:
    given = os.path.expanduser(entry)  # noqa: PTH111 (Path.expanduser raises on an unknown user)
    for path in (beside / given, beside / given / GAME_FILE, Path(given), Path(given, GAME_FILE)):
        if os.path.isfile(path):  # noqa: PTH113 (Path.is_file raises on an overlong name or a closed folder)
            path = Path(os.path.abspath(path))  # noqa: PTH100 (a link's own name gives the id)
            return _task_id(path), path
    return None


def _task_id(path: Path) -> str:
    return "/".join(path.parts[1:-1][-3:]) if path.name == GAME_FILE else f"{path.parent.name}/{path.stem}"
