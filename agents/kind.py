"""What a run has to know of an agent before it makes one."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any, Self

from ..envs.errors import InputError
from .model import MakeAgent
from .settings import AgentSettings


@dataclass(frozen=True)
class AgentKind:
    """A way to play with a model. `--agent` names one."""

    make: MakeAgent
    trials: int = 1
    """How many episodes of one task it may play. It stops at a win."""
    stateless: bool = False
    """Whether each decision depends on its turn alone."""
    templates: Mapping[str, Path | str] = field(default_factory=dict)
    """For `Turn.template`, by name: a file, or the template's text."""
    checks: Sequence[Callable[[AgentSettings], None]] = ()
    """Each raises `InputError` for settings with which the agent makes no sense."""
    most_calls: int = 1
    """In one turn, for estimates of tokens."""
    uses_tools: bool = False
    prompt_variables: Sequence[str] = ()
    """Those of `Turn.values` that the run's template has to use."""

    def __post_init__(self) -> None:
        if not callable(self.make):
            raise InputError(f"make should be a function of (model, task, earlier), not {self.make!r:.80}.")
        if type(self.trials) is not int or not 1 <= self.trials <= MOST:
            raise InputError(f"trials should be a whole number from 1 to {MOST}, not {self.trials!r:.80}.")

    def wrapped(
        self,
        make: MakeAgent,
        *,
        templates: Mapping[str, Path | str] | None = None,
        checks: Sequence[Callable[[AgentSettings], None]] = (),
        **changes: Any,
    ) -> Self:
        """The kind of an agent around this one. It keeps this one's templates and checks, and adds its own."""
        joint = {"templates": {**self.templates, **(templates or {})}, "checks": (*self.checks, *checks)}
        return replace(self, make=make, **joint, **changes)

    def require_stateless(self, wrapper: str) -> None:
        if not self.stateless:
            raise InputError(
                f"{wrapper} asks its agent several times in a turn, so that one must be stateless. "
                f"Put {wrapper} inside the agent that has state."
            )


MOST = 100


def require_count(agent: str, count: int, least: int) -> None:
    """For the N of `agent:N`."""
    if type(count) is not int or not least <= count <= MOST:
        raise InputError(f"The N of {agent}:N should be a whole number from {least} to {MOST}, as in {agent}:3.")
