"""The page at which a person plays."""

import asyncio
from collections.abc import Awaitable, Callable
from pathlib import Path
from typing import Any

from aiohttp import WSMsgType, web

from ...envs.errors import AgentEvalError
from ..output import report
from .access import MAX_MESSAGE_BYTES, Door
from .guest import View
from .lobby import Lobby, Visit

_ASSETS = Path(__file__).with_name("assets")
_FILES = {
    "/": _ASSETS / "play.html",
    **{f"/{name}": _ASSETS / name for name in ("play.js", "play.css")},
    "/base.css": Path(report.__file__).with_name("assets") / "base.css",
}
_POLICY = {"Content-Security-Policy": "default-src 'self'; img-src data:; frame-ancestors 'none'"}


def _shown(view: View, lobby: Lobby) -> dict[str, Any]:
    """The observation that a model's request is made of."""
    if not view.turn:
        assert view.episode
        return {"text": view.episode.last_observation, "outcome": view.outcome, "left": view.episodes_left}
    seen, config, latency = view.turn.observation, lobby.plan.config, lobby.plan.latency
    return {
        "text": seen.text,
        "frame": seen.frame and seen.frame.data_url,
        "choices": seen.choices,
        "round": f"Round {view.turn.step + 1} of {config.max_steps}",
        "tic": seen.tic,
        "delay": seen.variables.get("latency"),
        "tic_ms": 1000 / latency.tics_per_s,
        "look_tics": 0 if latency.mode == "realtime" else config.frame_skip,
    }


async def serve_page(lobby: Lobby, door: Door) -> None:
    """Until the run has ended."""
    sockets: set[web.WebSocketResponse] = set()

    @web.middleware
    async def guarded(request: web.Request, handler: Callable[..., Awaitable[Any]]) -> web.StreamResponse:
        if refusal := door.refusal({name.lower(): value for name, value in request.headers.items()}):
            raise web.HTTPForbidden(text=refusal)
        return await handler(request)

    async def file(request: web.Request) -> web.FileResponse:
        return web.FileResponse(_FILES[request.path], headers=_POLICY)

    async def play(request: web.Request) -> web.WebSocketResponse:
        """An empty binary message starts an episode, and a text is an action."""
        socket, visit = web.WebSocketResponse(max_msg_size=MAX_MESSAGE_BYTES, compress=False), Visit(lobby)
        await socket.prepare(request)
        sockets.add(socket)
        try:
            await socket.send_json({"title": lobby.plan.config.env, "left": lobby.left})
            async for message in socket:
                try:
                    view = await (visit.act(message.data) if message.type is WSMsgType.TEXT else visit.start())
                    await socket.send_json(_shown(view, lobby))
                except AgentEvalError as error:
                    await socket.send_json({"outcome": str(error), "left": lobby.left})
        except ConnectionError:
            pass
        finally:
            sockets.discard(socket)
            visit.leave()
        return socket

    app = web.Application(middlewares=[guarded])
    app.add_routes([web.get("/play", play), *(web.get(path, file) for path in _FILES)])
    runner = web.AppRunner(app, access_log=None, shutdown_timeout=1)
    await runner.setup()
    try:
        await web.SockSite(runner, door.socket).start()
        await asyncio.wait([lobby.run])
        await asyncio.sleep(0.2)  # The last view goes out.
    finally:
        await lobby.stop()
        await asyncio.gather(*(socket.close() for socket in [*sockets]))
        await runner.cleanup()
