"""Searching for a better prompt, and testing it on tasks that the search never saw."""

import logging
import shlex
from collections import Counter
from collections.abc import Mapping, Sequence
from contextlib import aclosing
from statistics import fmean
from typing import Any

from ....agents.backends.choice import model_key, require_server
from ....agents.episode import Episode
from ....envs.core import Task
from ....envs.errors import ModelError
from ....envs.launching import keeping_launcher
from ...analysis.comparison import compare_arms
from ...analysis.runs import load_arms, load_run
from ...config import RunConfig
from ...play.blocking import wait_for
from ...play.executor import LocalExecutor
from ...play.plan import Planner
from ...play.running import Resources, open_executor
from ...play.schedule import Budget
from ...record.folder import MANIFEST, locked, replacing, write_model
from ...record.studies import (
    SEARCH,
    SWEEP,
    SWEEP_FORMAT_VERSION,
    ArmRecord,
    Candidate,
    Proposal,
    Search,
    SweepRecord,
    run_folder,
)
from .candidates import Candidates, StoppedError
from .planning import SearchPlan, SearchSettings, plan_search
from .proposing import feedback_on, propose, request_for

logger = logging.getLogger(__name__)


def optimize(config: RunConfig, *, progress: bool = False, **settings: Any) -> Search:
    """Search from the prompt of `config`, and confirm on its tasks. `settings` are the other flags of the command.

    A search in `config.out` goes on. Bad input raises `InputError` before any episode is played. If a model fails or
    the token limit is reached, the result has no `outcome`, and its `error` says why.
    """
    return wait_for(search(config, SearchSettings(**settings), progress=progress))


_MOST_DROPPED = 5
"""In a row, before the proposer counts as failing."""
_MOST_IDLE_ITERATIONS = 5
"""In a row with no text that it has not tried, before the search ends."""


@keeping_launcher()
async def search(config: RunConfig, settings: SearchSettings, *, progress: bool) -> Search:
    planner = Planner()
    plan = await plan_search(config, settings, planner)
    record, player = plan.record, plan.plans["confirm"].config
    for model in () if player.ray else (player, plan.proposer):
        await require_server(model)
    record.folder.mkdir(parents=True, exist_ok=True)
    with locked(record.folder):
        _count_spending(record)
        budget = Budget(config.token_limit, record.player_tokens + record.proposer_tokens)
        async with open_executor(player.ray) as executor, aclosing(LocalExecutor()) as second:
            same = model_key(plan.proposer) == model_key(player)
            again = f"run the same search again with --out {shlex.quote(str(record.folder))}"
            resources = Resources(executor, planner, budget, progress, again)
            await _Searcher(plan, resources, executor if same and isinstance(executor, LocalExecutor) else second).run()
    return record


def _count_spending(record: Search) -> None:
    runs = [load_run(file.parent) for file in record.folder.glob(f"runs/*/{MANIFEST}")]
    record.episodes = sum(1 for run in runs for _ in run.episodes())
    record.player_tokens = sum(run.summary.paid_tokens for run in runs)


