"""Lists of games: the file of `--games`, and the hard split."""

import json
import logging
import os
from collections.abc import Callable
from functools import cache
from pathlib import Path

from ..core import Task
from ..errors import InputError
from ..user_files import read_lines
from .download import ensure_games
from .games import GAME_FILE, GAMES_FOLDER, demo_tasks, make_task, read_game

logger = logging.getLogger(__name__)

_SPLIT_OF_FOLDER = {
    "valid_seen": "alfworld_seen",
    "valid_unseen": "alfworld_unseen",
    "train": "alfworld_train",
    "demo": "alfworld_demo",
}


def read_game_list(file: Path, root: Path, *, split: str | None = None) -> list[Task]:
    """The games of a list, each once, in the list's order. Without `split`, a game's folder gives its split.

    A line is a task id, a path, or a JSON object with a `game_file`. A path that does not exist on this machine is
    matched on what follows `json_2.1.1/`. The games of a named split always come from `root`.
    """

    @cache
    def demo() -> dict[str, tuple[str, Path]]:
        return {task.id.lower(): (task.id, task.path) for task in demo_tasks() if task.path}

    @cache
    def installed() -> dict[str, tuple[str, Path]]:
        ensure_games(root)
        paths = (root / GAMES_FOLDER).glob(f"*/*/*/{GAME_FILE}")
        return {_task_id(path).lower(): (_task_id(path), path) for path in paths}

    tasks: dict[str, Task] = {}
    for number, line in read_lines(file, "game list"):
        where = f"{file}, line {number}"
        entry = _entry(line, where)
        found = (None if split else _as_path(entry, file.parent)) or _as_id(entry, demo, installed)
        if found is None:
            raise InputError(
                f"{where}: {entry!r} is neither a game file nor the id of a game in {root / GAMES_FOLDER}. "
                "An id looks like valid_seen/<task folder>/<trial folder>."
            )
        task_id, path = found
        task_split = split or _SPLIT_OF_FOLDER.get(task_id.partition("/")[0], "alfworld_custom")
        task = make_task(task_id, task_split, path, read_game(path)[1])
        if task_id in tasks:
            if tasks[task_id].sha256 != task.sha256:
                raise InputError(f"{where}: a different game above has the same id, {task_id}. Play them in two runs.")
            logger.warning("%s lists %s again. It is played once; --repeats plays games more often.", where, task_id)
        tasks[task_id] = task
    return list(tasks.values())


def _entry(line: str, where: str) -> str:
    if line.startswith("{"):
        try:
            line = str(json.loads(line)["game_file"])
        except (ValueError, KeyError, RecursionError):
            raise InputError(f'{where}: a JSON line should look like {{"game_file": "PATH"}}.') from None
    return line.strip("\"'").replace("\\", "/")


def _as_path(entry: str, beside: Path) -> tuple[str, Path] | None:
    given = os.path.expanduser(entry)  # noqa: PTH111 (Path.expanduser raises on an unknown user)
    for path in (beside / given, beside / given / GAME_FILE, Path(given), Path(given, GAME_FILE)):
        if os.path.isfile(path):  # noqa: PTH113 (Path.is_file raises on an overlong name or a closed folder)
            path = Path(os.path.abspath(path))  # noqa: PTH100 (a link's own name gives the id)
            return _task_id(path), path
    return None


def _as_id(entry: str, *indexes: Callable[[], dict[str, tuple[str, Path]]]) -> tuple[str, Path] | None:
    key = entry.lower().rpartition(f"{GAMES_FOLDER}/")[2].removesuffix(GAME_FILE).strip("/")
    return next((index()[key] for index in indexes if key in index()), None)


def _task_id(path: Path) -> str:
    return "/".join(path.parts[1:-1][-3:]) if path.name == GAME_FILE else f"{path.parent.name}/{path.stem}"
