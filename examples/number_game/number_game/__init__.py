"""A third environment, in a package of its own: find a number from 1 to 15 in four guesses.

pip install ./examples/number_game
agent-eval --model random --env number_game --baselines
"""

import random
from collections.abc import Mapping
from pathlib import Path
from typing import Any, ClassVar

from agent_eval.envs import Env, Observation, Task, Transition, World

GUESSES = {f"guess {number}": number for number in range(1, 16)}


class Guessing:
    def reset(self, task: Task) -> Observation:
        self._secret = random.Random(task.id).randint(1, 15)
        self._low, self._high = 1, 15
        return _seeing("I have thought of a number from 1 to 15.")

    def step(self, action: str | None, latency_tics: int) -> Transition:
        guess = GUESSES.get(action or "")
        if guess is None:
            return Transition(_seeing("That is not a guess."), reward=0)
        if guess == self._secret:
            return Transition(_seeing("That is it."), reward=1, ending="won", success=True)
        if guess < self._secret:
            self._low = max(self._low, guess + 1)
        else:
            self._high = min(self._high, guess - 1)
        return Transition(_seeing(f"It is {'above' if guess < self._secret else 'below'} {guess}."), reward=0)

    def expert_action(self, latency_tics: int) -> str | None:
        return f"guess {(self._low + self._high) // 2}"

    def close(self) -> None:
        """It holds nothing but memory."""


def _seeing(text: str) -> Observation:
    return Observation(admissible=tuple(GUESSES), choices=tuple(GUESSES), text=text)


class NumberGame(World):
    family = "number_game"
    templates = Path(__file__).with_name("templates")
    defaults: ClassVar[Mapping[str, Any]] = {**World.defaults, "episodes": 20, "max_steps": 4, "history": 3}
    shares_process = True

    def tasks(self) -> list[Task]:
        first = self.settings.seed
        return [Task(str(seed), split="number_game") for seed in range(first, first + self.settings.episodes)]

    def make_env(self, *, watch: bool, frames: bool) -> Env:
        return Guessing()
