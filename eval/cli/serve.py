"""`agent-eval serve` and `agent-eval play`."""

import os
import sys
import threading
import webbrowser
from collections.abc import Awaitable, Callable
from functools import partial
from typing import Annotated, Any

from cyclopts import Parameter
from cyclopts.validators import Number

from ...agents.player import player_kind
from ...envs.errors import InputError, require_extra
from ...envs.settings import WorldSettings, flag
from ...envs.terminal import complain
from ...prompts.settings import PromptSettings
from ..analysis.runs import Run
from ..config import RunConfig
from ..play.blocking import wait_for
from ..serving.access import LOOPBACK, TOKEN, Door
from ..serving.lobby import IDLE_S, Lobby, open_lobby
from .flags import Switch, given_in, repeatable_flags
from .results import report_run

_OF_THE_RUN = {"protocol", "early_end", "repeats", "baselines", "expert_labels", "out", "frames", "game_timeout_s"}
_OF_PLAY = {*WorldSettings.model_fields, *_OF_THE_RUN}
_OF_SERVE = {*_OF_PLAY, *PromptSettings.model_fields, "parser", "concurrency"}
PlayFlags, ServeFlags = repeatable_flags(shown=_OF_PLAY), repeatable_flags(shown=_OF_SERVE)
Idle = Annotated[float, Parameter(validator=Number(gt=0, lte=86_400))]
_CLIENTS = 64


def serve(
    *,
    flags: Annotated[ServeFlags | None, Parameter(name="*")] = None,  # pyright: ignore[reportInvalidTypeForm]
    mcp: Switch = False,
    port: int | None = None,
    host: str = LOOPBACK,
    name: str = "guest",
    training: Switch = False,
    idle_s: Idle = IDLE_S,
) -> int:
    """Offer a world's tasks to an agent that brings its own loop, and record them as a run.

    With the same --out, it goes on from where it stopped.

    Args:
        mcp: Speak MCP on standard input and output, with the tools start_episode and act.
        port: Speak OpenEnv on this port. 0 takes a free one.
        host: The address to listen on. Any but a loopback address needs a token in AGENT_EVAL_TOKEN.
        name: What the player is called in the results.
        training: Let the player choose and repeat tasks, and tell it each step's reward. The folder says so.
        idle_s: Seconds without a message after which an episode is lost.
    """
    if mcp == (port is not None):
        raise InputError("Give one of --mcp and --port, as in: agent-eval serve --mcp --env NAME --out FOLDER")
    config = _config(flags, _OF_SERVE, name, 1 if mcp else _CLIENTS)
    if not config.out:
        raise InputError("serve needs --out, the folder that records the episodes and from which it goes on.")
    require_extra("serve", "agent-eval serve")
    if port is None:
        from ..serving.over_mcp import serve_mcp

        output = os.fdopen(os.dup(1), "w", encoding="utf-8")
        os.dup2(2, 1)  # A game or a user's world may print.
        return _host(config, partial(serve_mcp, output=output), training, idle_s)
    door = Door(host, port, os.environ.get(TOKEN, "").strip())
    from ..serving.over_openenv import serve_openenv

    async def listen(lobby: Lobby) -> None:
        complain(f"Serving {config.env} at {door.url}")
        await serve_openenv(lobby, door)

    return _host(config, listen, training, idle_s)


def play(
    *,
    flags: Annotated[PlayFlags | None, Parameter(name="*")] = None,  # pyright: ignore[reportInvalidTypeForm]
    port: int = 0,
    name: str = "person",
    browser: bool = True,
    idle_s: Idle = IDLE_S,
) -> int:
    """Play a world's tasks yourself in a browser, and record them as a run.

    With the same --out, it goes on from where it stopped.

    Args:
        port: The page's port on the loopback address. By default a free one.
        name: What you are called in the results.
        browser: Open the page.
        idle_s: Seconds without an action after which an episode is lost.
    """
    from ..serving.page import serve_page

    config, door = _config(flags, _OF_PLAY, name, 1), Door(LOOPBACK, port)

    async def listen(lobby: Lobby) -> None:
        complain(f"Play at {door.url}")
        if browser and (sys.platform == "darwin" or {"DISPLAY", "WAYLAND_DISPLAY", "BROWSER"} & os.environ.keys()):
            threading.Thread(target=webbrowser.open, args=(door.url,), daemon=True).start()
        await serve_page(lobby, door)

    return _host(config, listen, False, idle_s)


def _config(flags: Any, allowed: set[str], name: str, concurrency: int) -> RunConfig:
    given = given_in(flags)
    if others := sorted(given.keys() - allowed):
        hint = " --name says what the player is called." * ("model" in others)
        raise InputError(f"{flag(others[0])} has no meaning for this player. Leave it out.{hint}")
    if player_kind(name) != "model":
        raise InputError(f"--name {name} is that of a baseline. Choose another.")
    return RunConfig.model_validate({"concurrency": concurrency, **given, "model": name})


def _host(config: RunConfig, listen: Callable[[Lobby], Awaitable[None]], training: bool, idle_s: float) -> int:
    async def hosting() -> Run | None:
        async with open_lobby(config, training=training, idle_s=idle_s) as lobby:
            await listen(lobby)
        return None if lobby.run.cancelled() else lobby.run.result()

    result = wait_for(hosting())
    return report_run(result, as_json=False) if result else int(not training)
