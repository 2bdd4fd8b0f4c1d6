"""What a memory is asked, and what it is told."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Protocol

from ..episode import Episode
from ..model import Model


@dataclass(frozen=True)
class Start:
    """What a model knows of an episode before its first decision."""

    goal: str
    """The task's sentence, or in a world that marks none its first text."""
    observation: str
    """The first text. It is empty where the model sees only frames."""


@dataclass(frozen=True)
class Experience:
    """A scored episode."""

    task: str
    start: Start
    actions: Sequence[str | None]
    observations: Sequence[str]
    """The text that followed each action."""
    success: bool | None
    return_: float
    text: str
    """The goal, the actions and the outcome, as the template `episode` writes them."""


class Memory(Protocol):
    """It keeps nothing that its episodes and its model's replies cannot rebuild, so a run can go on from its record."""

    def recall(self, start: Start) -> Sequence[str]:
        """The texts to show throughout an episode. It must change nothing."""
        ...

    async def learn(self, episodes: Sequence[Experience], model: Model) -> None:
        """Called with each batch, in the order of the tasks."""
        ...


def goal_in(text: str | None, prefix: str | None) -> str | None:
    """`prefix` is the world's `goal_prefix`."""
    return (text.partition(prefix)[2].partition("\n")[0].strip().rstrip(". ") or None) if text and prefix else None


def start_of(text: str | None, prefix: str | None) -> Start:
    return Start(goal_in(text, prefix) or (text or "").strip(), text or "")


def experience_of(episode: Episode, prefix: str | None, render: "Render") -> Experience:
    first, *later = (*(step.observation or "" for step in episode.steps), episode.last_observation or "")
    start, actions, return_ = start_of(first, prefix), [step.action for step in episode.steps], episode.return_ or 0.0
    text = render("episode", goal=start.goal, actions=actions, success=episode.success, total_reward=return_)
    return Experience(episode.task, start, actions, later, episode.success, return_, text)


class Render(Protocol):
    def __call__(self, name: str, /, **values: object) -> str:
        """The text of one of the memory's templates."""
        ...
