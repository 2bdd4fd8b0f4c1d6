"""The model handle. It seeds, caches, checks, counts and records every call, so no agent has to."""

import asyncio
import hashlib
import json
from collections.abc import Awaitable, Callable, Sequence
from contextvars import ContextVar
from dataclasses import dataclass, field, replace
from typing import Any, Protocol, TypeVar

from ..envs.core import Task
from ..envs.errors import AgentEvalError, ModelError, SettingError, did_you_mean, place_of, where_and_what
from ..prompts.catalog import stock_text
from ..prompts.conversation import well_formed
from ..prompts.messages import Message
from .agent import PLANNED, Agent, Decision, Turn
from .core import Backend, Reply, Request
from .episode import Call, Episode, reply_fields
from .parsing.reasoning import split_reasoning
from .reply_cache import ReplyCache
from .reply_checks import REASON, ReplyChecks, lacks_answer
from .settings import SamplingSettings

Result = TypeVar("Result")

_ROOM_TO_WRITE = 256
_OF_A_DECISION = {
    "action": (str | None, "text or None"),
    "parsed_by": (str, "text"),
    "reasoning": (str | None, "text or None"),
    "reply": (Reply | None, "a Reply or None"),
}


class NotAsRecordedError(AgentEvalError):
    """An episode that is played again from its record takes another course."""


class CallLog(Protocol):
    """Where the calls of an episode go as they end."""

    def add_call(self, call: Call) -> None: ...

    def discard_tokens(self, tokens: int) -> None:
        """Those that were billed for a request that gave no reply."""
        ...


@dataclass(frozen=True)
class ModelSetup:
    """What the model handles of one run share."""

    backend: Backend
    sampling: SamplingSettings
    cache: ReplyCache | None
    tagged: bool
    history: int | None
    verbatim: bool


@dataclass
class _StepCalls:
    """The calls of one decision, or of one update of a memory."""

    first_seed: int
    episode: tuple[str, int]
    choices: Sequence[str]
    on_record: list[Call]
    only_on_record: bool
    calls: list[Call | None] = field(default_factory=list)
    """In the order in which they were begun."""
    asked: list[tuple[str, Sequence[Message]]] = field(default_factory=list)
    answered: list[tuple[Reply, Sequence[Message]]] = field(default_factory=list)
    callers: set[asyncio.Task[Any]] = field(default_factory=set)
    model_s: float = 0.0
    """The longest chain of calls that waited for each other."""
    error: AgentEvalError | OSError | None = None

    def seed(self, purpose: str, messages: Sequence[Message]) -> int:
        """It does not depend on the order in which concurrent calls end."""
        repeated = self.asked.count((purpose, messages))
        self.asked.append((purpose, messages))
        if purpose == "act" and not repeated:
            return self.first_seed
        return seed_of(self.first_seed, purpose, len(messages), repeated)


_STEP: ContextVar[_StepCalls] = ContextVar("step")


def seed_of(*parts: object) -> int:
    """It has 31 bits, which any server takes."""
    return int.from_bytes(hashlib.sha256("/".join(map(str, parts)).encode()).digest()[:4]) >> 1


