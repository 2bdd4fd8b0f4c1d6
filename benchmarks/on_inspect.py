"""The same ALFWorld task on Inspect AI. Games, template and parser are ours, so only the harness differs."""

import asyncio
import contextlib
import sys
import tempfile
import time
from typing import Any

import inspect_ai
from inspect_ai.dataset import Sample
from inspect_ai.model import ChatMessageUser, GenerateConfig, get_model
from inspect_ai.scorer import Score, Target, mean, scorer
from inspect_ai.solver import Generate, TaskState, solver
from steady_server import MODEL, steady_rate

from agent_eval.agents.core import Reply
from agent_eval.agents.parsing.parser import parse_lenient
from agent_eval.envs.process import RemoteGame, Workers
from agent_eval.envs.registry import make_world
from agent_eval.envs.settings import WorldSettings
from agent_eval.prompts.conversation import Round
from agent_eval.prompts.template import Prompt


def inspect(url: str, concurrency: int, **settings: Any) -> tuple[float, float]:
    """Decisions a second, and the seconds of the whole run."""
    started = time.perf_counter()
    world = make_world(WorldSettings(**settings))
    tasks, prompt = {task.id: task for task in world.tasks()}, Prompt("default", world)
    workers = Workers(world, 2 if world.shares_process else concurrency, watch=False, frames=False)
    idle = [RemoteGame(workers, number) for number in range(concurrency)]

    async def play(state: TaskState, generate: Generate) -> TaskState:
        game, history = idle.pop(), []
        seen = await game.reset(tasks[str(state.sample_id)])
        for step in range(world.settings.max_steps or 0):
            (message,) = prompt.render(seen, step, history[-2:])
            reply = (await get_model().generate([ChatMessageUser(content=message.text)])).completion
            action = parse_lenient(Reply(reply), world.actions, seen.admissible).action
            transition = await game.step(action)
            history.append(Round(step, seen, reply, action))
            seen, state.metadata["won"] = transition.observation, transition.success
            if transition.ending:
                break
        idle.append(game)
        return state

    async def won(state: TaskState, target: Target) -> Score:
        return Score(value=int(state.metadata["won"]))

    async def evaluate(folder: str) -> Any:
        task = inspect_ai.Task(
            [Sample(input=name, id=name) for name in tasks],
            solver=solver(name="play")(lambda: play)(),
            scorer=scorer([mean()], name="won")(lambda: won)(),
        )
        config = GenerateConfig(max_connections=concurrency, temperature=0.4, max_tokens=512)
        model = get_model(f"openai-api/local/{MODEL}", base_url=url, api_key="none", config=config, memoize=False)
        try:
            return await inspect_ai.eval_async(task, model, log_dir=folder, max_samples=concurrency)
        finally:
            await workers.stop()

    with tempfile.TemporaryDirectory() as folder, contextlib.redirect_stdout(sys.stderr):
        (log,) = asyncio.run(evaluate(folder))
        assert log.status == "success" and log.results.completed_samples == len(tasks), log.error
    return steady_rate(url), time.perf_counter() - started
