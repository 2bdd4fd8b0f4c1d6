"""The harness against bare loops on the same client and server, and its memory against the number of episodes."""

import asyncio
import base64
import contextlib
import subprocess
import sys
import tempfile
import threading
import time
from collections.abc import Awaitable, Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any

import httpx2
import openai
import psutil
import vizdoom
from steady_server import MODEL, steady_rate

from agent_eval.envs.images import encode
from agent_eval.eval import RunConfig, run

IN_FLIGHT = 64
Post = Callable[[Any], Awaitable[object]]


def harness(url: str, **settings: Any) -> tuple[float, float, str]:
    """Decisions a second, the seconds of the whole run, and the text of one request."""
    with tempfile.TemporaryDirectory() as folder:
        started = time.perf_counter()
        result = run(RunConfig(**{"concurrency": IN_FLIGHT} | settings, model=MODEL, base_url=url, out=Path(folder)))
        seconds = time.perf_counter() - started
        assert result.summary.complete, result.summary.errors
        (message,) = next(result.episodes()).steps[-1].request
    return steady_rate(url), seconds, "".join(part for part in message.parts if isinstance(part, str))


def _bare(url: str, lane: Callable[[Post], Awaitable[None]]) -> float:
    async def all_lanes() -> None:
        transport = openai.DefaultAioHttpClient()
        async with openai.AsyncOpenAI(base_url=url, api_key="none", http_client=transport) as client:

            async def post(content: Any) -> object:
                body = {"model": MODEL, "messages": [{"role": "user", "content": content}]}
                return (await client.post("/chat/completions", body=body, cast_to=httpx2.Response)).json()

            await asyncio.gather(*(lane(post) for _ in range(IN_FLIGHT)))

    asyncio.run(all_lanes())
    return steady_rate(url)


def bare_text_loop(url: str, text: str, decisions: int) -> float:
    """It only posts."""

    async def lane(post: Post) -> None:
        for _ in range(decisions // IN_FLIGHT):
            await post(text)

    return _bare(url, lane)


def _bare_frames(url: str, text: str, frames: Callable[[], Iterator[Any]]) -> float:
    """It steps and encodes in threads, for which the games and the encoder let go of the interpreter, and posts."""
    threads = ThreadPoolExecutor(4)

    async def lane(post: Post) -> None:
        shown = (f"data:image/png;base64,{base64.b64encode(encode(frame, 'png')).decode()}" for frame in frames())
        while frame := await asyncio.get_running_loop().run_in_executor(threads, next, shown, None):
            await post([{"type": "text", "text": text}, {"type": "image_url", "image_url": {"url": frame}}])

    with tempfile.TemporaryDirectory() as scratch, contextlib.chdir(scratch), threads:
        return _bare(url, lane)


def bare_doom_loop(url: str, text: str, episodes: int) -> float:
    seeds, starting = iter(range(episodes)), threading.Lock()

    def frames() -> Iterator[Any]:
        game = vizdoom.DoomGame()
        game.load_config(str(Path(vizdoom.scenarios_path, "deadly_corridor.cfg")))
        game.set_screen_format(vizdoom.ScreenFormat.RGB24)
        game.set_window_visible(False)
        with starting:  # Two games that start at once can hang.
            game.init()
        forward = [button == vizdoom.Button.MOVE_FORWARD for button in game.get_available_buttons()]
        for seed in seeds:
            game.set_seed(seed)
            game.new_episode()
            while state := game.get_state():
                yield state.screen_buffer
                for _ in range(4):
                    game.make_action(forward, 1)
        game.close()

    return _bare_frames(url, text, frames)


def bare_atari_loop(url: str, text: str, rounds: int) -> float:
    """One episode of Demon Attack in each lane."""
    import ale_py
    import gymnasium

    gymnasium.register_envs(ale_py)
    games = [gymnasium.make("ALE/DemonAttack-v5") for _ in range(IN_FLIGHT)]
    firsts = [game.reset(seed=seed)[0] for seed, game in enumerate(games)]

    def frames() -> Iterator[Any]:
        game = games.pop()
        yield firsts.pop()
        for _ in range(rounds - 1):
            yield game.step(1)[0]

    return _bare_frames(url, text, frames)


def peak_memory_mb(url: str, *flags: object) -> float:
    """Of the command and its workers together."""
    command = [Path(sys.executable).with_name("agent-eval"), "--model", MODEL, "--base-url", url, *flags]
    with tempfile.TemporaryDirectory() as folder:
        arguments = list(map(str, [*command, "--concurrency", IN_FLIGHT, "--out", folder]))
        process, peak = psutil.Popen(arguments, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL), 0
        while process.poll() is None:
            with contextlib.suppress(psutil.NoSuchProcess):
                peak = max(peak, sum(each.memory_info().rss for each in (process, *process.children(recursive=True))))
            time.sleep(0.05)
    assert process.returncode == 0
    return peak / 2**20
