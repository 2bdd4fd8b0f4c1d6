"""Game files: reading one, and turning it into a task."""

import hashlib
import json
from pathlib import Path
from typing import Any

from ..core import Task
from ..errors import InputError, WorldError
from .perturb.fresh import FRESH, fresh_game, fresh_sha256

GAMES_FOLDER = "json_2.1.1"
GAME_FILE = "game.tw-pddl"
GAME_PARTS = ("pddl_domain", "grammar", "pddl_problem")
DEMO_FOLDER = Path(__file__).with_name("demo")
MAX_GAME_BYTES = 4 * 2**20

TASK_TYPES = {
    "pick_and_place_simple": "pick",
    "look_at_obj_in_light": "look",
    "pick_clean_then_place_in_recep": "clean",
    "pick_heat_then_place_in_recep": "heat",
    "pick_cool_then_place_in_recep": "cool",
    "pick_two_obj_and_place": "two",
}
"""The start of a task folder's name, and the short name that papers use."""
TYPE_NAMES = {
    **{short: short for short in TASK_TYPES.values()},
    **TASK_TYPES,
    **{"put": "pick", "examine": "look", "puttwo": "two", "pick2": "two"},
}
"""Every name under which papers and their files know a type."""


def game_bytes(path: Path) -> bytes:
    """The content of a game file. A demo game is put together from its problem and the shared parts."""
    if path.parent != DEMO_FOLDER:
        if path.stat().st_size > MAX_GAME_BYTES:
            raise InputError(f"The game {path} is over the limit of {MAX_GAME_BYTES >> 20} MiB. Use a smaller game.")
        return path.read_bytes()
    problem = path.read_text()
    task_sentence = problem.partition("\n")[0].removeprefix("; ")
    game = {
        "pddl_domain": (DEMO_FOLDER / "domain.pddl").read_text(),
        "grammar": (DEMO_FOLDER / "grammar.twl2").read_text().replace("TASK_SENTENCE", task_sentence),
        "pddl_problem": problem,
        "solvable": True,
    }
    return json.dumps(game).encode()


def read_game(path: Path) -> tuple[dict[str, Any], str]:
    """A game and the SHA-256 of its file."""
    try:
        content = game_bytes(path)
        game = json.loads(content)
    except OSError as error:
        raise InputError(f"Cannot read the game {path}: {error.strerror}.") from None
    except (ValueError, RecursionError) as error:
        raise InputError(f"The game {path} is not valid JSON ({error}). Replace it with a fresh copy.") from None
    if not isinstance(game, dict) or not all(isinstance(game.get(part), str) for part in GAME_PARTS):
        raise InputError(f"{path} is not an ALFWorld game: it should be a JSON object with {', '.join(GAME_PARTS)}.")
    return game, hashlib.sha256(content).hexdigest()


def game_parts(task: Task) -> tuple[str, str, str]:
    """The domain, the grammar and the problem of a task's game."""
    assert task.path
    game, sha256 = read_game(task.path)
    if (fresh_sha256(task.id, sha256) if task.split == FRESH else sha256) != task.sha256:
        raise WorldError(f"{task.path} has changed since the run began.")
    domain, grammar, problem = (game[part] for part in GAME_PARTS)
    return (domain, *fresh_game(task.id, grammar, problem)) if task.split == FRESH else (domain, grammar, problem)


def task_type_of(folders: str) -> str:
    return next((short for long, short in TASK_TYPES.items() if f"/{long}-" in f"/{folders}"), "other")


def make_task(task_id: str, split: str, path: Path, sha256: str) -> Task:
    return Task(task_id, split, task_type_of(task_id), path, sha256)


def demo_tasks() -> list[Task]:
    paths = sorted(DEMO_FOLDER.glob("*-*.pddl"))
    return [make_task(f"demo/{path.stem}/trial_1", "alfworld_demo", path, read_game(path)[1]) for path in paths]
