import asyncio
import base64
import io
import json
import re
import subprocess
import sys
import urllib.error
import urllib.request
from contextlib import asynccontextmanager
from pathlib import Path

import pytest
from mcp import ClientSession, StdioServerParameters, stdio_client
from PIL import Image
from websockets.asyncio.client import connect
from websockets.exceptions import ConnectionClosed, InvalidStatus

from agent_eval.eval import AgentEvalError, InputError, RunConfig, compare, load_run
from agent_eval.eval.serving.access import Door
from agent_eval.eval.serving.lobby import Visit, open_lobby
from support.play import COMMAND, ROOT, by_task, cli, play, start_cli
from support.plugins import WORLD, put
from support.server import completion, text_of

DEMO = {"env": "alfworld_demo", "max_steps": 12}


def lobby_of(training=False, idle_s=60, **settings):
    config = RunConfig(**{"model": "guest", "out": "run", "concurrency": 4, **DEMO, **settings})
    return open_lobby(config, training=training, idle_s=idle_s)


@pytest.fixture
def wins():
    """The expert's commands in each demo game, in the order in which they are served."""
    result = play(model="expert", **DEMO, out="expert")
    return [[step.action for step in by_task(result)[task.id].steps] for task in result.manifest.tasks]


@asynccontextmanager
async def mcp_client(*flags):
    server = StdioServerParameters(command=COMMAND, args=["serve", "--mcp", "--out", "run", *flags], cwd=Path.cwd())
    with Path("errors.txt").open("w") as errors:
        async with stdio_client(server, errors) as streams, ClientSession(*streams) as session:
            await session.initialize()
            yield session


def test_the_mcp_client_gets_a_models_requests_and_the_folder_is_an_ordinary_run(wins, server):
    async def main():
        async with mcp_client(
            "--env", "alfworld_demo", "--max-steps", "8", "--episodes", "2", "--baselines"
        ) as session:
            assert [tool.name for tool in (await session.list_tools()).tools] == ["start_episode", "act"]
            assert (await session.call_tool("act", {"action": "look"})).isError
            assert "chooses the tasks" in (await session.call_tool("start_episode", {"task": "x"})).content[0].text
            shown = []
            for commands in wins[:2]:
                shown.append((await session.call_tool("start_episode")).content[0].text)
                for command in commands:
                    answer = await session.call_tool("act", {"action": f"I will <action>{command.upper()}</action>"})
            assert answer.content[0].text.endswith("You won. Return: 1. Episodes left: 0.")
            assert "No episode is left" in (await session.call_tool("start_episode")).content[0].text
            return shown

    shown = asyncio.run(main())
    play(model="scripted", base_url=server.url, env="alfworld_demo", episodes=2, max_steps=1, concurrency=1)
    assert shown == [text_of(request) for request in server.requests[-2:]]
    run = load_run("run")
    assert run.summary.complete and {"random", "expert"} <= {*run.manifest.baselines}
    assert [[step.action for step in episode.steps] for episode in run.episodes()] == wins[:2]
    assert compare("expert", "run")
    for command in (("report",), ("replay",), ("export", "--evaluation-tasks", "--out", "data")):
        assert cli(command[0], "run", *command[1:]).returncode == 0
    assert "serve or play command" in " ".join(cli("resume", "run").stderr.split())


def test_the_mcp_client_sees_doom_and_leaving_spares_it_no_penalty():
    async def main():
        async with mcp_client("--env", "basic", "--episodes", "2", "--max-steps", "10") as session:
            await session.call_tool("start_episode")
            return (await session.call_tool("act", {"action": "move left"})).content

    (image,) = (part for part in asyncio.run(main()) if part.type == "image")
    assert Image.open(io.BytesIO(base64.b64decode(image.data))).size == (320, 240)
    (episode,) = load_run("run").episodes()
    assert (episode.steps[0].action, episode.ending, episode.success, episode.return_) == (
        "MOVE_LEFT",
        "abandoned",
        False,
        -40,
    )
    assert "It abandoned 1 of its episodes" in " ".join(load_run("run").summary.all_notes)
    assert cli("replay", "run").returncode == 0


def test_a_world_that_prints_does_not_reach_the_protocol():
    loud = "class Loud(W):\n    def make_env(self, **_): return print('noise', flush=True) or Game()"
    put({"loud.py": f"{WORLD}\nprint('noise')\n{loud}"})
    done = subprocess.run(
        [COMMAND, "serve", "--mcp", "--env", "python:loud:Loud", "--out", "run"],
        input="",
        capture_output=True,
        text=True,
        check=False,
    )
    assert done.stdout == "" and "noise" in done.stderr


