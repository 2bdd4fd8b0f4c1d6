"""Playing all arms of a sweep at once, each on a schedule that follows the stopping rule."""

import asyncio
import math
from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import aclosing
from dataclasses import dataclass, field, replace

from ....agents.backends.choice import model_key
from ....agents.episode import Episode
from ....envs.core import Task
from ....envs.errors import AgentEvalError, InputError, first_of
from ...analysis.results import Result
from ...analysis.runs import Run, sound_results
from ...play.executor import Backends, LocalExecutor
from ...play.progress import ProgressDisplay
from ...play.running import Resources, play_run
from ...play.schedule import Play, Schedule
from .planning import PlannedArm
from .stopping import Race, races, random_order


def require_side_by_side(arms: Sequence[PlannedArm]) -> None:
    configs = [arm.plan.config for arm in arms]
    if len(arms) < 2:
        raise InputError("--stop-early stops an arm by its verdict against the first, so it needs two arms or more.")
    if configs[0].ray:
        raise InputError("--stop-early plays its arms from one process, so it does not go with --ray. Leave one out.")
    if any(config.learns_online for config in configs):
        raise InputError(
            "An online memory's episodes depend on each other, so no arm can stop among them. Build the memory with "
            "--memory-from, or leave out --stop-early."
        )
    local = {model_key(config): config.backend for config in configs if config.backend in ("vllm", "transformers")}
    if len(local) > 1 and "vllm" in local.values():
        raise InputError(
            "--stop-early needs all models at once, and each vLLM takes the whole GPU. Serve them, and give each arm "
            "its base_url."
        )
    if other := next((arm for arm in arms if set(arm.plan.tasks) != set(arms[0].plan.tasks)), None):
        raise InputError(
            f"--stop-early needs the same tasks in all arms, and {other.arm.name} has others. Leave it out."
        )


@dataclass
class _Track:
    """What the schedules of one sweep share."""

    races: dict[str, Race]
    arms_of_model: Counter[str]
    room: dict[str, asyncio.Semaphore] = field(default_factory=dict)
    """`--concurrency` holds for all arms of a model together."""
    changed: asyncio.Event = field(default_factory=asyncio.Event)


class _ArmSchedule(Schedule):
    """Plays may run ahead of the rule, but get their scores only in its order."""

    def __init__(self, order: Sequence[Task], track: _Track, arm: int, model: str) -> None:
        super().__init__(order)
        self._track, self._arm, self._model = track, arm, model
        self._playing = set[Play]()

    def kept(self) -> list[Task]:
        lengths = {split: race.length(self._arm) for split, race in self._track.races.items()}
        return [task for task in self.tasks if self._track.races[task.split].place[task.id] < lengths[task.split]]

    def begin(self, lacking: Iterator[Play], concurrency: int) -> int:
        place = {task.id: place for place, task in enumerate(self.tasks)}
        self._lacking = iter(sorted(lacking, key=lambda play: (place[play.task.id], play.repeat)))
        self._room = self._track.room.setdefault(self._model, asyncio.Semaphore(concurrency))
        return math.ceil(concurrency / self._track.arms_of_model[self._model])

    async def next(self) -> Play | None:
        await self._room.acquire()
        if play := next((play for play in self._lacking if not self.has_dropped(play)), None):
            self._playing.add(play)
        else:
            self._room.release()
        return play

    def has_dropped(self, play: Play) -> bool:
        return self._wanted(play) is False

    async def admits(self, play: Play) -> bool:
        if self._wanted(play) is None:
            self._leave_room(play)
            while self._wanted(play) is None:
                self._track.changed.clear()
                await self._track.changed.wait()
            await self._room.acquire()
            self._playing.add(play)
        return bool(self._wanted(play))

    def ended(self, play: Play, trials: Sequence[Episode], error: AgentEvalError | None) -> None:
        self._leave_room(play)
        if trials:
            self._track.races[play.task.split].add(self._arm, Result.of(trials[0]))
            self._track.changed.set()
        elif not self.has_dropped(play):
            self.break_off()

    def break_off(self) -> None:
        for race in self._track.races.values():
            race.break_off(self._arm)
        self._track.changed.set()

    def _wanted(self, play: Play) -> bool | None:
        return self._track.races[play.task.split].wants(self._arm, play.task)

    def _leave_room(self, play: Play) -> None:
        if play in self._playing:
            self._playing.remove(play)
            self._room.release()


def _order(baseline: PlannedArm) -> list[Task]:
    """What the baseline has played comes first, so that a sweep with more tasks goes on from there."""
    plan, earlier = baseline.plan, baseline.earlier
    scored = {result.task for result in earlier.results.scored} if earlier else set()
    first = {
        task.id: place for place, task in enumerate(earlier.manifest.tasks if earlier else ()) if task.id in scored
    }
    order = random_order(plan.tasks, plan.config.seed, plan.world.group_of)
    return sorted(order, key=lambda task: first.get(task.id, math.inf))


async def play_side_by_side(arms: Sequence[PlannedArm], resources: Resources) -> dict[str, Run]:
    earlier = [arm.earlier for arm in arms]
    recorded = [{name: split.scored for name, split in sound_results(run).items()} if run else {} for run in earlier]
    order, models = _order(arms[0]), [model_key(arm.plan.config) for arm in arms]
    track = _Track(races(order, [arm.manifest for arm in arms], recorded), Counter(models))

    async def play(number: int) -> Run:
        arm, run, schedule = arms[number], earlier[number], _ArmSchedule(order, track, number, models[number])
        if run and arm.has_played(len(schedule.kept())):
            return run
        async with aclosing(LocalExecutor(backends)) as executor:
            own = replace(resources, executor=executor, progress=False, display=display)
            return await play_run(arm.plan, own, resume=True, schedule=schedule)

    unplayed, watch = sum(arm.unplayed for arm in arms), arms[0].plan.config.watch
    async with aclosing(Backends()) as backends:
        try:
            with ProgressDisplay(unplayed, show=resources.progress, watch=watch) as display:
                async with asyncio.TaskGroup() as group:
                    playing = {arm.arm.name: group.create_task(play(number)) for number, arm in enumerate(arms)}
        except ExceptionGroup as failures:
            raise first_of(failures) from None
    return {name: task.result() for name, task in playing.items()}
