"""Any OpenAI-compatible server or API."""

import asyncio
import logging
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, TypeVar

from aiolimiter import AsyncLimiter
from pydantic import BaseModel

from ...envs.errors import FatalModelError, InputError, ModelError, RefusedError, SettingError, TransientError
from ...prompts.conversation import calls_as_text, with_turns_before_frames
from ...prompts.messages import Message
from ..aliases import model_id
from ..core import PlayerInfo, Reply, Request
from ..parsing.reasoning import closes_reasoning, open_reasoning, split_reasoning
from ..settings import AgentSettings, SamplingSettings
from . import dialects, json_choice
from .chat_template import ANSWERED, WITH_A_CALL, drops_calls, end_of_turn, no_thinking_switch
from .connection import Connection, Response
from .endings import require_own_ending
from .model_list import Listing
from .refusals import bad_play, classify
from .retrying import Retrier, backoff_s
from .whole_requests import LoadedModels, WholePrompts, WholeRequests, Wire
from .wire import ErrorInBody, from_wire, to_wire

logger = logging.getLogger(__name__)

Page = TypeVar("Page", bound=BaseModel)
_PAGE_TIMEOUT_S = 30
_NOT_READY = (408, 429, 502, 503, 504)
_QUESTION = (Message("user", ("?",)),)


class _Version(BaseModel):
    version: str


class _Props(BaseModel):
    model_path: str


class _ServerInfo(BaseModel):
    enable_deterministic_inference: bool


class _Tokens(BaseModel):
    tokens: list[int]


class _Prompt(BaseModel):
    prompt: str


@dataclass
class _ChatTemplate:
    """A server with no reasoning parser sends no opening marker where the chat template has written it."""

    opens_reasoning: bool | None
    """`None` where the server does not say."""
    seen_closing: bool = False

    def with_reasoning_apart(self, reply: Reply, thinking: bool | None) -> Reply:
        if reply.reasoning is not None or self.opens_reasoning is False:
            return reply
        if closes_reasoning(reply.text):
            self.seen_closing = True
            return reply
        if self.opens_reasoning:  # A server's parser leaves the field out if the reasoning is empty.
            inside = reply.cut_off or self.seen_closing
        else:
            inside = reply.cut_off and (self.seen_closing or thinking) and not split_reasoning(reply.text).reasoning
        return replace(reply, text="", reasoning=reply.text) if inside else reply