def test_openenvs_client_plays_many_episodes_at_once_and_the_command_ends(wins):
    from openenv.core import GenericEnvClient

    serving = start_cli("serve", "--port", 0, "--env", "alfworld_demo", "--max-steps", 12, "--out", "run")
    url = next(found[0] for line in serving.stderr if (found := re.search(r"http://\S+", line)))

    async def finish(client, commands):
        results = [await client.step({"action": command}) for command in commands]
        await client.close()
        return [result.reward for result in results], results[-1].done, results[-1].observation["success"]

    async def main():
        clients = [GenericEnvClient(url) for _ in wins]
        for client in clients:
            assert "Admissible commands" in json.dumps((await client.reset(seed=0)).observation["messages"])
        return await asyncio.gather(*map(finish, clients, wins))

    try:
        schema = json.load(urllib.request.urlopen(f"{url}/schema"))["action"]
        assert schema["required"] == ["action"]
        assert asyncio.run(main()) == [([0] * (len(commands) - 1) + [1], True, True) for commands in wins]
        assert "100.0%" in serving.communicate(timeout=60)[0] and serving.returncode == 0
    finally:
        serving.kill()


@asynccontextmanager
async def openenv_at(token="", **settings):
    from agent_eval.eval.serving.over_openenv import serve_openenv

    async with lobby_of(**settings) as lobby:
        serving = asyncio.create_task(serve_openenv(lobby, door := Door("127.0.0.1", 0, token)))
        try:
            yield door.url, lobby
        finally:
            serving.cancel()
            await asyncio.wait([serving])


async def status_of(url, data=None, **headers):
    def ask():
        try:
            with urllib.request.urlopen(
                urllib.request.Request(url, data, {"Content-Type": "application/json", **headers})
            ) as answer:
                return answer.status, json.load(answer)
        except urllib.error.HTTPError as error:
            return error.code, None

    return await asyncio.to_thread(ask)


@pytest.mark.parametrize("mode", ["measured", "realtime"])
def test_openenvs_client_plays_doom_and_pays_for_its_real_delay(mode):
    from openenv.core import GenericEnvClient

    async def main():
        async with (
            openenv_at(env="basic", episodes=1, max_steps=2, latency=mode) as (url, _),
            GenericEnvClient(url) as client,
        ):
            assert "data:image/png" in json.dumps((await client.reset()).observation)
            await asyncio.sleep(0.4)
            await client.step({"action": "MOVE_LEFT"})
            assert (await client.step({"action": "MOVE_LEFT"})).done

    asyncio.run(main())
    (episode,) = load_run("run").episodes()
    assert (
        episode.steps[0].delay_tics >= 14 and episode.steps[0].model_s >= 0.4 and cli("replay", "run").returncode == 0
    )


def test_only_a_client_with_the_token_and_no_other_sites_page_gets_in_and_limits_hold():
    async def main():
        async with openenv_at(idle_s=1) as (url, lobby):
            socket_url = url.replace("http", "ws") + "/ws"
            assert (await status_of(f"{url}/health"))[0] == 200
            assert (await status_of(f"{url}/health", Host="elsewhere.example"))[0] == 403
            assert (await status_of(f"{url}/agent_eval/splits"))[0] == 501
            assert [(await status_of(f"{url}/{path}", b"{}"))[0] for path in ("reset", "mcp")] == [404, 404]
            with pytest.raises(InvalidStatus, match="403"):
                await connect(socket_url, origin="http://elsewhere.example")
            for last in ("x" * 300_000, None):
                async with connect(socket_url) as socket:
                    await socket.send('{"type": "reset"}')
                    await socket.recv()
                    await (socket.send(last) if last else asyncio.sleep(0))
                    with pytest.raises(ConnectionClosed, match="too big" if last else "Idle"):
                        await socket.recv()
            await lobby.settle()
        async with openenv_at("secret") as (url, _):
            tokens = ({}, {"Authorization": "Bearer guess"}, {"Authorization": "Bearer secret"})
            assert [(await status_of(f"{url}/health", **header))[0] for header in tokens] == [403, 403, 200]

    asyncio.run(main())
    assert [episode.ending for episode in load_run("run").episodes()] == ["abandoned"] * 2


