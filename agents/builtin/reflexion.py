"""`reflexion:N`: up to N trials of a task, with a written reflection after each loss (Shinn et al., 2023)."""

from collections.abc import Sequence

from ...envs.errors import InputError
from ...prompts.catalog import AGENT_TEMPLATES
from ..agent import Agent, Decision, Turn
from ..episode import Episode
from ..kind import AgentKind, require_count
from ..model import Model
from .single import single

_PURPOSE = "reflect"


def reflexion(trials: int, of: AgentKind = single) -> AgentKind:
    """The first trial is as `of` plays it. Each later one opens with a call that reflects on the one before."""
    require_count("reflexion", trials, least=2)
    if of.trials > 1:
        raise InputError("reflexion cannot wrap an agent that has trials of its own.")
    return of.wrapped(
        lambda model, task, earlier: _Reflexion(of.make(model, task, earlier), model, earlier),
        templates={name: AGENT_TEMPLATES / f"{name}.jinja" for name in ("reflect", "reflections")},
        trials=trials,
        stateless=False,
    )


class _Reflexion:
    def __init__(self, inner: Agent, model: Model, earlier: Sequence[Episode]) -> None:
        self._inner, self._model, self._earlier = inner, model, earlier
        calls = ((episode.trial, call) for episode in earlier for call in episode.all_calls())
        written = {trial: call.as_reply().free_text for trial, call in calls if call.purpose == _PURPOSE}
        self._reflections = {trial: text for trial, text in written.items() if text}
        """By the number of the lost trial, from 1."""

    async def act(self, turn: Turn) -> Decision:
        if self._earlier and turn.step == 0 and (text := await self._reflect(turn, self._earlier[-1])):
            self._reflections[turn.trial] = text
        if known := self._reflections:
            turn = turn.adding(turn.template("reflections", reflections=list(known.values()), trials=list(known)))
        return await self._inner.act(turn)

    async def _reflect(self, turn: Turn, lost: Episode) -> str:
        question = turn.template(
            "reflect",
            rounds=[step.model_dump(include={"observation", "action", "reward"}) for step in lost.steps],
            ending=lost.ending,
            last_observation=lost.last_observation,
            total_reward=lost.return_,
            reflections=list(self._reflections.values()),
        )
        return await self._model.write(turn.adding(question).messages, purpose=_PURPOSE)
