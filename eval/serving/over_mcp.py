"""The tools `start_episode` and `act`, on standard input and output."""

import asyncio
import base64
import logging
from collections.abc import Iterator
from typing import IO, Any

import anyio
from mcp import types
from mcp.server.lowlevel import Server
from mcp.server.stdio import stdio_server

from .guest import View
from .lobby import Lobby, Visit

Content = types.TextContent | types.ImageContent
_INSTRUCTIONS = "Call start_episode, and then act until the episode is over. Go on until no episode is left."


def _content(view: View) -> Iterator[Content]:
    """A request of several messages has the role before each."""
    if not view.turn:
        assert view.episode
        yield types.TextContent(type="text", text=f"{view.episode.last_observation or ''}\n{view.outcome}".strip())
        return
    messages = view.turn.messages
    for message in messages:
        for part in (*[f"[{message.role}]"] * (len(messages) > 1), *message.parts):
            if isinstance(part, str):
                yield types.TextContent(type="text", text=part)
            else:
                data = base64.b64encode(part.frame.data).decode()
                yield types.ImageContent(type="image", data=data, mimeType=f"image/{part.frame.format}")
    if view.reward:
        yield types.TextContent(type="text", text=f"Reward: {view.reward:g}")


def _tools(lobby: Lobby) -> list[types.Tool]:
    task = {"task": {"type": "string", "description": "A task's id. By default the next."}} if lobby.training else {}
    action = {"type": "string", "description": f"The action, which is {lobby.plan.world.actions.description}."}
    start = "Begin the next episode, and get its task. An episode that is still in play is lost."
    act = "Play one action in the episode, and get what follows."
    return [
        types.Tool(name="start_episode", description=start, inputSchema={"type": "object", "properties": task}),
        types.Tool(
            name="act",
            description=act,
            inputSchema={"type": "object", "properties": {"action": action}, "required": ["action"]},
        ),
    ]


async def serve_mcp(lobby: Lobby, output: IO[str]) -> None:
    """Until the client closes its end."""
    # A client of version 2 first tries a newer handshake. The library rightly refuses it, and logs pages about that.
    logging.getLogger().addFilter(lambda record: not record.getMessage().startswith("Failed to validate request"))
    server, visit = Server("agent-eval", instructions=_INSTRUCTIONS), Visit(lobby)

    @server.list_tools()
    async def list_tools() -> list[types.Tool]:
        return _tools(lobby)

    @server.call_tool()
    async def call_tool(name: str, arguments: dict[str, Any]) -> list[Content]:
        if name not in ("start_episode", "act"):
            raise ValueError("The tools are start_episode and act.")
        call = visit.act(arguments["action"]) if name == "act" else visit.start(arguments.get("task"))
        return list(_content(await asyncio.shield(call)))  # A call that the client cancels is played all the same.

    async with stdio_server(stdout=anyio.wrap_file(output)) as streams:
        await server.run(*streams, server.create_initialization_options())
    visit.leave()
    await lobby.settle()
