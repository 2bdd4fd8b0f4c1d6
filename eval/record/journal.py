"""Episodes that have not ended. Each has a file, to which every reply and every step is added at once."""

import hashlib
import time
from collections.abc import Iterator
from contextlib import suppress
from itertools import takewhile
from pathlib import Path
from typing import Self

from pydantic import BaseModel, Field
from pydantic_core import from_json

from ...agents.core import OWN_ENDINGS
from ...agents.episode import Call, Episode, Step
from .folder import replacing
from .lines import DAMAGE, Packer, json_line

UNFINISHED = "unfinished"

EpisodeKey = tuple[str, int, int]
"""The task, the repeat and the trial."""


class Unfinished(BaseModel):
    """An episode as far as it has been played. The fields are those of an `Episode`."""

    task: str
    repeat: int
    trial: int = 0
    started_at: float = Field(default_factory=time.time)
    restarts: int = 0
    steps: list[Step] = Field(default_factory=list)
    unfinished_calls: list[Call] = Field(default_factory=list)

    @classmethod
    def of(cls, failed: Episode) -> Self:
        """Runs of formats 1 and 2 took some failures of a server for replies. It ends before the first of them."""
        steps = list(takewhile(lambda step: (step.finish_reason or "stop").lower() in OWN_ENDINGS, failed.steps))
        return cls.model_validate({name: getattr(failed, name) for name in cls.model_fields} | {"steps": steps})

    @property
    def key(self) -> EpisodeKey:
        return self.task, self.repeat, self.trial

    @property
    def has_begun(self) -> bool:
        return bool(self.steps or self.unfinished_calls or self.trial)

    @property
    def paid_tokens(self) -> int:
        return sum(call.paid_tokens for call in self.all_calls())

    def all_calls(self) -> Iterator[Call]:
        for step in self.steps:
            yield from step.calls
        yield from self.unfinished_calls

    def add(self, entry: Call | Step) -> None:
        if isinstance(entry, Call):
            self.unfinished_calls.append(entry)
            return
        self.steps.append(entry)
        for call in entry.calls:
            with suppress(ValueError):  # A rollout keeps no calls apart from its steps.
                self.unfinished_calls.remove(call)


class Journal:
    """The first line of its file is an `Unfinished`, and each later one adds a call or a step to that."""

    def __init__(self, run_folder: Path, so_far: Unfinished) -> None:
        self._file = journal_file(run_folder, so_far.key)
        self._begin(so_far)

    def _begin(self, so_far: Unfinished) -> None:
        self.so_far, self._packer = so_far, Packer()
        self._first_line = json_line(self._packer.episode(so_far))

    def add(self, entry: Call | Step) -> None:
        stored = {"call": self._packer.call(entry)} if isinstance(entry, Call) else {"step": self._packer.step(entry)}
        with self._file.open("ab") as file:  # Not kept open, since there may be a thousand.
            file.write(self._first_line * (not file.tell()) + json_line(stored))
        self.so_far.add(entry)

    def restart(self) -> None:
        task, repeat, trial = self.so_far.key
        self._begin(Unfinished(task=task, repeat=repeat, trial=trial, restarts=self.so_far.restarts + 1))
        self.rewrite()

    def rewrite(self) -> None:
        """Before anything is added."""
        with replacing(self._file) as file:
            file.write(self._first_line)


def journal_file(run_folder: Path, key: EpisodeKey) -> Path:
    return run_folder / UNFINISHED / f"{hashlib.sha256(repr(key).encode()).hexdigest()[:16]}.jsonl"


def read_journals(run_folder: Path) -> Iterator[Unfinished]:
    """Each up to its first line that a kill has cut off."""
    for file in sorted((run_folder / UNFINISHED).glob("*.jsonl")):
        so_far, packer = None, Packer()
        with suppress(*DAMAGE, FileNotFoundError), file.open("rb") as lines:  # Its episode may just have ended.
            so_far = Unfinished.model_validate(packer.read_episode(from_json(lines.readline())))
            for kind, stored in (entry for line in lines for entry in from_json(line).items()):
                so_far.add((Call if kind == "call" else Step).model_validate(packer.read(stored)))
        if so_far:
            yield so_far