class OpenAIBackend:
    concurrency = 16

    def __init__(self, settings: AgentSettings, connection: Connection, pace: AsyncLimiter | None) -> None:
        self.info = PlayerInfo(id=model_id(settings.model), backend="openai")
        self._settings = settings
        self._connection = connection
        self._pace = pace
        self._retrier = Retrier(connection.shown_url, settings.retries)
        self._dialect = dialects.UNKNOWN
        self._listing = Listing(data=[])
        self._omit: tuple[str, ...] = settings.omit
        self._token_limit_field = "max_tokens"
        self._window: int | None = None
        self._whole_prompts = WholePrompts()
        self._whole_requests = WholeRequests()
        self._drops_calls: bool | None = None
        self._wants_turns = False
        self._end_of_turn: dict[str, Any] = {}
        self._templates: dict[str, _ChatTemplate] = {}
        """For each way of switching thinking."""

    async def listing(self) -> Listing:
        """A server that is loading or busy is waited for, or it would be taken for one of an unknown kind."""
        url, waits = self._connection.shown_url, 0
        while True:
            try:
                response = await self._connection.send(self._connection.models_url, None, _PAGE_TIMEOUT_S)
            except (TransientError, TimeoutError) as error:
                raise FatalModelError(
                    f"Cannot reach {url} ({str(error) or 'timed out'}). Start it, or correct --base-url."
                ) from None
            if response.status not in _NOT_READY:
                break
            if waits == self._settings.retries:
                said = f"HTTP {response.status}: {self._connection.quote(response.text)}"
                raise FatalModelError(f"{url} is not ready ({said}). Try again when it is.")
            await asyncio.sleep(backoff_s(waits))
            waits += 1
        if response.status in (400, 401):
            error = classify(response.status, response.text, response.headers, model=self._settings.model)
            if isinstance(error, FatalModelError):
                raise error
        try:
            return Listing.model_validate_json(response.text)
        except ValueError:  # Not every server has a list, and not every key may read it.
            return Listing(data=[])

    async def check(self) -> bool:
        """Returns whether the model is in the server's list. This sends no completion request."""
        listing, url = await self.listing(), self._connection.shown_url
        self._dialect = await self._recognise(listing)
        if self._connection.is_deployment:  # The address chooses the model, whatever its name.
            listing = Listing.model_validate({"data": [{"id": self.info.id}]})
        self._listing, self.info.server = listing, self._dialect.name
        self.info.sampling_defaults = self._dialect.sent_defaults(self._omit)
        if "seed" not in self._omit and not await self._takes_a_seed():
            self.info.unsent, self._omit = ("seed",), (*self._omit, "seed")
            logger.warning("%s takes no seed, so none is sent and replies differ from run to run.", self._dialect.name)
        if found := listing.find(self._settings.model, self.info.id, dialect=self._dialect):
            self.info.id, self._window = found.name, found.window
        elif len(listing.data) == 1:  # llama.cpp would answer to any name with the model that it has.
            only = listing.data[0].id
            raise InputError(
                f"{url} serves {only!r}, not {self.info.id!r}. Pass --model {only}, or serve the other model."
            )
        elif listing.data:
            some = ", ".join(model.id for model in listing.data[:5])
            logger.warning("%s does not list %s. Among its models: %s.", url, self.info.id, some)
        await self._check_sampling(self._settings)
        self.info.weights, self.info.rendering = await self._weights(listing), await self._rendered(SamplingSettings())
        self._end_of_turn = await self._vllm_end_of_turn() if self._dialect is dialects.VLLM else {}
        return found is not None

    async def require_thinking_switch(self) -> None:
        on, off = [await self._rendered(self._settings.changed({"thinking": each})) for each in (True, False)]
        if on and on == off:
            raise InputError(no_thinking_switch(self.info.id))

    async def _takes_a_seed(self) -> bool:
        if self._dialect is not dialects.SGLANG:
            return self._dialect.seed is not None
        started_with = await self._page("/get_server_info", None, _ServerInfo)
        return bool(started_with and started_with.enable_deterministic_inference)

    async def _weights(self, listing: Listing) -> str | None:
        if (found := listing.find(self.info.id, dialect=self._dialect)) and found.weights:
            return found.weights
        if self._dialect is dialects.LLAMA_CPP and (props := await self._page("/props", None, _Props)):
            return props.model_path
        if self._dialect is dialects.OLLAMA and (tags := await self._page("/api/tags", None, LoadedModels)):
            return tags.find(self.info.id).digest
        return None

    async def _vllm_end_of_turn(self) -> dict[str, Any]:
        """vLLM stops only at the eos, and a model that was tuned from a base ends its turn with another token."""
        if not (marker := end_of_turn(await self._rendered(SamplingSettings(), ANSWERED) or "")):
            return {}
        found = await self._page(
            "/tokenize", {"model": self.info.id, "prompt": marker, "add_special_tokens": False}, _Tokens
        )
        return {"stop_token_ids": found.tokens} if found and len(found.tokens) == 1 else {}

    async def complete(self, request: Request) -> Reply:
        """A turn that the model never wrote is sent only once the server has refused a chat without it."""
        spaced = with_turns_before_frames(request.messages) if request.tools else request.messages
        if len(spaced) == len(request.messages):
            return await self._complete(request)
        if not self._wants_turns:
            with suppress(RefusedError, SettingError):
                return await self._complete(request)
        reply = await self._complete(replace(request, messages=spaced))
        self._wants_turns = True
        return reply

    async def _complete(self, request: Request) -> Reply:
        template = await self._check_sampling(request.sampling)
        if request.sampling.completions:
            return await self._ask(request, {"model": self.info.id, "prompt": request.messages[0].text})
        body = {"model": self.info.id, "messages": to_wire(await self._as_it_takes_them(request)), **self._end_of_turn}
        body |= {"tools": request.tools} if request.tools else {}
        if request.sampling.decode == "free":
            return template.with_reasoning_apart(await self._ask(request, body), request.sampling.thinking)
        request = json_choice.with_room(request)
        reply = await self._ask(request, body | {"response_format": json_choice.response_format(request.actions)})
        return json_choice.with_action(request, reply)

    async def _as_it_takes_them(self, request: Request) -> Sequence[Message]:
        messages = request.messages
        if "reasoning" in self._omit:
            messages = [replace(m, native={k: v for k, v in m.native.items() if k == "tool_calls"}) for m in messages]
        if self._drops_calls is None and any(message.tool_calls for message in messages):
            self._drops_calls = drops_calls(await self._rendered(request.sampling, WITH_A_CALL))
        return list(map(calls_as_text, messages)) if self._drops_calls else messages

    async def _recognise(self, listing: Listing) -> dialects.Dialect:
        dialect = dialects.recognise(self._connection.host, {model.owned_by for model in listing.data})
        # Ollama gives every name a tag, and as the owner whoever published the model.
        tagged = dialect is dialects.UNKNOWN and listing.data and all(":" in model.id for model in listing.data)
        return dialects.OLLAMA if tagged and await self._page("/api/version", None, _Version) else dialect

    async def _check_sampling(self, sampling: SamplingSettings) -> _ChatTemplate:
        """Refuses settings that this server would ignore."""
        if sampling.completions:
            self._dialect.body(sampling, 0, self._omit)
            return _ChatTemplate(opens_reasoning=False)
        switches = f"{sampling.thinking} {sampling.reasoning_effort} {sampling.extra_body}"
        if switches not in self._templates:
            prompt = await self._rendered(sampling)
            if prompt and sampling.reasoning_effort not in (None, "none"):
                other = "low" if sampling.reasoning_effort == "high" else "high"
                if prompt == await self._rendered(sampling.model_copy(update={"reasoning_effort": other})):
                    raise InputError(
                        f"The chat template of {self.info.id} has no levels of reasoning, so {self._dialect.name} "
                        "would ignore --reasoning-effort. Leave it out, or use --thinking or --no-thinking."
                    )
            self._templates[switches] = _ChatTemplate(bool(open_reasoning(prompt)) if prompt else None)
        return self._templates[switches]

    async def _rendered(self, sampling: SamplingSettings, messages: Sequence[Message] = _QUESTION) -> str | None:
        """What the chat template makes of a short request, from the servers that will say."""
        body = self._dialect.body(sampling, 0, self._omit)
        body |= {"model": self.info.id, "messages": to_wire(messages)}
        page = None
        if self._dialect is dialects.LLAMA_CPP:
            page = await self._page("/apply-template", body, _Prompt)
        elif self._dialect is dialects.VLLM:
            effort = {"reasoning_effort": sampling.reasoning_effort} if sampling.reasoning_effort else {}
            body["chat_template_kwargs"] = body.get("chat_template_kwargs", {}) | effort
            if tokens := await self._page("/tokenize", body, _Tokens):
                page = await self._page("/detokenize", {"model": self.info.id, **dict(tokens)}, _Prompt)
        return page and page.prompt

    async def _page(self, path: str, body: dict[str, Any] | None, form: type[Page]) -> Page | None:
        """An answer from outside OpenAI's API, which a gateway or an older server may not give."""
        with suppress(TransientError, TimeoutError, ValueError):
            response = await self._connection.send(self._connection.root + path, body, _PAGE_TIMEOUT_S)
            return form.model_validate_json(response.text)
        return None

    async def _ask(self, request: Request, body: dict[str, Any]) -> Reply:
        body |= self._dialect.body(request.sampling, request.seed, self._omit)
        reply = await self._retrier.until_reply(partial(self._attempt, request, body))
        reply = _cut_at(request.sampling.stop, reply) if "stop" in self._omit else reply
        if self._dialect is dialects.OLLAMA:
            self._window = self._window or await self._ollama_window()
            self._whole_prompts.require(request, reply, self._window)
        if self._dialect.is_at(self._connection.host):  # A maker's API refuses what it cannot do, and has own aliases.
            return reply
        billed: list[int] = []
        try:
            await self._require_the_same_model(reply)
            messages = body.get("messages") or [{"role": "user", "content": body["prompt"]}]
            count = partial(self._count, request, body, billed)
            await self._whole_requests.require(messages, reply.prompt_tokens, count, request.history)
        except ModelError as error:
            error.billed_tokens = reply.tokens + reply.discarded_tokens + sum(billed)
            raise
        return replace(reply, discarded_tokens=reply.discarded_tokens + sum(billed)) if billed else reply

    async def _require_the_same_model(self, reply: Reply) -> None:
        url, answered = self._connection.shown_url, reply.served_model or self.info.id
        if answered != self.info.id and self._listing.is_another(self.info.id, answered, self._dialect):
            raise FatalModelError(
                f"{url} answers {self.info.id!r} as {answered!r}, another of its models. Pass --model {answered}, or "
                "serve the model that you meant."
            )
        restarted = reply.retries and self.info.weights and await self._weights(await self.listing())
        if restarted and restarted != self.info.weights:
            raise FatalModelError(
                f"{url} has come back with the weights {restarted}, and the run began with {self.info.weights}. "
                "Serve those, or start a new run."
            )

    async def _count(self, request: Request, body: dict[str, Any], billed: list[int], messages: Wire) -> int | None:
        one_token = replace(request, sampling=request.sampling.model_copy(update={"max_tokens": 1}))
        other = {"messages": messages} if "messages" in body else {"prompt": messages[0]["content"]}
        with suppress(ModelError):
            billed.append((reply := await self._attempt(one_token, body | other)).tokens)
            return reply.prompt_tokens
        return None

    async def _ollama_window(self) -> int | None:
        """It is known only while the model is loaded."""
        loaded = await self._page("/api/ps", None, LoadedModels)
        return loaded and loaded.find(self.info.id).context_length

    async def _attempt(self, request: Request, body: dict[str, Any]) -> Reply:
        chat = "messages" in body
        sent = body | {self._token_limit_field if chat else "max_tokens": request.sampling.max_tokens}
        refusal = partial(classify, model=self._settings.model, sent=sent, history=request.history)
        if self._pace:
            await self._pace.acquire()
        try:
            response = await self._connection.send("/chat" * chat + "/completions", sent, self._settings.timeout_s)
        except TimeoutError:
            raise TransientError(f"timed out; --timeout-s is {self._settings.timeout_s:g}") from None
        if response.status >= 300:
            if chat and "max_tokens" in sent and self._wants_other_limit_field(response):
                return await self._attempt(request, body)
            if request.sampling.decode == "free" and (played := bad_play(response.status, response.text)):
                return replace(played, model_s=response.seconds)
            raise refusal(response.status, response.text, response.headers)
        try:
            reply = from_wire(response.text, response.seconds, chat)
        except ErrorInBody as inside:
            text = self._connection.redact(inside.text)
            if request.sampling.decode == "free" and (played := bad_play(inside.status, text)):
                return replace(played, model_s=response.seconds, discarded_tokens=inside.billed_tokens)
            error = refusal(inside.status, text, response.headers)
            error.billed_tokens = inside.billed_tokens
            raise error from None
        except (ValueError, RecursionError):
            raise TransientError(f"not a completion: {self._connection.quote(response.text)}") from None
        require_own_ending(request, reply, self._window)
        return reply

    def _wants_other_limit_field(self, response: Response) -> bool:
        wants = response.status == 400 and "max_completion_tokens" in response.text and "context" not in response.text
        if wants and self._token_limit_field == "max_tokens":
            logger.warning("The server wants max_completion_tokens, so --max-tokens is sent under that name.")
            self._token_limit_field = "max_completion_tokens"
        return wants


def _cut_at(stops: Sequence[str], reply: Reply) -> Reply:
    """As a server would have ended it."""
    at = min((reply.text.index(stop) for stop in stops if stop in reply.text), default=None)
    return reply if at is None else replace(reply, text=reply.text[:at], finish_reason="stop")
