"""The one list of what the built-in worlds bring. Code is named as MODULE:NAME, and imported when it is asked for."""

from importlib import import_module
from typing import Any, NamedTuple

from .arcade.games import ANY, GAMES
from .doom.scenarios import SCENARIOS, SUITE


class Entry(NamedTuple):
    world: str
    game: str
    """The module that is imported once for all worker processes."""
    description: str


_DOOM, _ALFWORLD = ("doom.world:Doom", "doom.env"), ("alfworld.world:Alfworld", "alfworld.world")
_ARCADE = "arcade.world:Arcade", "arcade.env"

ENVS = {
    **{name: Entry(*_DOOM, f"ViZDoom: {scenario.description}") for name, scenario in SCENARIOS.items()},
    SUITE: Entry(*_DOOM, "Those nine scenarios, each with a score of its own"),
    "alfworld": Entry(*_ALFWORLD, "ALFWorld: the seen, unseen and hard splits, 395 text games"),
    "alfworld_seen": Entry(*_ALFWORLD, "140 games in rooms that also occur in train"),
    "alfworld_unseen": Entry(*_ALFWORLD, "134 games in new rooms"),
    "alfworld_valid": Entry(*_ALFWORLD, "The seen and unseen splits, 274 games"),
    "alfworld_hard": Entry(*_ALFWORLD, "121 train games from TCOD's hard list"),
    "alfworld_train": Entry(*_ALFWORLD, "3553 games"),
    "alfworld_dev": Entry(*_ALFWORLD, "3432 train games without the hard ones, for choosing a prompt or training"),
    "alfworld_fresh": Entry("alfworld.fresh_world:FreshAlfworld", _ALFWORLD[1], "New games, made from a seed"),
    "alfworld_demo": Entry(*_ALFWORLD, "Six small games that come with agent-eval; not a benchmark"),
    **{name: Entry(*_ARCADE, f"{game.title}: {game.description}") for name, game in GAMES.items()},
    ANY: Entry(*_ARCADE, f"Any Gymnasium game with discrete actions, as in {ANY}:CartPole-v1"),
}
WITH_AN_ARGUMENT = {SUITE: "FILE.cfg", ANY: "ID"}
"""Those that take one after a colon."""
TITLE = "ViZDoom, ALFWorld or Gymnasium"
WITHOUT_DATA = {"deadly_corridor": "Doom", "alfworld_demo": "ALFWorld's demo games"}
"""One environment of each family that needs no download, with its title."""
FIRST_ENV = "basic"
"""For the examples in messages."""
EXPORTED_ENV = "deadly_corridor"
"""The one that an export configuration plays."""
FIRST_ENGINE = "textworld"
"""The one of all runs that do not name theirs."""

PLAYERS = {"explorer": "ALFWorld: searches the room from the text alone, and gives a reason for each move"}
"""The `scripted_players` that `--model` takes."""
COMMANDS = {"data": "alfworld.commands:data", "check-engine": "alfworld.commands:check_engine"}
CHECKS = {"ALFWorld's games": "alfworld.commands:check_games"}
"""For `agent-eval doctor`. Each returns a state and what to say of it."""


def _splits(*splits: str) -> list[dict[str, Any]]:
    return [{"env_id": split, "reward_floor": 0, "reward_ceiling": 1, "settings": {}} for split in splits]


def _latencies(**settings: int) -> list[dict[str, Any]]:
    """The floor is the return of standing still. The ceiling is just under that of a walk to the vest."""
    scale = {"env_id": "deadly_corridor", "reward_floor": -116, "reward_ceiling": 2270}
    return [scale | {"settings": {"latency": tics, **settings}} for tics in (0, 2, 4, 6)]


BENCHMARKS = {
    "alfworld": _splits("alfworld_seen", "alfworld_unseen", "alfworld_hard"),
    **{split: _splits(split) for split in ("alfworld_seen", "alfworld_unseen", "alfworld_hard")},
    "doom_latency": _latencies(),
    "doom_latency_100": _latencies(episodes=100),
}


def load(name: str) -> Any:
    module, _, member = name.partition(":")
    return getattr(import_module(f".{module}", __package__), member)


def entry_of(env: str) -> Entry | None:
    return ENVS.get(env.partition(":")[0])