class _Searcher:
    """Answers gepa's questions, from the record as far as that goes."""

    def __init__(self, plan: SearchPlan, resources: Resources, proposer_executor: LocalExecutor) -> None:
        self._plan, self._record, self._budget = plan, plan.record, resources.budget
        self._proposer_executor = proposer_executor
        self._candidates = Candidates(plan, resources)
        self._world, self._sign = plan.plans["confirm"].world, 1 if plan.metric.higher_is_better else -1
        possible = plan.metric.range
        self._perfect = possible and max(self._sign * end for end in possible)
        self._iteration = self._idle = 0
        self._on_record = self._record.iterations
        self._tried = {0}
        self._scored: list[Candidate] = []
        self._parent: tuple[Candidate, float] | None = None
        """Of this iteration, with its score on the batch."""

    async def run(self) -> None:
        from .gepa_adapter import run_gepa

        plan, record = self._plan, self._record
        was_complete, confirmed = record.complete, list(record.confirmed)
        record.complete, record.outcome, record.verdict, record.error, record.notes = False, None, None, None, []
        self._save()
        try:
            await run_gepa(
                self,
                plan.texts,
                plan.plans["learn"].tasks,
                plan.plans["choose"].tasks,
                batch=plan.settings.batch,
                perfect=self._perfect,
                seed=plan.configs["confirm"].seed,
            )
            if confirmed and was_complete and record.iterations == self._on_record:
                logger.warning("The confirming set has been used before. This is that verdict, and no second test.")
            await self._confirm()
        except (StoppedError, ModelError) as error:
            record.error = str(error)
        finally:
            _count_spending(record)
            self._save()

    async def scores(self, texts: dict[str, str], tasks: Sequence[Task]) -> list[tuple[float, dict[str, Any]]]:
        candidate = self._candidates.with_texts(texts, None)
        choosing = tasks[0].id in self._record.tasks["choose"]
        played = await self._candidates.play(candidate, "choose" if choosing else "learn", tasks)
        values = [fmean(map(self._value, played[task.id])) for task in tasks]
        if choosing:
            self._rank(candidate, fmean(values))
        elif self._parent:
            candidate.learning_gain = fmean(values) - self._parent[1]
        else:
            self._parent = candidate, fmean(values)
        self._save()
        firsts = (played[task.id][0] for task in tasks)
        accounts = (feedback_on(e, self._value(e), self._world, self._plan.settings.privileged) for e in firsts)
        return [(self._sign * value, account) for value, account in zip(values, accounts, strict=True)]

    async def rewrite(self, texts: dict[str, str], block: str, accounts: Sequence[Mapping[str, Any]]) -> str | None:
        parent, record = self._candidates.with_texts(texts, None), self._record
        earlier = (each for each in record.proposals if each.iteration == self._iteration)
        proposal = next(filter(self._ends_iteration, earlier), None)
        proposal = proposal or await self._new_proposal(parent, block, accounts)
        child = self._candidates.with_texts(texts | {block: proposal.text}, parent)
        if child.number not in self._tried:
            self._tried.add(child.number)
            self._idle = 0
        self._save()
        return None if proposal.dropped else proposal.text

    async def goes_on(self) -> bool:
        """It begins an iteration only if the costliest one leaves room to confirm."""
        plan, record = self._plan, self._record
        if self._iteration >= self._on_record:
            confirming = plan.size("confirm") * (1 if record.confirmed else 2)
            most = (2 * plan.settings.batch + plan.size("choose") + confirming) * plan.episodes_per_task
            perfect = self._sign * (record.candidates[record.chosen].score or 0) == self._perfect
            if self._candidates.episodes + most > record.budget or perfect or self._idle >= _MOST_IDLE_ITERATIONS:
                return False
            logger.info(
                "Iteration %d, after %d of %d episodes. The best %s is %.3g, of candidate %d.",
                *(self._iteration + 1, self._candidates.episodes, record.budget, record.metric),
                *(record.candidates[record.chosen].score, record.chosen),
            )
        self._iteration, self._idle, self._parent = self._iteration + 1, self._idle + 1, None
        record.iterations = max(record.iterations, self._iteration)
        return True

    def _value(self, episode: Episode) -> float:
        value = episode.values.get(self._record.metric)
        if value is None:
            raise StoppedError(f"Task {episode.task} gave no {self._record.metric}. Choose another --decide-by.")
        return float(value)

    def _rank(self, candidate: Candidate, score: float) -> None:
        """Of equals, the earlier one is chosen."""
        candidate.score = score
        candidate.episodes = self._candidates.tasks_asked(("learn", "choose")) * self._plan.episodes_per_task
        self._scored.append(candidate)
        best = max(self._scored, key=lambda each: self._sign * (each.score or 0))
        self._record.chosen, self._record.choosing_gain = best.number, (best.score or 0) - (self._scored[0].score or 0)

    def _ends_iteration(self, proposal: Proposal) -> bool:
        """A proposer that has had an idea may run out of them. One that never has any is failing."""
        return not proposal.dropped or (proposal.dropped == "unchanged" and len(self._tried) > 1)

    async def _new_proposal(self, parent: Candidate, block: str, accounts: Sequence[Mapping[str, Any]]) -> Proposal:
        preview = (await self._candidates.plan_of(parent, "learn")).preview
        assert preview
        request = request_for(self._plan, preview.first, block, parent.texts[block], accounts)
        for _ in range(_MOST_DROPPED):
            if why := self._budget.why_stop:
                raise StoppedError(why)
            backend = await self._proposer_executor.backend(self._plan.proposer)
            try:
                proposal = await propose(self._plan, backend, request, block, self._iteration)
            except ModelError as error:
                self._record.proposer_tokens += error.billed_tokens
                raise StoppedError(f"The proposer failed. {error}") from None
            self._budget.spend(proposal.tokens)
            self._record.proposer_tokens += proposal.tokens or 0
            if any(each.texts == parent.texts | {block: proposal.text} for each in self._scored):
                proposal.dropped = proposal.dropped or "unchanged"
            self._record.proposals.append(proposal)
            self._save()
            if self._ends_iteration(proposal):
                return proposal
        reasons = {str(each.dropped).replace("_", " ") for each in self._record.proposals[-_MOST_DROPPED:]}
        raise StoppedError(
            f"The proposer's last {_MOST_DROPPED} texts were {' or '.join(sorted(reasons))}; {SEARCH} has them. "
            "Raise --proposer-max-tokens, or try another --proposer."
        )

    async def _confirm(self) -> None:
        record = self._record
        if not record.chosen:
            record.outcome, record.complete = "no_difference", True
            record.verdict = "No candidate beat the starting prompt on the choosing set, so none was confirmed."
            return
        if record.chosen not in record.confirmed:
            record.confirmed.append(record.chosen)
            self._save()
        if len(record.confirmed) > 1:
            record.notes.append(
                f"The confirming set has been used before: {len(record.confirmed)} chosen prompts have played it. The "
                "verdict allows for that, and so needs a larger gain."
            )
            logger.warning("%s", record.notes[-1])
        for number in (0, record.chosen):
            await self._candidates.play(record.candidates[number], "confirm", self._plan.plans["confirm"].tasks)
        record.complete = True
        self._save()
        (contrast,) = compare_arms(load_arms([record.folder])).contrasts
        record.outcome, record.verdict = contrast.outcome, contrast.verdict
        record.confirming_gain = contrast.differences[record.metric].difference
        record.notes += contrast.notes

    def _save(self) -> None:
        """To `compare`, `table` and `report` the folder is a sweep, in which only confirming runs are compared."""
        record = self._record
        record.dropped = dict(Counter(proposal.dropped for proposal in record.proposals if proposal.dropped))
        write_model(record.folder / SEARCH, record)
        ours = [self._plan.rewriter.child(candidate.texts).encode() for candidate in record.candidates]
        if record.best.exists() and record.best.read_bytes() not in ours:
            chosen = record.folder / record.candidates[record.chosen].file
            logger.warning(
                "%s has been edited, and stays as it is. The search's own choice is %s.", record.best, chosen
            )
        else:
            with replacing(record.best) as file:
                file.write(ours[record.chosen])
        runs = {"start": run_folder(0, "choose")}
        if record.complete and record.chosen:
            runs = {"start": run_folder(0, "confirm"), "best": run_folder(record.chosen, "confirm")}
        arms = [ArmRecord(name=name, folder=folder, settings={}) for name, folder in runs.items()]
        write_model(record.folder / SWEEP, SweepRecord(format_version=SWEEP_FORMAT_VERSION, arms=arms))
