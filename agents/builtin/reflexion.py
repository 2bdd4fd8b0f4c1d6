"""`reflexion:N` and `react_reflexion:N`: N trials, with a reflection after each loss (Shinn et al., 2023)."""

from collections.abc import Sequence
from dataclasses import replace

from ...envs.core import Task
from ...envs.errors import InputError
from ...prompts.catalog import AGENT_TEMPLATES
from ..agent import Agent, Decision, Turn
from ..core import Reply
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


_REFLECTIONS_SHOWN = 3
_SHORTEST_REPLY = 5
_TRIES = 6
_WARMER = 0.2
"""A reply of fewer characters, even `look`, is asked for again at a temperature that is higher by this much."""


def react_reflexion(trials: int) -> AgentKind:
    """As the paper's code has it, with no texts of its own: the run's template places reflections and asks for one."""
    require_count("react_reflexion", trials, least=1)
    return AgentKind(_PapersReflexion, trials=trials, prompt_variables=("reflections", "lost_trial"))


class _PapersReflexion:
    def __init__(self, model: Model, task: Task, earlier: Sequence[Episode]) -> None:
        self._model, self._earlier = model, earlier
        calls = (call for episode in earlier for call in episode.all_calls())
        self._reflections = [call.reply or "" for call in calls if call.purpose == _PURPOSE]

    async def act(self, turn: Turn) -> Decision:
        if self._earlier and turn.step == 0:
            question = self._shown(turn, lost_trial=_rounds(self._earlier[-1])).messages
            reflection = await self._model.generate(question, purpose=_PURPOSE, decode="free", stop=())
            self._reflections.append(reflection.text)
        turn, coldest, tries = self._shown(turn), self._model.sampling.temperature or 0, 0
        while True:
            reply = await self._model.generate(turn.messages, temperature=coldest + tries * _WARMER)
            if len(reply.text.strip()) >= _SHORTEST_REPLY:
                return turn.read(reply)
            if (tries := tries + 1) == _TRIES:
                return Decision(None, "too_short", reply=reply)

    def _shown(self, turn: Turn, **more: object) -> Turn:
        """The paper's code also shows a reflection that its limit has cut off, as it does most of a base model's."""
        written = [text for text in self._reflections if Reply(text).free_text]
        return replace(turn, values={"reflections": written[-_REFLECTIONS_SHOWN:], **more})


def _rounds(lost: Episode) -> list[dict[str, str]]:
    answers = [*(step.observation for step in lost.steps[1:]), lost.last_observation]
    return [{"action": s.action or "", "answer": answer or ""} for s, answer in zip(lost.steps, answers, strict=True)]
