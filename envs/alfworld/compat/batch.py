"""Games in play, with the values that TextWorld's `gym` environments give."""

import os
from collections.abc import Iterable, Sequence, Sized
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import Any

from numpy.random import RandomState
from pydantic import ValidationError

from ...errors import InputError, WorldError
from ...settings import GameListSettings
from ..download import data_root
from ..fast.game import FastGame
from ..games import GAME_PARTS, game_parts, read_game
from ..perturb.changes import Changes
from ..perturb.fresh import FIRST_FOR_TRAINING, Rooms, number_in
from ..play import Play
from ..splits import load_split

_FIRST_SEED = 1234
Infos = dict[str, Any]


class UnsupportedError(InputError, NotImplementedError):
    """The alfworld package offers this, and the fast engine does not."""


class _Play:
    """One game from its reset. It is pickled as its file and its commands."""

    def __init__(
        self, file: str, changes: Changes, max_steps: int | None, plans: bool, commands: Iterable[str] = ()
    ) -> None:
        self.file, self._changes, self._max_steps, self._plans = file, changes, max_steps, plans
        try:
            self.shown = Play(FastGame, _parts(file), changes, is_new=number_in(file) is not None)
        except WorldError as error:
            raise type(error)(f"{file}: {error}".replace("--engine textworld", "the alfworld package")) from None
        self.game = self.shown.game
        self._plan: tuple[str, ...] | None = None
        self.commands: list[str] = []
        self.done = False
        for command in commands:
            self.step(command)

    def __reduce__(self) -> tuple[Any, ...]:
        return _Play, (self.file, self._changes, self._max_steps, self._plans, self.commands)

    def step(self, command: str) -> None:
        if self.done:
            return
        if self.shown.step(command) and self._plan is not None:
            self._plan = self._plan[1:] if self._plan[:1] == (command.strip(),) else None
        self.commands.append(command)
        self.done = self.game.won or len(self.commands) == self._max_steps

    def plan(self) -> list[str]:
        """The package's expert also says "look" when it has nothing better."""
        if self._plan is None and self._plans:
            self._plan = ()
            with suppress(ValueError):  # The goal is none of the six types.
                self._plan = self.shown.plan()
        return list(self._plan or ["look"])


@cache
def _rooms(root: Path) -> Rooms:
    return Rooms(load_split(root, "alfworld_train"))


def _parts(file: str) -> tuple[str, str, str]:
    if (number := number_in(file)) is not None:
        return game_parts(_rooms(data_root()).task(number))
    stored = read_game(Path(file))[0]
    domain, grammar, problem = (stored[part] for part in GAME_PARTS)
    return domain, grammar, problem


def _changes(file: str, perturb: str | None, seed: int) -> Changes:
    """Those that a run with this seed makes to the game."""
    task_id, number = "/".join(Path(file).parts[-4:-1]) or file, number_in(file)
    return Changes.of(perturb, seed, task_id, task_id.startswith("train/") or (number or 0) >= FIRST_FOR_TRAINING)


def fresh_games(count: int, first: int = FIRST_FOR_TRAINING) -> list[str]:
    """Names of games of `alfworld_fresh`, which can stand wherever a game's file does."""
    return [f"fresh-{number}" for number in range(first, first + count)]


