"""`--model tape`: one recording of the expert, played blind in every task."""

import asyncio

from ..envs.core import World
from ..envs.process import EnvProcess, cores
from .agent import Decision, Turn
from .core import PlayerInfo


class TapePlayer:
    """It has a recording for each split and for each latency that it is told at the start of an episode."""

    def __init__(self, world: World) -> None:
        self.info = PlayerInfo(id="tape", backend="baseline")
        self.concurrency = min(cores(), 8)
        self._world = world
        self._recordings: dict[tuple[str, int], list[str | None]] = {}
        self._recording = asyncio.Lock()
        self._in_play: dict[tuple[str, int], list[str | None]] = {}

    async def act(self, turn: Turn) -> Decision:
        world, episode = self._world.of_split(turn.task.split), (turn.task.id, turn.repeat)
        assert world.tape
        if turn.step == 0:
            key = (turn.task.split, turn.observation.variables.get("latency", 0))
            async with self._recording:
                if key not in self._recordings:
                    self._recordings[key] = await _record(world, key[1])
            self._in_play[episode] = self._recordings[key]
        actions = self._in_play[episode]
        return Decision(actions[turn.step] if turn.step < len(actions) else world.tape.then, parsed_by="baseline")


async def _record(world: World, latency_tics: int) -> list[str | None]:
    """No decision is ignored here, whatever `--sticky` does to the run."""
    assert world.tape and world.settings.max_steps
    actions = []
    async with EnvProcess(world, frames=False) as game:
        await game.reset(world.tape.task)
        for _ in range(world.settings.max_steps):
            actions.append(await game.expert_action(latency_tics))
            if (await game.step(actions[-1], latency_tics)).ending:
                break
    return actions
