"""A model as a player: prompt, back end, parser."""

from ..envs.core import ActionKind
from ..prompts.template import Prompt
from .core import Backend, Decision, Request, Turn
from .parsing.parser import parse_lenient, parse_strict
from .parsing.reasoning import split_reasoning
from .settings import SamplingSettings


class ModelAgent:
    def __init__(
        self, prompt: Prompt, backend: Backend, kind: ActionKind, sampling: SamplingSettings, history: int, tagged: bool
    ) -> None:
        self.info = backend.info
        self.concurrency = backend.concurrency
        self._prompt = prompt
        self._backend = backend
        self._kind: ActionKind = kind
        self._sampling = sampling
        self._history = history
        self._tagged = tagged
        self._parse = parse_strict if sampling.parser == "strict" else parse_lenient

    async def act(self, turn: Turn) -> Decision:
        seen, episode = turn.observation, (turn.task.id, turn.repeat)
        messages = self._prompt.render(seen, turn.step, turn.history, task_type=turn.task.type, repeat=turn.repeat)
        reply = await self._backend.complete(
            Request(messages, turn.seed, self._sampling, seen.choices, self._tagged, episode, self._history, turn.slot)
        )
        if self._sampling.decode == "free":
            action, parsed_by = self._parse(reply, self._kind, seen.admissible)
        else:
            action, parsed_by = reply.action, self._sampling.decode
        reasoning = reply.reasoning or split_reasoning(reply.text).reasoning or None
        return Decision(action, parsed_by, reasoning, messages, reply, reply.model_s)
