"""What every environment promises."""

import asyncio
import random
from pathlib import Path

import psutil
import pytest

from agent_eval.envs.errors import WorldError
from agent_eval.envs.latency.delays import told_variables
from agent_eval.envs.process import EnvProcess
from agent_eval.envs.registry import ENVS, make_world
from agent_eval.envs.settings import WorldSettings
from support.play import alive, wait_for

NAMES = ["deadly_corridor", "alfworld_demo"]


@pytest.fixture(params=NAMES)
def world(request):
    return make_world(WorldSettings(env=request.param))


def game_processes():
    (worker,) = (child for child in psutil.Process().children() if "agent_eval.envs.worker" in child.cmdline())
    return [worker, *worker.children(recursive=True)]


async def trace(env, task):
    draw = random.Random(0)
    observation = await env.reset(task)
    assert await env.expert_action(0) in observation.choices
    transitions = [await env.step(None)]
    while len(transitions) < 8 and not transitions[-1].ending:
        transitions.append(await env.step(draw.choice(transitions[-1].observation.choices)))
    return observation, transitions


def test_every_world_is_under_contract():
    assert {ENVS[name].world for name in NAMES} == {entry.world for entry in ENVS.values()}


def test_a_task_plays_the_same_in_a_fresh_and_a_used_game_and_leaves_nothing(world):
    first, second, *_ = tasks = world.tasks()
    assert tasks == world.tasks() and len({task.id for task in tasks}) == len(tasks)

    async def scenario():
        async with EnvProcess(world) as env:
            traces = [await trace(env, task) for task in (first, second, first)]
            children = game_processes()
            return traces, children, Path(children[0].cwd())

    (fresh, other, used), children, scratch = asyncio.run(scenario())
    assert fresh == used != other
    observation, _ = fresh
    assert observation.choices and set(observation.choices) <= set(observation.admissible)
    offered = {*observation.variables, "image" if observation.frame else "observation"}
    assert offered | set(told_variables(0) if observation.tic == 0 else ()) == set(world.variables)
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
