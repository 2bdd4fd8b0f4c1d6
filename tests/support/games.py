"""Data folders made from the demo games."""

import json

from agent_eval.envs.alfworld.games import GAME_PARTS, demo_tasks, read_game

SOLUTIONS = {
    "pick": ["go to drawer 1", "open drawer 1", "take key 1 from drawer 1", "go to shelf 1", "move key 1 to shelf 1"],
    "look": ["go to bed 1", "take book 1 from bed 1", "go to desk 1", "use desklamp 1"],
    "clean": [
        *(
            "go to countertop 1",
            "take plate 1 from countertop 1",
            "go to sinkbasin 1",
            "clean plate 1 with sinkbasin 1",
        ),
        *("go to cabinet 1", "open cabinet 1", "move plate 1 to cabinet 1"),
    ],
    "heat": [
        *("go to fridge 1", "open fridge 1", "take potato 1 from fridge 1", "go to microwave 1"),
        *("heat potato 1 with microwave 1", "go to diningtable 1", "move potato 1 to diningtable 1"),
    ],
    "cool": [
        *("go to countertop 1", "take pear 1 from countertop 1", "go to fridge 1", "cool pear 1 with fridge 1"),
        *("go to shelf 1", "move pear 1 to shelf 1"),
    ],
    "two": [
        *("go to sofa 1", "take candle 1 from sofa 1", "go to dresser 1", "move candle 1 to dresser 1"),
        *("go to cabinet 1", "open cabinet 1", "take candle 2 from cabinet 1", "go to dresser 1"),
        "move candle 2 to dresser 1",
    ],
}


def key_game(edits=None):
    """The parts of the key-and-shelf demo game, with each text of `edits` replaced wherever it occurs."""
    game, _ = read_game(next(task.path for task in demo_tasks() if task.type == "pick"))
    for old, new in (edits or {}).items():
        assert any(old in game[part] for part in GAME_PARTS), old
        game |= {part: game[part].replace(old, new) for part in GAME_PARTS}
    return {part: game[part] for part in GAME_PARTS}


def write_game(root, task_id, *, old_wording=False, **changes):
    """The key-and-shelf demo game, under any id."""
    game = key_game({"move {o} to {r}": "put {o} in/on {r}"} if old_wording else {}) | {"solvable": True}
    path = root / "json_2.1.1" / task_id / "game.tw-pddl"
    path.parent.mkdir(parents=True)
    path.write_text(json.dumps(game | changes))
    return path