def test_in_training_a_client_chooses_and_repeats_tasks_and_the_folder_says_so():
    from openenv.core import GenericEnvClient

    async def main():
        async with (
            openenv_at(env="basic", episodes=3, max_steps=2, training=True) as (url, _),
            GenericEnvClient(url) as client,
        ):
            tasks = (await status_of(f"{url}/agent_eval/tasks", b'{"split": "basic"}'))[1]["tasks"]
            for choice in (tasks[2], {"seed": 5}):
                await client.reset(**choice)
                assert [(await client.step({"action": "NOOP"})).reward for _ in range(2)] == [-4, -4]
            with pytest.raises(RuntimeError, match="There is no task"):
                await client.reset(task="7")

    for _ in range(2):
        asyncio.run(main())
    run = load_run("run")
    assert [episode.key for episode in run.episodes()] == [("2", repeat, 0) for repeat in range(4)]
    assert "training" in run.summary.env_title and "no evaluation" in " ".join(run.summary.all_notes)

    async def evaluate():
        async with lobby_of(env="basic", episodes=3, max_steps=2, repeats=4):
            pass

    with pytest.raises(InputError, match="other values of training"):
        asyncio.run(evaluate())


def test_no_task_comes_twice_and_a_stopped_server_goes_on_in_mid_episode(wins):
    async def first():
        async with lobby_of(episodes=3) as lobby:
            visit = Visit(lobby)
            tasks = [(await visit.start(seed=0)).turn.task.id for _ in range(2)]
            with pytest.raises(InputError, match="32,000 characters"):
                await visit.act("x" * 40_000)
            await visit.act("look \ud83d")
            await visit.act(wins[1][0])
            while len(lobby.sittings) > 1:
                await asyncio.sleep(0.01)
            return tasks

    async def second():
        async with lobby_of(episodes=3, idle_s=0.5) as lobby:
            visit = Visit(lobby)
            turn = (await visit.start()).turn
            assert turn.step == 2
            assert [await visit.act(command) for command in wins[1][1:]][-1].episode.success
            await visit.start()
            await lobby.settle()
            with pytest.raises(InputError, match=r"lost after 0\.5 s"):
                await visit.act("look")
            return turn.task.id

    tasks = asyncio.run(first())
    assert tasks[0] != tasks[1] == asyncio.run(second())
    summary = load_run("run").summary
    assert summary.complete and summary.splits["alfworld_demo"].success.mean == pytest.approx(1 / 3)


def test_a_game_that_fails_gives_no_score():
    bad = "class Bad(Game):\n    def step(self, *_): 1 / 0"
    put({"broken.py": f"{WORLD}\n{bad}\nclass B(W):\n    def make_env(self, **_): return Bad()"})

    async def main():
        async with lobby_of(env="python:broken:B") as lobby:
            await (visit := Visit(lobby)).start()
            with pytest.raises(AgentEvalError, match="no score"):
                await visit.act("left")

    asyncio.run(main())
    assert [episode.status for episode in load_run("run").episodes()] == ["error"]


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        ((), "Give one of --mcp and --port"),
        (("--port", 0, "--host", "0.0.0.0"), "needs a token"),
        (("--mcp", "--model", "qwen"), "--name says"),
        (("--mcp", "--name", "expert"), "that of a baseline"),
        (("--mcp", "--latency", "realtime", "--capacity", "unlimited"), "needs --capacity 1"),
    ],
)
def test_bad_flags_are_named_before_anything_is_written(flags, message):
    done = cli("serve", "--env", "basic", "--out", "run", *flags)
    assert done.returncode == 2 and message in " ".join(done.stderr.split()) and not Path("run").exists()


def test_the_example_lets_smolagents_play(wins, server):
    calls = iter([*(("act", {"action": each}) for each in wins[0]), ("final_answer", {"answer": "."})])

    def respond(_):
        name, arguments = next(calls)
        call = {"id": "1", "type": "function", "function": {"name": name, "arguments": json.dumps(arguments)}}
        return completion("", "tool_calls", tool_calls=[call])

    server.respond = respond
    example = [sys.executable, ROOT / "examples/mcp_agent.py", "run", "--episodes", "1"]
    subprocess.run([*example, "--base-url", server.url, "--model", "scripted"], check=True, capture_output=True)
    assert [episode.success for episode in load_run("run").episodes()] == [True]