class Model:
    """An agent's way to its model, for one episode."""

    def __init__(self, setup: ModelSetup, checks: ReplyChecks, log: CallLog, slot: int) -> None:
        self._setup = setup
        self._checks = checks
        self._log = log
        self._slot = slot

    @property
    def sampling(self) -> SamplingSettings:
        """The run's."""
        return self._setup.sampling

    async def generate(
        self,
        messages: Sequence[Message],
        *,
        tools: Sequence[dict[str, Any]] = (),
        purpose: str = "act",
        **sampling: Any,
    ) -> Reply:
        """One reply. `tools` are in the form of OpenAI's chat completions, and `purpose` names the call in the record.

        `sampling` replaces settings of the run for this call, as in `decode="free"` or `max_tokens=256`. The same
        messages get another seed each time that they are sent in a turn. If the call fails, so does the episode.
        """
        step, messages = _STEP.get(), tuple(messages)
        if step.error:
            raise step.error
        setup, caller = self._setup, asyncio.current_task()
        settings = _changed(setup.sampling, sampling) if sampling else setup.sampling
        _require_possible(messages, tools, settings, setup.backend)
        messages = tuple(well_formed(messages, bool(tools), setup.verbatim))
        tools = json.loads(json.dumps(list(tools))) if tools else []  # As the record will give them back.
        asked = (messages, step.seed(purpose, messages), settings, step.choices, setup.tagged, step.episode)
        request = Request(*asked, setup.history, self._slot, tools)
        assert caller
        step.callers.add(caller)
        try:
            in_two = settings.decode == "constrained" and settings.reasoning
            if in_two and setup.backend.info.backend != "transformers" and not self._cached(request):
                reply = await self._reason_then_choose(step, purpose, request)
            else:
                reply = await self._call(step, purpose, request)
        except (AgentEvalError, OSError) as error:
            step.error = step.error or error
            raise
        except asyncio.CancelledError:
            step.error = step.error or ModelError(
                "The agent gave up on a call, so what it played instead is not the model's play. Let it wait; "
                "--timeout-s and --retries deal with a slow server."
            )
            raise
        finally:
            step.callers.discard(caller)
        step.answered.append((reply, messages))
        return reply

    async def write(self, messages: Sequence[Message], *, purpose: str) -> str:
        """Text that is no action, such as notes: all that follows the model's thinking, or nothing if it was cut off.

        It is decoded freely, ignores `--stop`, and may have 256 tokens where `--max-tokens` is lower.
        """
        room = max(self._setup.sampling.max_tokens or 0, _ROOM_TO_WRITE)
        return (await self.generate(messages, purpose=purpose, decode="free", stop=(), max_tokens=room)).free_text

    async def _reason_then_choose(self, step: _StepCalls, purpose: str, request: Request) -> Reply:
        """On a server, reasoning is a request of its own. Running out of tokens in it still ends in an action."""
        free = replace(request, sampling=request.sampling.model_copy(update={"decode": "free", "reasoning": None}))
        thought = await self._call(step, REASON, free)
        written = thought.text.partition("<action>")[0]
        split = split_reasoning(written)
        # Without its tags, because the chat templates of Qwen and others drop <think> blocks from earlier turns.
        reasoning = "\n".join(filter(None, (thought.reasoning, split.reasoning, split.answer.strip())))
        said = (
            [Message("assistant", (reasoning,)), Message("user", (stock_text("after_reasoning"),))] if reasoning else []
        )
        bound = request.sampling.model_copy(update={"reasoning": False})
        chosen = await self._call(step, purpose, replace(request, messages=[*request.messages, *said], sampling=bound))
        return replace(
            chosen,
            text=written + "</think>" * split.unfinished + chosen.text,
            reasoning=reasoning or chosen.reasoning,
            finish_reason=thought.finish_reason,
            native={},
        )

    async def _call(self, step: _StepCalls, purpose: str, request: Request) -> Reply:
        place, begun_s, sent = len(step.calls), step.model_s, [m.recorded for m in request.messages]
        step.calls.append(None)
        asked = {"purpose": purpose, "seed": request.seed, "request": sent, "tools": request.tools}
        call = next((c for c in step.on_record if all(getattr(c, name) == asked[name] for name in asked)), None)
        if call:
            step.on_record.remove(call)
            reply, at_once = call.as_reply(), True
        elif step.only_on_record:
            raise NotAsRecordedError("The agent makes other calls than those on record.")
        else:
            reply = await self._new_reply(request, purpose)
            call = Call.model_validate(asked | reply_fields(reply))
            self._log.add_call(call)
            at_once = call.from_cache
        if at_once:
            await asyncio.sleep(0)  # Calls that were made together must all begin before one ends.
        if self._setup.backend.concurrency == 1:  # It answers one request at a time, even if they came together.
            begun_s = step.model_s
        step.calls[place], step.model_s = call, max(step.model_s, begun_s + reply.model_s)
        return reply

    async def _new_reply(self, request: Request, purpose: str) -> Reply:
        if reply := self._cached(request):
            self._checks.learn(reply, purpose)
            return reply
        try:
            reply = await self._setup.backend.complete(request)
            self._checks.admit(reply, purpose)
        except ModelError as error:
            self._log.discard_tokens(error.billed_tokens + (reply.tokens + reply.discarded_tokens if reply else 0))
            raise
        if reply.discarded_tokens:
            self._log.discard_tokens(reply.discarded_tokens)
        if self._setup.cache and self._trusted(reply):
            self._setup.cache.put(request, reply)
        return reply

    def _cached(self, request: Request) -> Reply | None:
        reply = self._setup.cache and self._setup.cache.get(request)
        return reply if reply and self._trusted(reply) else None

    def _trusted(self, reply: Reply) -> bool:
        return self._checks.same_model(reply) and (self._checks.any_answer or not lacks_answer(reply))


