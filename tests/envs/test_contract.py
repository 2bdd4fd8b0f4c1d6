"""What every environment promises."""

import asyncio
import importlib
from pathlib import Path

import pytest

from agent_eval.envs import WorldError, check_world
from agent_eval.envs.built_in import ENVS
from agent_eval.envs.process import EnvProcess
from agent_eval.envs.registry import make_world
from agent_eval.envs.settings import WorldSettings
from support.play import ROOT, alive, game_workers, wait_for

NAMES = ["deadly_corridor", "alfworld_demo", "flappy_bird"]


@pytest.fixture(params=NAMES)
def world(request):
    return make_world(WorldSettings(env=request.param))


def game_processes():
    (worker,) = game_workers()
    return [worker, *worker.children(recursive=True)]


def test_every_world_is_under_contract():
    assert {ENVS[name].world for name in (*NAMES, "alfworld_fresh")} == {entry.world for entry in ENVS.values()}


def test_fresh_games_keep_the_contract(real_games, monkeypatch):
    monkeypatch.setenv("ALFWORLD_DATA", str(real_games["0.4"]))
    check_world("alfworld_fresh", rounds=8, episodes=2, perturb="names,verbs")


@pytest.mark.parametrize("name", [*NAMES, "python:number_game:NumberGame", "python:catch:Catch"])
def test_a_world_keeps_the_contract(name, catch, monkeypatch):
    monkeypatch.syspath_prepend(ROOT / "examples" / "number_game")
    check_world(name, rounds=8)


@pytest.mark.parametrize(
    ("right", "wrong", "message"),
    [
        ("Task(str(seed)", "Task(str(seed // 2)", "has the task id '0' more than once"),
        ("Task(str(seed)", "Task(str(random.random())", "another list each time"),
        ("def tasks(self):", "def tasks(self):\n        self.draw = lambda: 0", "must be picklable"),
        ("float(won), ending", "float(won) + random.random() / 1e12, ending", "differs after 1 steps"),
        (
            '        return "STAY" if',
            '        self.ball = 0\n        return "STAY" if',
            "change nothing in expert_action",
        ),
        ('(action == "LEFT")', 'action.startswith("L")', "AttributeError"),
        ('return "STAY" if', 'return "WAIT" if', "expert's 'WAIT' is not admissible"),
        ("=ACTIONS.labels", '=(*ACTIONS.labels, "left")', "'left' is read as 'LEFT'"),
        ("(ImageWorld):", "(ImageWorld):\n    variables = {'observation': ''}", "declares observation"),
        ("Frame.from_image(image)", "Frame(Frame.from_image(image).data, 'png', '0')", "one pixels_sha256"),
        ('{"gap": gap}', "{}", "No step gave gap"),
        ("return_range = (0, 1)", "return_range = (2, 3)", "outside its range"),
    ],
)
def test_a_broken_world_is_caught(right, wrong, message, catch):
    catch.change(right, wrong)
    with pytest.raises(WorldError, match=message):
        check_world(importlib.import_module("catch").Catch)


def test_a_game_leaves_nothing(world):
    async def scenario():
        async with EnvProcess(world) as env:
            await env.reset(world.tasks()[0])
            await env.step(None)
            children = game_processes()
            return children, Path(children[0].cwd())

    children, scratch = asyncio.run(scenario())
    wait_for(lambda: not alive(children))
    assert not scratch.exists() and not any(Path.cwd().iterdir())


def test_a_killed_worker_is_an_error_and_the_next_reset_starts_another(world):
    task = world.tasks()[0]

    async def scenario():
        async with EnvProcess(world) as env:
            before = await env.reset(task)
            children = game_processes()
            children[0].kill()
            with pytest.raises(WorldError, match="died"):
                await env.step(None)
            assert await env.reset(task) == before
            return children

    children = asyncio.run(scenario())
    wait_for(lambda: not alive(children))


def test_a_launcher_that_was_killed_is_replaced(world):
    async def scenario():
        async with EnvProcess(world) as env:
            before = await env.reset(world.tasks()[0])
            (launcher := game_processes()[0].parent()).kill()
            wait_for(lambda: not alive([launcher]))
            async with EnvProcess(world) as other:
                assert await other.reset(world.tasks()[0]) == before
                assert await other.step(None) == await env.step(None)

    asyncio.run(scenario())
