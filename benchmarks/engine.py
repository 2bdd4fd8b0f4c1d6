"""The two ALFWorld engines side by side: load, reset and 30 steps of games that neither has seen."""

import random
import time
from contextlib import ExitStack
from functools import partial

from agent_eval.envs.core import Observation, Task, World
from agent_eval.envs.process import Worker
from agent_eval.envs.registry import make_world
from agent_eval.envs.settings import WorldSettings

STEPS = 30


class Stopwatch:
    """Lives in a fresh worker, so the first game pays for compiling the domain. Imports are not timed."""

    def __init__(self, world: World) -> None:
        self._env = world.make_env(watch=False, frames=False)

    def play(self, task: Task) -> tuple[float, list[Observation]]:
        """CPU seconds of a seeded random play, and what it saw."""
        draw = random.Random(task.id)
        started = time.process_time()
        seen = [self._env.reset(task)]
        for _ in range(STEPS):
            seen.append(self._env.step(draw.choice(seen[-1].choices), 0).observation)
        return time.process_time() - started, seen

    def close(self) -> None:
        self._env.close()


def measure(games: int) -> dict[str, float]:
    """CPU seconds a game on each engine, and their ratio, over the first `games` of `alfworld_unseen`."""
    worlds = {
        engine: make_world(WorldSettings(env="alfworld_unseen", episodes=games, engine=engine))
        for engine in ("fast", "textworld")
    }
    tasks = worlds["textworld"].tasks()
    seconds = dict.fromkeys(worlds, 0.0)
    with ExitStack() as stack:
        workers = {engine: Worker(partial(Stopwatch, world)) for engine, world in worlds.items()}
        for worker in workers.values():
            stack.callback(worker.stop)
        for task in tasks:
            seen = {}
            for engine, worker in workers.items():
                took_s, seen[engine] = worker.call("play", task)
                seconds[engine] += took_s
            if seen["fast"] != seen["textworld"]:
                raise SystemExit(f"The engines differ in {task.id}, so their times cannot be compared.")
    return {
        "fast_s": seconds["fast"] / len(tasks),
        "textworld_s": seconds["textworld"] / len(tasks),
        "ratio": seconds["textworld"] / seconds["fast"],
    }
