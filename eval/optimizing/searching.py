"""A search from its plan to its verdict."""

import logging
import shlex
from collections import Counter
from collections.abc import Mapping, Sequence
from contextlib import aclosing
from statistics import fmean
from typing import Any

from ...agents.backends.choice import model_key, open_backend
from ...envs.core import Task
from ...envs.errors import ModelError
from ...envs.metrics import metrics_of
from ..comparison import compare_arms
from ..config import RunConfig
from ..playing.budget import Budget, Reservation
from ..playing.hosts.local import LocalHost
from ..playing.plan import Planner, Sample
from ..playing.running import Shared, open_host
from ..record.episodes import Episode
from ..record.folder import MANIFEST, load_run
from ..record.search import SEARCH, Candidate, Proposal, Search, run_folder
from ..record.storage import locked, replacing, write_model
from ..record.sweep import SWEEP, SWEEP_FORMAT_VERSION, ArmRecord, SweepRecord, load_arms
from .accounts import account_of
from .planning import SearchPlan, plan_search
from .playing import Candidates, StoppedError
from .proposing import propose, request_for
from .settings import SearchSettings

logger = logging.getLogger(__name__)

_MOST_DROPPED = 5
"""In a row, before the proposer counts as failing."""
_MOST_IDLE_ITERATIONS = 5
"""In a row with no text that it has not tried, before the search ends."""


async def search(config: RunConfig, settings: SearchSettings, *, progress: bool) -> Search:
    planner = Planner()
    plan = await plan_search(config, settings, planner)
    record, player = plan.record, plan.plans["confirm"].config
    for model in (player, plan.proposer):
        if model.backend == "openai" and not player.ray:
            async with open_backend(model):  # Opening a server checks it, and costs nothing.
                pass
    record.folder.mkdir(parents=True, exist_ok=True)
    with locked(record.folder):
        _count_spending(record)
        budget = Budget(config.token_limit, record.player_tokens + record.proposer_tokens)
        async with open_host(player.ray) as host, aclosing(LocalHost()) as second:
            same = model_key(plan.proposer) == model_key(player)
            again = f"run the same search again with --out {shlex.quote(str(record.folder))}"
            shared = Shared(host, planner, budget, progress, again)
            await _Searcher(plan, shared, host if same and isinstance(host, LocalHost) else second).run()
    return record


def _count_spending(record: Search) -> None:
    runs = [load_run(file.parent) for file in record.folder.glob(f"runs/*/{MANIFEST}")]
    record.episodes = sum(1 for run in runs for _ in run.episodes())
    record.player_tokens = sum(run.summary.paid_tokens for run in runs)


class _Searcher:
    """Answers gepa's questions, from the record as far as that goes."""

    def __init__(self, plan: SearchPlan, shared: Shared, proposer_host: LocalHost) -> None:
        self._plan, self._record, self._budget, self._proposer_host = plan, plan.record, shared.budget, proposer_host
        self._candidates = Candidates(plan, shared)
        self._world, self._sign = plan.plans["confirm"].world, 1 if plan.higher_is_better else -1
        own = metrics_of(self._world).get(self._record.metric)
        possible = own.range if own else (0, 1) if self._record.metric == "success" else self._world.return_range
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
        accounts = (account_of(e, self._value(e), self._world, self._plan.settings.privileged) for e in firsts)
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
        value = ({"success": episode.success, "return": episode.return_} | episode.metrics).get(self._record.metric)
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
        sample = (await self._candidates.plan_of(parent, "learn")).player
        assert isinstance(sample, Sample)
        request = request_for(self._plan, sample.first, block, parent.texts[block], accounts)
        for _ in range(_MOST_DROPPED):
            if why := self._budget.why_stop:
                raise StoppedError(why)
            backend = await self._proposer_host.backend(self._plan.proposer)
            try:
                proposal = await propose(self._plan, backend, request, block, self._iteration)
            except ModelError as error:
                self._record.proposer_tokens += error.billed_tokens
                raise StoppedError(f"The proposer failed. {error}") from None
            self._budget.spend(Reservation(), proposal.tokens)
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
                f"The confirming set has been used before: {len(record.confirmed)} chosen prompts have played it, and "
                "each is another chance of a false gain. Confirm on other tasks before you publish this."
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
