"""`summary.json`: a pure function of the manifest and the episodes, whatever their order."""

from collections import Counter, defaultdict
from collections.abc import Callable, Iterable
from statistics import fmean, pstdev

from pydantic import BaseModel, ConfigDict, Field

from ..statistics import Estimate, mean_value, success_rate
from .episodes import Episode
from .manifest import FORMAT_VERSION, Manifest


class TypeSummary(BaseModel):
    tasks: int
    success: Estimate


class SplitSummary(BaseModel):
    """Scores and shares cover the scored episodes only, and are `None` where there are none."""

    model_config = ConfigDict(validate_by_name=True, serialize_by_alias=True)

    planned: int
    scored: int
    failed: int
    tasks: int
    success: Estimate | None
    pass_at_k: float | None
    return_: Estimate | None = Field(validation_alias="return", serialization_alias="return")
    rounds: Estimate | None
    by_task_type: dict[str, TypeSummary]
    endings: dict[str, int]
    decisions: int
    no_action_share: float | None
    not_admissible_share: float | None
    cut_off_share: float | None
    actions: dict[str, int]


class Tokens(BaseModel):
    """Over all episodes, the failed ones too. `None` where no reply gave a count."""

    prompt: int | None = None
    completion: int | None = None
    cached: int | None = None


class Summary(BaseModel):
    format_version: int
    model: str
    env: str
    repeats: int
    complete: bool
    planned: int
    scored: int
    failed: int
    errors: dict[str, int]
    served_models: list[str]
    tokens: Tokens
    splits: dict[str, SplitSummary]
    metrics: dict[str, float]


class _Tally:
    """What is kept of one split. Steps are counted and let go, so memory does not grow with them."""

    def __init__(self) -> None:
        self.failed = 0
        self.by_task: defaultdict[str, list[Episode]] = defaultdict(list)
        self.actions: Counter[str] = Counter()
        self.flaws: Counter[str] = Counter()

    def add(self, episode: Episode) -> None:
        if episode.status != "ok":
            self.failed += 1
            return
        self.by_task[episode.task].append(episode.model_copy(update={"steps": []}))
        for step in episode.steps:
            self.flaws["no_action"] += step.action is None
            self.flaws["not_admissible"] += step.action_admissible is False
            self.flaws["cut_off"] += step.finish_reason == "length"
            if step.action is not None:
                self.actions[step.action] += 1

    @property
    def episodes(self) -> list[Episode]:
        return [episode for plays in self.by_task.values() for episode in plays]

    def per_task(
        self, value: Callable[[Episode], float | None], over_repeats: Callable[[list[float]], float] = fmean
    ) -> list[float]:
        return [over_repeats([float(value(play) or 0) for play in plays]) for plays in self.by_task.values()]


def summarize(manifest: Manifest, episodes: Iterable[Episode]) -> Summary:
    repeats = manifest.config.repeats
    planned = Counter(task.split for task in manifest.tasks)
    tallies = {split: _Tally() for split in planned}
    errors: Counter[str] = Counter()
    tokens: Counter[str] = Counter()
    served: set[str] = set()
    times: list[float] = []
    for episode in episodes:
        tallies[episode.split].add(episode)
        times += [episode.started_at, episode.ended_at]
        if episode.error:
            errors[episode.error] += 1
        for step in episode.steps:
            counts = {"prompt": step.prompt_tokens, "completion": step.completion_tokens, "cached": step.cached_tokens}
            tokens.update({kind: count for kind, count in counts.items() if count is not None})
            served.update([step.served_model] if step.served_model else [])

    splits = {name: _summarize_split(tally, planned[name] * repeats) for name, tally in tallies.items()}
    metrics = {
        f"bench/{name}/{key}": value
        for name, split in splits.items()
        for key, value in _metrics(split, tallies[name], repeats).items()
    }
    scored = sum(split.scored for split in splits.values())
    return Summary(
        format_version=FORMAT_VERSION,
        model=manifest.model.id,
        env=manifest.config.env,
        repeats=repeats,
        complete=scored == planned.total() * repeats,
        planned=planned.total() * repeats,
        scored=scored,
        failed=sum(split.failed for split in splits.values()),
        errors=_commonest_first(errors),
        served_models=sorted(served),
        tokens=Tokens(**tokens),
        splits=splits,
        metrics={**metrics, "time/eval": max(times) - min(times) if times else 0.0},
    )


def _summarize_split(tally: _Tally, planned: int) -> SplitSummary:
    episodes = tally.episodes
    decisions = sum(episode.rounds for episode in episodes)
    wins = tally.per_task(lambda episode: episode.success)
    wins_by_type: defaultdict[str, list[float]] = defaultdict(list)
    for plays, rate in zip(tally.by_task.values(), wins, strict=True):
        if plays[0].task_type:
            wins_by_type[plays[0].task_type].append(rate)
    return SplitSummary(
        planned=planned,
        scored=len(episodes),
        failed=tally.failed,
        tasks=len(wins),
        success=success_rate(wins) if wins else None,
        pass_at_k=fmean(rate > 0 for rate in wins) if wins else None,
        return_=mean_value(tally.per_task(lambda episode: episode.return_)) if wins else None,
        rounds=mean_value(tally.per_task(lambda episode: episode.rounds)) if wins else None,
        by_task_type={
            name: TypeSummary(tasks=len(rates), success=success_rate(rates))
            for name, rates in sorted(wins_by_type.items())
        },
        endings=_commonest_first(Counter(str(episode.ending) for episode in episodes)),
        decisions=decisions,
        no_action_share=tally.flaws["no_action"] / decisions if decisions else None,
        not_admissible_share=tally.flaws["not_admissible"] / decisions if decisions else None,
        cut_off_share=tally.flaws["cut_off"] / decisions if decisions else None,
        actions=_commonest_first(tally.actions),
    )


def _metrics(split: SplitSummary, tally: _Tally, k: int) -> dict[str, float]:
    """The keys of Trinity-RFT's benchmark log, and some more of the same form."""
    metrics: dict[str, float | None] = {"finished_task_count": split.tasks}
    if split.success:
        values: dict[str, Callable[[Episode], float | None]] = {
            "env_done": lambda episode: episode.success,
            "env_rounds": lambda episode: episode.rounds,
            "env_return": lambda episode: episode.return_,
        }
        for name, value in values.items():
            metrics[f"{name}/mean@{k}"] = fmean(tally.per_task(value))
            metrics[f"{name}/std@{k}"] = fmean(tally.per_task(value, pstdev))
        metrics[f"env_done/low@{k}"], metrics[f"env_done/high@{k}"] = split.success.low, split.success.high
        metrics[f"env_done/pass@{k}"] = split.pass_at_k
        metrics |= {f"env_done/{name}/mean@{k}": kind.success.mean for name, kind in split.by_task_type.items()}
        seconds = [episode.ended_at - episode.started_at for episode in tally.episodes]
        metrics["time/run_execution"] = fmean(seconds)
        metrics["time/task_execution"] = fmean(seconds) * (len(seconds) / split.tasks)
    return {key: value for key, value in metrics.items() if value is not None}


def _commonest_first(counts: Counter[str]) -> dict[str, int]:
    return dict(sorted(counts.items(), key=lambda item: (-item[1], item[0])))
