"""Any OpenAI-compatible server or API."""

import asyncio
import logging
import random
from dataclasses import replace
from typing import Any

from pydantic import BaseModel

from ...envs.errors import FatalModelError, InputError, ModelError
from ..aliases import model_id
from ..core import PlayerInfo, Reply, Request
from ..settings import AgentSettings
from . import json_choice
from .connection import Answer, Connection
from .context_window import window_filled
from .pace import Pace
from .refusals import MAX_RETRY_AFTER_S, PassingError, ServerDownError, classify
from .wire import from_wire, to_wire

logger = logging.getLogger(__name__)

_DOWN_AFTER_TRIES = 10


class _Listed(BaseModel):
    id: str
    max_model_len: int | None = None


class _Listing(BaseModel):
    data: list[_Listed]


class OpenAIBackend:
    concurrency = 16

    def __init__(self, settings: AgentSettings, connection: Connection, pace: Pace) -> None:
        self.info = PlayerInfo(id=model_id(settings.model), backend="openai")
        self._settings = settings
        self._connection = connection
        self._shown_url = connection.shown_url
        self._pace = pace
        self._token_limit_field = "max_tokens"
        self._window: int | None = None
        self._failed_tries = 0
        """In a row, of any requests."""

    async def models(self) -> list[_Listed]:
        try:
            answer = await self._connection.send("/models", None, timeout_s=30)
        except (PassingError, TimeoutError) as error:
            raise FatalModelError(
                f"Cannot reach {self._shown_url} ({str(error) or 'timed out'}). Start it, or correct --base-url."
            ) from None
        if answer.status == 401:
            raise classify(answer.status, answer.text, answer.headers, self._settings, history=0)
        try:
            return _Listing.model_validate_json(answer.text).data
        except ValueError:  # Not every server has a list, and not every key may read it.
            return []

    async def check(self) -> bool:
        """Returns whether the model is in the server's list. This sends no completion request."""
        listed, wanted = await self.models(), (self._settings.model, self.info.id)
        # Gemini lists "models/NAME", Ollama "NAME:latest", and transformers serve may list "NAME@main".
        names = {m.id.removeprefix("models/").removesuffix(":latest").removesuffix("@main"): m for m in listed}
        names |= {model.id: model for model in listed}
        if found := next((name for name in wanted if name in names), None):
            self.info.id, self._window = found, names[found].max_model_len
        elif len(listed) == 1:  # llama.cpp would answer to any name with the model that it has.
            raise InputError(
                f"{self._shown_url} serves {listed[0].id!r}, not {self.info.id!r}. "
                f"Pass --model {listed[0].id}, or serve the other model."
            )
        elif listed:
            some = ", ".join(model.id for model in listed[:5])
            logger.warning("%s does not list %s. Among its models: %s.", self._shown_url, self.info.id, some)
        return found is not None

    async def complete(self, request: Request) -> Reply:
        if request.sampling.decode == "constrained":
            return await json_choice.choose(request, self._ask)
        return await self._ask(request, None)

    async def _ask(self, request: Request, response_format: dict[str, Any] | None) -> Reply:
        body = self._body(request, response_format)
        retries = 0
        while True:
            try:
                reply = await self._attempt(request, body)
                self._failed_tries = 0
                return replace(reply, retries=retries) if retries else reply
            except PassingError as error:
                self._failed_tries += 1
                wait_s = error.retry_after_s or min(0.5 * 2**retries, 30) * random.uniform(0.75, 1)
                if retries == self._settings.retries:
                    raise self._give_up(retries + 1, error) from None
                if wait_s > MAX_RETRY_AFTER_S:
                    raise FatalModelError(
                        f"The server asks for a wait of {wait_s:.0f} s ({error}). Try later."
                    ) from None
            retries += 1
            await asyncio.sleep(wait_s)

    def _give_up(self, tries: int, last: PassingError) -> ModelError:
        """One request alone may be what the server cannot take."""
        if self._failed_tries >= max(_DOWN_AFTER_TRIES, tries + 1):
            return ServerDownError(
                f"{self._shown_url} stays down: {self._failed_tries} tries in a row have failed ({last}). "
                "Bring it back, or raise --retries to wait longer."
            )
        return ModelError(f"No reply from {self._shown_url} in {tries} tries ({last}).")

    def _body(self, request: Request, response_format: dict[str, Any] | None) -> dict[str, Any]:
        settings = request.sampling
        body = {
            "model": self.info.id,
            "messages": to_wire(request.messages),
            "temperature": settings.temperature,
            "seed": request.seed,
            "top_p": settings.top_p,
            "stop": list(settings.stop) or None,
            "chat_template_kwargs": None if settings.thinking is None else {"enable_thinking": settings.thinking},
            "response_format": response_format,
        }
        return {name: value for name, value in body.items() if value is not None and name not in self._settings.omit}

    async def _attempt(self, request: Request, body: dict[str, Any]) -> Reply:
        limit: dict[str, Any] = {self._token_limit_field: request.sampling.max_tokens}
        await self._pace.wait()
        try:
            answer = await self._connection.send("/chat/completions", body | limit, self._settings.timeout_s)
        except TimeoutError:
            raise PassingError(f"timed out; --timeout-s is {self._settings.timeout_s:g}") from None
        if answer.status >= 300:
            if "max_tokens" in limit and self._wants_other_limit_field(answer):
                return await self._attempt(request, body)
            raise classify(answer.status, answer.text, answer.headers, self._settings, request.history)
        try:
            reply = from_wire(answer.text, answer.seconds)
        except (ValueError, RecursionError):
            raise PassingError(f"not a completion: {self._connection.quote(answer.text)}") from None
        self._require_models_own_ending(request, reply)
        return reply

    def _wants_other_limit_field(self, answer: Answer) -> bool:
        wants = answer.status == 400 and "max_completion_tokens" in answer.text and "context" not in answer.text
        if wants and self._token_limit_field == "max_tokens":
            logger.warning("The server wants max_completion_tokens, so --max-tokens is sent under that name.")
            self._token_limit_field = "max_completion_tokens"
        return wants

    def _require_models_own_ending(self, request: Request, reply: Reply) -> None:
        if reply.finish_reason in ("error", "abort"):
            raise PassingError(f"the server ended the reply with {reply.finish_reason!r}")
        if reply.finish_reason == "content_filter":
            raise ModelError("The server's content filter withheld the reply.")
        # vLLM shortens the token limit to what is left of the window, and then reports an ordinary cut-off.
        prompt, completion, limit = reply.prompt_tokens or 0, reply.completion_tokens or 0, request.sampling.max_tokens
        if reply.cut_off and self._window and limit and completion < limit and prompt + completion >= self._window:
            raise window_filled(prompt, limit, self._window, request.history)
