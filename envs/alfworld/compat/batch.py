"""Games in play, with the values that TextWorld's `gym` environments give."""

import os
from collections.abc import Iterable, Sequence, Sized
from contextlib import suppress
from pathlib import Path
from typing import Any

from numpy.random import RandomState

from ...errors import InputError, WorldError
from ..env import expert_plan
from ..fast.game import FastGame
from ..games import GAME_PARTS, read_game

_FIRST_SEED = 1234
Infos = dict[str, Any]


class UnsupportedError(InputError, NotImplementedError):
    """The alfworld package offers this, and the fast engine does not."""


class _Play:
    """One game from its reset. It is pickled as its file and its commands."""

    def __init__(self, file: str, max_steps: int | None, plans: bool, commands: Iterable[str] = ()) -> None:
        self.file, self._max_steps, self._plans = file, max_steps, plans
        stored = read_game(Path(file))[0]
        domain, grammar, problem = (stored[part] for part in GAME_PARTS)
        try:
            self.game = FastGame(domain, grammar, problem)
        except WorldError as error:
            raise type(error)(f"{file}: {error}".replace("--engine textworld", "the alfworld package")) from None
        self._to_plan_with = (grammar, problem) if plans else None
        self._plan: tuple[str, ...] | None = None
        self.commands: list[str] = []
        self.done = False
        for command in commands:
            self.step(command)

    def __reduce__(self) -> tuple[Any, ...]:
        return _Play, (self.file, self._max_steps, self._plans, self.commands)

    def step(self, command: str) -> None:
        if self.done:
            return
        if self._plan and command.strip() == self._plan[0]:
            self._plan = self._plan[1:]
        elif self._plan is not None and command.strip() in self.game.admissible:
            self._plan = None
        self.game.step(command)
        self.commands.append(command)
        self.done = self.game.won or len(self.commands) == self._max_steps

    def plan(self) -> list[str]:
        """The package's expert also says "look" when it has nothing better."""
        if self._plan is None and self._to_plan_with:
            self._plan = ()
            with suppress(ValueError):  # The goal is none of the six types.
                self._plan = expert_plan(self.game, *self._to_plan_with)
        return list(self._plan or ["look"])


class BatchEnv:
    """What `AlfredTWEnv.init_env` returns: `batch_size` games in this process. Give each thread its own."""

    def __init__(self, gamefiles: Sequence[str], batch_size: int, max_steps: int | None, plans: bool = False) -> None:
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
        self._drawn = len(self._order)
        return [seed]

    def skip(self, nb_games: int = 1) -> None:
        for _ in range(nb_games):
            self._next_file()

    def reset(self) -> tuple[tuple[str, ...], Infos]:
        self.close()
        self._plays = [_Play(self._next_file(), self._max_steps, self._plans) for _ in range(self.batch_size)]
        return tuple(play.game.text for play in self._plays), self._infos()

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
        texts, scores, dones = zip(*((p.game.text, int(p.game.won), p.done) for p in self._plays), strict=True)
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
            "admissible_commands": [list(play.game.admissible) for play in plays],
            "extra.gamefile": [None if play.commands else play.file for play in plays],
        }
        return infos | {"extra.expert_plan": [play.plan() for play in plays]} if self._plans else infos


class GameEnv:
    """What `make_game_env` returns: one game, with single values in place of batches."""

    def __init__(self, game_file: str, max_steps: int | None) -> None:
        self._batch = BatchEnv([game_file], 1, max_steps)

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


def make_game_env(game_file: str | os.PathLike[str], max_episode_steps: int | None = 50) -> GameEnv:
    """In place of `textworld.gym.make(textworld.gym.register_game(game_file, ...))` with ALFWorld's wrappers."""
    return GameEnv(os.fspath(game_file), max_episode_steps)
