"""Seeded plays, made on the fast engine."""

import random
from collections import Counter
from typing import NamedTuple

from ..fast.game import FastGame
from ..play import Game, expert_plan

PLAYS = ("random", "expert", "half-expert")
_EXPERT_SHARE = {"random": 0.0, "expert": 1.0, "half-expert": 0.5}
_MISTAKE_SHARE = 0.15


class View(NamedTuple):
    """All that a run takes from an engine."""

    observation: str
    admissible: tuple[str, ...]
    won: bool

    @classmethod
    def of(cls, game: Game) -> "View":
        return cls(game.text, game.admissible, game.won)


class Playthrough(NamedTuple):
    commands: list[str]
    views: list[View]
    """At the start, and after each command."""


def make_play(parts: tuple[str, str, str], kind: str, seed: str, max_steps: int, taken: Counter[str]) -> Playthrough:
    """Plays to a win or for `max_steps`. `taken` counts each action of the domain, over this play and earlier ones."""
    game, draw = FastGame(*parts), random.Random(f"{seed}/{kind}")
    taken.update(dict.fromkeys(game.actions, 0))
    play = Playthrough([], [View.of(game)])
    while len(play.commands) < max_steps and not game.won:
        command = _expert(game, parts) if draw.random() < _EXPERT_SHARE[kind] else None
        if command is None:
            mistake = draw.random() < _MISTAKE_SHARE or not game.admissible
            command = _mistake(game, play, draw) if mistake else _admissible(game, taken, draw)
        if action := game.action_of(command):
            taken[action] += 1
        game.step(command)
        play.commands.append(command)
        play.views.append(View.of(game))
    return play


def _expert(game: FastGame, parts: tuple[str, str, str]) -> str | None:
    """`None` where the expert does not know the game's goal or its commands."""
    try:
        command = expert_plan(game, *parts[1:])[0]
    except (ValueError, LookupError):
        return None
    return command if command in game.admissible else None


def _admissible(game: FastGame, taken: Counter[str], draw: random.Random) -> str:
    """Half of the time any command, and else one whose action has seldom been taken."""
    if draw.random() < 0.5:
        return draw.choice(game.admissible)
    weights = [(1 + taken[game.action_of(command) or ""]) ** -3 for command in game.admissible]
    return draw.choices(game.admissible, weights)[0]


def _mistake(game: FastGame, play: Playthrough, draw: random.Random) -> str:
    """What models get wrong. Spaces around a command do no harm, and older games have no `help`."""
    command = draw.choice(game.admissible or [""])
    earlier = sorted({each for view in play.views for each in view.admissible} - set(game.admissible))
    other_thing = f"{command.rsplit(' ', 2)[0]} {draw.choice([*game.names.values(), ''])}"
    misspelled = (command.capitalize(), command.replace(" ", "  ", 1), f" {command} \n", f"{command}.", "", "help")
    return draw.choice((*misspelled, other_thing, *draw.choices(earlier or [other_thing], k=3)))
