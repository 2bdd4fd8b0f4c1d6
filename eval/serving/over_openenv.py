"""The lobby as an OpenEnv environment, with one session for each client."""

import asyncio
from collections import defaultdict
from collections.abc import Sequence
from contextlib import suppress
from functools import partial
from typing import Any

import uvicorn
from fastapi import FastAPI
from openenv.core.env_server import Action, Environment, HTTPEnvServer, Observation, State
from openenv.core.env_server.types import EnvironmentMetadata
from pydantic import Field, validate_call
from starlette.datastructures import Headers
from starlette.responses import PlainTextResponse
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from ...agents.backends.wire import to_wire
from ...envs.core import Task
from .access import MAX_MESSAGE_BYTES, Door
from .guest import View
from .lobby import Lobby, Visit

_NAME = "agent_eval"


class Move(Action):
    action: str = Field(description="An action, or a whole reply that holds one")


class Seen(Observation):
    messages: list[dict[str, Any]] = Field(description="What a model would be sent, as OpenAI's chat messages")
    success: bool | None = Field(description="At the end, in a game that can be won")
    episodes_left: int | None = Field(description="That nobody has begun. It is null in training")


def _seen(view: View) -> Seen:
    messages, success = to_wire(view.turn.messages) if view.turn else [], view.episode and view.episode.success
    over = view.turn is None
    return Seen(messages=messages, success=success, episodes_left=view.episodes_left, reward=view.reward, done=over)


class Session(Environment[Move, Seen, State]):
    """The library makes and closes it in a thread, and awaits its `async` methods in the lobby's loop."""

    SUPPORTS_CONCURRENT_SESSIONS = True

    def __init__(self, lobby: Lobby, loop: asyncio.AbstractEventLoop) -> None:
        super().__init__()
        self._lobby, self._loop, self._visit = lobby, loop, Visit(lobby)

    @validate_call
    async def reset_async(self, seed: int | None = None, task: str | None = None) -> Seen:  # pyright: ignore
        return _seen(await self._visit.start(task, seed))

    async def step_async(self, action: Move, timeout_s: float | None = None, **_: Any) -> Seen:
        return _seen(await self._visit.act(action.action))

    def reset(self, *_: Any, **__: Any) -> Seen:
        raise NotImplementedError("Use reset_async.")

    def step(self, *_: Any, **__: Any) -> Seen:
        raise NotImplementedError("Use step_async.")

    @property
    def state(self) -> State:
        return State(step_count=self._visit.steps)

    def close(self) -> None:
        self._loop.call_soon_threadsafe(self._visit.leave)

    def get_metadata(self) -> EnvironmentMetadata:
        return EnvironmentMetadata(name=_NAME, description=self._lobby.plan.config.env)

    def _splits(self) -> dict[str, list[Task]]:
        if not self._lobby.training:
            raise NotImplementedError
        splits = defaultdict(list)
        for task in self._lobby.tasks:
            splits[task.split].append(task)
        return splits

    def list_splits(self) -> list[dict[str, str]]:
        return [{"name": split, "type": "train"} for split in self._splits()]

    def list_tasks(self, split: str) -> Sequence[dict[str, str]]:
        """Each as the arguments of `reset`."""
        return [{"task": task.id} for task in self._splits()[split]]

    def num_tasks(self, split: str) -> int:
        return len(self.list_tasks(split))

    def get_task(self, split: str, index: int) -> dict[str, str]:
        return self.list_tasks(split)[index]

    def get_task_range(self, split: str, start: int | None, stop: int | None) -> Sequence[dict[str, str]]:
        return self.list_tasks(split)[start:stop]


class _Guarded:
    def __init__(self, app: ASGIApp, door: Door, idle_s: float) -> None:
        self._app, self._door, self._idle_s = app, door, idle_s

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        headers = Headers(scope=scope)
        refusal = self._door.refusal(headers)
        if "transfer-encoding" in headers or int(headers.get("content-length", 0)) > MAX_MESSAGE_BYTES:
            refusal = f"A request must state its length, and may have {MAX_MESSAGE_BYTES:,} bytes."
        if refusal:
            return await PlainTextResponse(refusal, 403)(scope, receive, send)

        async def unless_idle() -> Message:
            with suppress(TimeoutError):
                async with asyncio.timeout(self._idle_s):
                    return await receive()
            await send({"type": "websocket.close", "code": 1001, "reason": f"Idle for {self._idle_s:g} s."})
            return {"type": "websocket.disconnect", "code": 1001}

        await self._app(scope, unless_idle if scope["type"] == "websocket" else receive, send)


def uvicorn_server(app: ASGIApp) -> uvicorn.Server:
    """It does not ping, since a client that waits for its model may not answer. The limit on idle time serves."""
    limits: dict[str, Any] = {"ws_max_size": MAX_MESSAGE_BYTES, "ws_ping_interval": None}
    quiet: dict[str, Any] = {"log_level": "error", "access_log": False}
    return uvicorn.Server(uvicorn.Config(app, lifespan="off", ws_per_message_deflate=False, **limits, **quiet))


async def serve_openenv(lobby: Lobby, door: Door) -> None:
    """Until the run has ended and its last client has gone."""
    app, make = FastAPI(openapi_url=None), partial(Session, lobby, asyncio.get_running_loop())
    sessions = HTTPEnvServer(make, Move, Seen, lobby.plan.config.concurrency, env_name=_NAME)
    sessions.register_routes(app, "production")  # The other mode's POST /reset would begin an episode and abandon it.
    app.router.routes[:] = [route for route in app.routes if getattr(route, "path", "") != "/mcp"]
    server = uvicorn_server(_Guarded(app, door, lobby.idle_s))
    serving = asyncio.create_task(server.serve([door.socket]))
    try:
        await asyncio.wait([lobby.run, serving], return_when=asyncio.FIRST_COMPLETED)
        while sessions.active_sessions:
            await asyncio.sleep(0.05)
    finally:
        await lobby.stop()
        server.should_exit = True
        await serving
