"""A model as a player: prompt, back end, parser."""

from ..envs.core import ActionKind
from ..prompts.template import Prompt
from .core import Backend, Decision, Turn
from .parsing.parser import parse_lenient, parse_strict
from .parsing.reasoning import split_reasoning


class ModelAgent:
    def __init__(self, prompt: Prompt, backend: Backend, kind: ActionKind, *, strict: bool) -> None:
        self.info = backend.info
        self.concurrency = backend.concurrency
        self._prompt = prompt
        self._backend = backend
        self._kind: ActionKind = kind
        self._parse = parse_strict if strict else parse_lenient

    async def act(self, turn: Turn) -> Decision:
        request = self._prompt.render(turn.observation, turn.step, turn.history)
        reply = await self._backend.complete(request, turn.seed)
        action, parsed_by = self._parse(reply, self._kind, turn.observation.admissible)
        reasoning = reply.reasoning or split_reasoning(reply.text).reasoning or None
        return Decision(action, parsed_by, reasoning, request, reply, reply.model_s)