MakeAgent = Callable[[Model, Task, Sequence[Episode]], Agent]
"""Makes the agent of one episode. It gets the task's earlier trials, oldest first."""


async def _with_calls(step: _StepCalls, work: Callable[[], Awaitable[Result]], whose: str) -> Result:
    """A failed call is raised even if `work` has caught it, since whatever it did instead is not the model's play."""
    before, results = _STEP.set(step), []
    try:
        results.append(await work())
    except AgentEvalError as error:
        step.error = step.error or error
    except (Exception, SystemExit, asyncio.CancelledError) as error:
        step.error = step.error or SettingError(f"The {whose} failed: {where_and_what(error)}")
    finally:
        _STEP.reset(before)
    if (task := asyncio.current_task()) and task.cancelling():  # Also if `work` has caught that.
        raise asyncio.CancelledError
    if step.callers:  # Their replies are paid for.
        await asyncio.gather(*step.callers, return_exceptions=True)
    if step.error:
        raise step.error
    return results[0]


async def update_memory(
    learn: Callable[[], Awaitable[None]], seed: int, stream: int, on_record: Sequence[Call]
) -> None:
    """The calls that are `on_record` are answered from there."""
    await _with_calls(_StepCalls(seed, ("memory", stream), (), list(on_record), False), learn, "memory")


async def decide(agent: Agent, turn: Turn, on_record: Sequence[Call] = (), only_on_record: bool = False) -> Decision:
    """The agent's decision with its calls. Those `on_record` are answered from there."""
    step = _StepCalls(turn.seed, (turn.task.id, turn.repeat), turn.observation.choices, list(on_record), only_on_record)
    decision = await _with_calls(step, lambda: agent.act(turn), "agent")
    if slip := _slip_in(decision):
        raise SettingError(f"The agent failed: {slip}{place_of(agent.act)}.")
    if decision.planned:
        decision = replace(decision, parsed_by=PLANNED, reasoning=None)
    if not step.calls:  # A reply belongs to the step that asked for it.
        return replace(decision, reply=None, request=None, calls=())
    request = next((messages for reply, messages in step.answered if reply is decision.reply), decision.request)
    return replace(decision, request=request, calls=list(filter(None, step.calls)), model_s=step.model_s)


def _slip_in(decision: object) -> str | None:
    if not isinstance(decision, Decision):
        return f"act should return a Decision, such as turn.read(reply), and not {decision!r:.80}"
    for name, (kind, wanted) in _OF_A_DECISION.items():
        if not isinstance(value := getattr(decision, name), kind):
            return f"the {name} of a Decision should be {wanted}, and not {value!r:.80}"
    return None


def _require_possible(
    messages: Sequence[object], tools: Sequence[object], settings: SamplingSettings, backend: Backend
) -> None:
    if not (messages and all(isinstance(message, Message) for message in messages)):
        raise TypeError("generate takes a list of Message, such as turn.messages")
    if not all(isinstance(tool, dict) for tool in tools):
        raise TypeError("tools should be a list with a dict for each tool")
    if tools and settings.decode != "free":
        raise ValueError('a call with tools needs decode="free"')
    if settings.completions and (tools or len(messages) > 1 or settings.decode != "free"):
        raise ValueError("--completions sends one text, with no tools and free decoding. Use --no-completions")
    if settings.decode == "score" and backend.info.backend != "transformers":
        raise ValueError('decode="score" needs --backend transformers')


def _changed(settings: SamplingSettings, changes: dict[str, Any]) -> SamplingSettings:
    if unknown := next((name for name in changes if name not in SamplingSettings.model_fields), None):
        raise TypeError(f"generate has no setting {unknown!r}.{did_you_mean(unknown, SamplingSettings.model_fields)}")
    fields = {name: getattr(settings, name) for name in SamplingSettings.model_fields} | changes
    return SamplingSettings.model_validate(fields | ({"reasoning": None} if fields["decode"] == "free" else {}))
