"""Scoring runs and evaluation files on a benchmark, by the rules of OpenAI Gym's suites."""

import math
import os
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path

from pydantic import BaseModel

from ....envs.errors import InputError
from ..notes import by_note
from ..runs import load_arms, sound_results
from .definitions import Benchmark, BenchmarkTask, Scorer, load_benchmark, load_evaluation
from .entries import FileEntry, Refusal, Requirements, RunEntry
from .scorers import TrialScore, score_trial

SCORE_FORMAT_VERSION = 2
"""Version 1 always had a total."""


class CountedTrial(BaseModel):
    input: str
    score: float
    episodes: int
    kept: int
    """The episodes within the budget."""


class TaskResult(BaseModel):
    name: str
    score: float
    solved: bool
    trials: list[CountedTrial]
    missing_trials: int


class BenchmarkResult(BaseModel):
    format_version: int
    benchmark: str
    scorer: Scorer
    score: float | None
    """`None` where runs leave a trial missing, since that was never played and is no loss."""
    num_envs_solved: int
    summed_training_seconds: float
    summed_task_wall_time: float
    start_to_finish_seconds: float
    tasks: list[TaskResult]
    notes: list[str]
    """Each input that does not count, with the reason, and what else a reader of the score should know."""
    incomplete: list[str]
    """The runs that do not count because some of their episodes have no score."""


Entry = FileEntry | RunEntry


def score(benchmark: str | os.PathLike[str], *inputs: str | os.PathLike[str]) -> BenchmarkResult:
    """Score run folders, sweeps and JSON evaluation files on a built-in benchmark, or on a TOML or JSON file's.

    A trial that no input fills scores 0, and `notes` says why an input does not count. A bad file raises `InputError`.
    """
    return score_entries(str(benchmark), load_benchmark(benchmark), list(read_entries(map(Path, inputs))))


def read_entries(inputs: Iterable[Path]) -> Iterator[Entry]:
    seen: set[Path] = set()
    for path in inputs:
        if not path.is_dir():
            evaluation = load_evaluation(path)
            yield FileEntry(str(path), evaluation.env_id, evaluation)
            continue
        for run in (arm.run for arm in load_arms([path])):
            if run.folder.resolve() in seen:
                raise InputError(f"The run {run.folder} is given twice, but it is one trial. Give it once.")
            seen.add(run.folder.resolve())
            yield from (RunEntry(str(run.folder), split, run, games) for split, games in sound_results(run).items())


def score_entries(name: str, benchmark: Benchmark, entries: Sequence[Entry]) -> BenchmarkResult:
    tasks: list[TaskResult] = []
    counted: defaultdict[int, list[TrialScore]] = defaultdict(list)
    refused: defaultdict[int, list[tuple[BenchmarkTask, Refusal]]] = defaultdict(list)
    for task in benchmark.tasks:
        needs = None if task.settings is None else Requirements(task)
        trials, solved = [], True
        for index, entry in enumerate(entries):
            if entry.env_id != task.env_id:
                continue
            trial = entry.trial(needs)
            if isinstance(trial, Refusal):
                refused[index].append((task, trial))
            elif len(trials) == task.trials:
                refused[index].append((task, Refusal([])))
            else:
                found = score_trial(benchmark, task, trial)
                counted[index].append(found)
                solved &= found.solved
                trials.append(
                    CountedTrial(input=entry.name, score=found.score, episodes=len(trial.episodes), kept=found.kept)
                )
        mean, missing = math.fsum(trial.score for trial in trials) / task.trials, task.trials - len(trials)
        tasks.append(
            TaskResult(name=task.name, score=mean, solved=solved and not missing, trials=trials, missing_trials=missing)
        )

    scores = [found for by_task in counted.values() for found in by_task]
    spans = [(min(found.start for found in same), max(found.end for found in same)) for same in counted.values()]
    incomplete = [index for index, refusals in refused.items() if any(why.incomplete for _, why in refusals)]
    unused = [index for index in range(len(entries)) if index not in counted or index in incomplete]
    total = math.fsum(found.score for found in scores) / sum(task.trials for task in benchmark.tasks)
    by_gyms_rule = all(isinstance(entry, FileEntry) for entry in entries) and not any(
        t.settings for t in benchmark.tasks
    )
    return BenchmarkResult(
        format_version=SCORE_FORMAT_VERSION,
        benchmark=name,
        scorer=benchmark.scorer,
        score=total if by_gyms_rule or not any(task.missing_trials for task in tasks) else None,
        num_envs_solved=len({task.name for task in tasks} - {task.name for task in tasks if not task.solved}),
        summed_training_seconds=math.fsum(found.training_seconds for found in scores),
        summed_task_wall_time=math.fsum(end - start for start, end in spans),
        start_to_finish_seconds=max(end for _, end in spans) - min(start for start, _ in spans) if spans else 0,
        tasks=tasks,
        notes=[
            *(_why_unused(entries[index], refused[index]) for index in unused),
            *_player_notes([entries[index] for index in counted]),
        ],
        incomplete=list(dict.fromkeys(entries[index].name for index in sorted(incomplete))),
    )


def _why_unused(entry: Entry, refusals: Sequence[tuple[BenchmarkTask, Refusal]]) -> str:
    """Speaks of the task that the entry comes nearest to."""
    if not refusals:
        return f"{entry.name} does not count for {entry.env_id}: the benchmark has no task with that env_id."
    task, refusal = min(refusals, key=lambda pair: (not pair[1].incomplete, len(pair[1].reasons)))
    reasons = "; ".join(refusal.reasons) or "earlier inputs fill its trials"
    return f"{entry.name} does not count for {task.name}: {reasons}."


def _player_notes(counted: Sequence[Entry]) -> Iterator[str]:
    manifests = [entry.run.manifest for entry in counted if isinstance(entry, RunEntry)]
    players = {
        manifest.model.id + (f" with the prompt {manifest.template.name}" if manifest.template else "")
        for manifest in manifests
    }
    if len(players) > 1:
        yield f"The score mixes several players: {'; '.join(sorted(players))}."
    if any(manifest.model.privileged for manifest in manifests):
        yield "The score includes a privileged player, which reads the world's hidden state."
    yield from by_note((entry.name, entry.run.summary.all_notes) for entry in counted if isinstance(entry, RunEntry))
