"""`react_reflexion:N`: Reflexion as its ALFWorld code has it (Shinn et al., 2023), for `--protocol reflexion`.

Unlike `reflexion:N` it has no texts of its own. The run's template places the reflections, and asks for the next one.
"""

from collections.abc import Sequence
from dataclasses import replace

from ...envs.core import Task
from ..agent import Decision, Turn
from ..core import Reply
from ..episode import Episode
from ..kind import AgentKind, require_count
from ..model import Model

_PURPOSE = "reflect"
_REFLECTIONS_SHOWN = 3
_SHORTEST_REPLY = 5
_TRIES = 6
_WARMER = 0.2
"""A reply of fewer characters, even `look`, is asked for again at a temperature that is higher by this much."""


def react_reflexion(trials: int) -> AgentKind:
    require_count("react_reflexion", trials, least=1)
    return AgentKind(_Agent, trials=trials, prompt_variables=("reflections", "lost_trial"))


class _Agent:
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