class BatchEnv:
    """What `AlfredTWEnv.init_env` returns: `batch_size` games in this process. Give each thread its own."""

    def __init__(
        self,
        gamefiles: Sequence[str],
        batch_size: int,
        max_steps: int | None,
        plans: bool = False,
        perturb: str | None = None,
    ) -> None:
        try:
            self._perturb = GameListSettings(perturb=perturb).perturb
        except ValidationError as error:
            raise InputError(f"perturb is {perturb!r:.80}. {error.errors()[0]['msg']}.") from None
        if not gamefiles or batch_size < 1:
            raise InputError(
                f"There are {len(gamefiles)} games for a batch of {batch_size}. Give at least one of each."
            )
        self.gamefiles, self.batch_size = gamefiles, batch_size
        self._max_steps, self._plans = max_steps, plans
        self._plays: list[_Play] = []
        self.seed(_FIRST_SEED)

    def seed(self, seed: int | None = None) -> list[int | None]:
        """Start a new order of the games. It is shuffled again each time that it runs out."""
        self._random, self._order = RandomState(seed), list(self.gamefiles)
        self._drawn, self._seed = len(self._order), seed or 0
        return [seed]

    def skip(self, nb_games: int = 1) -> None:
        for _ in range(nb_games):
            self._next_file()

    def reset(self) -> tuple[tuple[str, ...], Infos]:
        self.close()
        files = [self._next_file() for _ in range(self.batch_size)]
        self._plays = [_Play(f, _changes(f, self._perturb, self._seed), self._max_steps, self._plans) for f in files]
        return tuple(play.shown.text for play in self._plays), self._infos()

    def step(self, commands: Sequence[str]) -> tuple[tuple[str, ...], tuple[int, ...], tuple[bool, ...], Infos]:
        """A game that is done repeats its last result."""
        if not self._plays:
            raise InputError("No game is in play. Call reset before step.")
        if isinstance(commands, str) or not isinstance(commands, Sized) or len(commands) != len(self._plays):
            raise InputError(f"step takes a list with a command for each of the {len(self._plays)} games.")
        if wrong := [c for play, c in zip(self._plays, commands, strict=True) if not (play.done or isinstance(c, str))]:
            raise InputError(f'A command should be text, not {wrong[0]!r:.80}. Where a reply has none, pass "".')
        for play, command in zip(self._plays, commands, strict=True):
            play.step(command)
        texts, scores, dones = zip(*((p.shown.text, int(p.game.won), p.done) for p in self._plays), strict=True)
        return texts, scores, dones, self._infos()

    def close(self) -> None:
        self._plays = []

    def render(self, mode: str = "human") -> None:
        raise UnsupportedError("render is not supported. Print the observations that reset and step return.")

    def _next_file(self) -> str:
        if self._drawn == len(self._order):
            self._random.shuffle(self._order)
            self._drawn = 0
        self._drawn += 1
        return self._order[self._drawn - 1]

    def _infos(self) -> Infos:
        plays = self._plays
        infos: Infos = {
            "won": [play.game.won for play in plays],
            "admissible_commands": [list(play.shown.admissible) for play in plays],
            "extra.gamefile": [None if play.commands else play.file for play in plays],
        }
        return infos | {"extra.expert_plan": [play.plan() for play in plays]} if self._plans else infos


class GameEnv:
    """What `make_game_env` returns: one game, with single values in place of batches."""

    def __init__(self, game_file: str, max_steps: int | None, perturb: str | None = None) -> None:
        self._batch = BatchEnv([game_file], 1, max_steps, perturb=perturb)

    def seed(self, seed: int | None = None) -> list[int | None]:
        return self._batch.seed(seed)

    def reset(self) -> tuple[str, Infos]:
        (text,), infos = self._batch.reset()
        return text, self._infos(infos)

    def step(self, command: str) -> tuple[str, int, bool, Infos]:
        (text,), (score,), (done,), infos = self._batch.step([command])
        return text, score, done, self._infos(infos)

    def close(self) -> None:
        self._batch.close()

    @staticmethod
    def _infos(infos: Infos) -> Infos:
        """Trinity-RFT also asks for a description and an inventory, which no ALFWorld game has."""
        return {"description": None, "inventory": None, "admissible_commands": infos["admissible_commands"][0]}


def make_game_env(
    game_file: str | os.PathLike[str], max_episode_steps: int | None = 50, *, perturb: str | None = None
) -> GameEnv:
    """In place of `textworld.gym.make(textworld.gym.register_game(game_file, ...))` with ALFWorld's wrappers."""
    return GameEnv(os.fspath(game_file), max_episode_steps, perturb)
