"""A search's candidates as template files, and their episodes as run folders. No episode is played twice."""

import difflib
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace

from ....agents.episode import Episode
from ....envs.core import Task
from ....envs.errors import AgentEvalError
from ...analysis.runs import load_run
from ...play.plan import Plan
from ...play.running import Resources, play_run
from ...play.schedule import Schedule
from ...record.folder import EPISODES, MANIFEST, read_episodes, read_manifest
from ...record.studies import Candidate, Stage, run_folder
from .planning import SearchPlan, write_files


class StoppedError(AgentEvalError):
    """The search cannot go on now. What it has played is kept."""


class Candidates:
    """Those of `plan.record`, which it adds to."""

    def __init__(self, plan: SearchPlan, resources: Resources) -> None:
        self._plan, self._resources, self._record = plan, resources, plan.record
        self._asked: defaultdict[tuple[int, Stage], set[str]] = defaultdict(set)
        for number in (0, *self._record.confirmed) if self._record.confirmed else ():
            self._asked[number, "confirm"].update(self._record.tasks["confirm"])
        write_files(self._record.folder, plan.rewriter.files)
        self.with_texts(plan.texts, parent=None)

    @property
    def episodes(self) -> int:
        """Those that it has been asked for, whether it played them or found them on record."""
        return sum(map(len, self._asked.values())) * self._plan.episodes_per_task

    def tasks_asked(self, stages: Sequence[Stage]) -> int:
        return sum(len(tasks) for (_, stage), tasks in self._asked.items() if stage in stages)

    def with_texts(self, texts: dict[str, str], parent: Candidate | None) -> Candidate:
        known = self._record.candidates
        if not (found := next((candidate for candidate in known if candidate.texts == texts), None)):
            changes = (
                line
                for block, before in (parent.texts if parent else {}).items()
                for line in difflib.unified_diff(
                    before.splitlines(), texts[block].splitlines(), block, block, lineterm=""
                )
            )
            found = Candidate(
                number=len(known),
                parent=parent and parent.number,
                file=f"candidate-{len(known)}.jinja",
                texts=dict(texts),
                diff="\n".join(changes),
            )
            known.append(found)
        return found

    async def plan_of(self, candidate: Candidate, stage: Stage) -> Plan:
        file = self._record.folder / candidate.file
        write_files(file.parent, {file.name: self._plan.rewriter.child(candidate.texts)})
        if not candidate.number:
            return self._plan.plans[stage]
        return await self._resources.planner.plan(self._plan.configs[stage].changed({"prompt": str(file)}))

    async def play(self, candidate: Candidate, stage: Stage, tasks: Sequence[Task]) -> dict[str, list[Episode]]:
        """The first trials of each task. Its run folder grows by the tasks that it lacks."""
        folder, wanted = self._record.folder / run_folder(candidate.number, stage), {task.id for task in tasks}
        self._asked[candidate.number, stage] |= wanted
        planned = {task.id for task in read_manifest(folder).tasks} if (folder / MANIFEST).exists() else set()
        if not (wanted <= planned and (folder / EPISODES).exists() and load_run(folder).summary.complete):
            plan = await self.plan_of(candidate, stage)
            both = [task for task in self._plan.plans[stage].tasks if task.id in wanted or task.id in planned]
            plan = replace(plan, config=plan.config.changed({"out": folder}))
            run = await play_run(plan, self._resources, resume=True, schedule=Schedule(both))
            if not (summary := run.summary).complete:
                why = self._resources.budget.why_stop or next(iter(summary.errors), "")
                raise StoppedError(f"{folder} has a score for {summary.scored} of {summary.planned} episodes. {why}")
        played = defaultdict(list)
        for episode in read_episodes(folder):
            if episode.task in wanted and not episode.trial:
                played[episode.task].append(episode)
        return {task: sorted(episodes, key=lambda episode: episode.repeat) for task, episodes in played.items()}
