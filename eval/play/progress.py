"""Following a run on standard error."""

import time
from datetime import timedelta
from typing import Self

from rich.live import Live
from rich.progress_bar import ProgressBar
from rich.spinner import Spinner
from rich.table import Table

from ...agents.episode import Episode, Step
from ...envs.terminal import complain, stderr

_PLAIN_LINE_EVERY_S = 10


class ProgressDisplay:
    """A live bar on a terminal and plain lines elsewhere. With `watch`, also each round as it is played."""

    def __init__(self, planned: int, *, show: bool, watch: bool) -> None:
        self._planned = planned
        self._show = show
        self._watch = watch
        self._ended = self._scored = self._winnable = self._wins = self._decisions = 0
        self._started = self._printed = time.monotonic()
        self._spinner = Spinner("dots")
        live = show and stderr.is_terminal
        self._live = Live(get_renderable=self._bar, console=stderr, transient=True) if live else None

    def __enter__(self) -> Self:
        if self._live:
            self._live.start()
        return self

    def __exit__(self, *_: object) -> None:
        if self._live:
            self._live.stop()

    def step_played(self, task_id: str, index: int, step: Step) -> None:
        self._decisions += 1
        if self._watch:
            complain(f"{task_id}, round {index + 1}", "bold")
            for text, style in ((step.observation, ""), (step.reply, "dim")):
                if text:
                    complain(text.strip(), style)
            complain(f"> {step.action or '(no action)'}\n", "cyan")
        self._report(_PLAIN_LINE_EVERY_S)

    def episode_ended(self, episode: Episode, more_trials: bool = False) -> None:
        self._ended += not more_trials
        self._scored += episode.status == "ok" and not more_trials
        self._wins += bool(episode.success)
        self._winnable += episode.success is not None and not more_trials
        if self._watch:
            outcome = episode.error or f"{episode.ending}, return {episode.return_:g}, {episode.rounds} rounds"
            complain(f"{episode.last_observation or ''}\n{episode.task}: {outcome}\n".lstrip(), "bold")
        self._report(0 if self._ended == self._planned else 1)

    def _report(self, after_s: float) -> None:
        if self._show and not self._live and time.monotonic() - self._printed >= after_s:
            complain(self._status())
            self._printed = time.monotonic()

    def _status(self) -> str:
        elapsed_s = max(time.monotonic() - self._started, 1e-9)
        parts = [f"{self._ended}/{self._planned} episodes"]
        if self._winnable:
            parts.append(f"success {self._wins / self._winnable:.0%}")
        if failed := self._ended - self._scored:
            parts.append(f"{failed} failed")
        parts.append(f"{self._decisions / elapsed_s:.2f} decisions/s")
        if 0 < self._ended < self._planned:
            parts.append(f"{timedelta(seconds=round(elapsed_s * (self._planned / self._ended - 1)))} left")
        return ", ".join(parts)

    def _bar(self) -> Table:
        row = Table.grid(padding=(0, 1))
        row.add_row(self._spinner, ProgressBar(self._planned, self._ended, width=16), self._status())
        return row
