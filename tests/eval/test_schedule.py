import asyncio

from agent_eval.eval import RunConfig, resume
from agent_eval.eval.play.plan import Planner
from agent_eval.eval.play.running import Resources, open_executor, play_run
from agent_eval.eval.play.schedule import Budget, Schedule


class UntilTwoWins(Schedule):
    """One play at a time, however many slots ask."""

    def __init__(self, tasks):
        super().__init__(tasks)
        self.won, self.idle = [], asyncio.Lock()

    async def next(self):
        await self.idle.acquire()
        if len(self.won) < 2:
            return await super().next()
        self.idle.release()
        return None

    def kept(self):
        return self.won

    def ended(self, play, trials, error):
        self.won += [play.task] * trials[-1].success
        self.idle.release()


def test_a_run_that_its_schedule_stops_is_complete_with_its_baselines():
    async def played():
        planner = Planner()
        plan = await planner.plan(RunConfig(model="expert", env="alfworld_demo", concurrency=3, baselines=True))
        async with open_executor(None) as executor:
            resources = Resources(executor, planner, Budget(None), progress=False)
            return await play_run(plan, resources, schedule=UntilTwoWins(plan.tasks))

    run = asyncio.run(played())
    assert (run.summary.complete, run.summary.planned, run.summary.scored) == (True, 2, 2)
    assert run.summary.splits["alfworld_demo"].baselines["random"].scored == 2
    assert resume(run.folder).summary.scored == 2
