"""Which plots a report has. One is left out when the runs hold nothing for it."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from pathlib import Path
from statistics import fmean
from typing import NamedTuple

from ....envs.settings import Trait
from ...analysis.failures import CAUSES
from ...analysis.results import Results
from ...analysis.statistics import Estimate
from ...analysis.summary import SplitSummary
from ...config import RunConfig
from ...record.studies import Search, without_latency
from ..text_tables import csv_table
from . import charts
from .charts import Chart, Series, Track
from .files import ReportFiles
from .numbers import number
from .overview import SUCCESS, ArmOverview, Played, baselines_of, by_split, measures

_MOST_ACTIONS = 6
_POINTS_OF_A_CURVE = 10
_ENDS = {True: Series("Won", charts.WON, "s"), False: Series("Lost", charts.LOST, "s"), None: Series("", charts.MUTED)}
_SHARE_A_LINE = {"latency", "episodes", "repeats", *RunConfig.having(Trait.INCIDENTAL, Trait.UNSCORED)}


class Plot(NamedTuple):
    name: str
    """Its file's name, without the suffix."""
    section: str | None
    """Where the page shows it. `None` if the page has the same in another form."""
    title: str
    caption: str
    figure: Chart


def draw_plots(arms: Sequence[ArmOverview], search: Search | None = None) -> list[Plot]:
    """Call inside `charts.style()`."""
    arms = [arm for arm in arms if arm.summary.scored]
    scored = {name: [pair for pair in played if pair[1].scored] for name, played in by_split(arms).items()}
    splits = {name: played for name, played in scored.items() if played}
    return [
        *_search(search),
        *(plot for name, played in splits.items() for plot in _scores(name, played)),
        *(plot for name, played in splits.items() for plot in (*_task_types(name, played), *_latency(name, played))),
        *(plot for name, played in splits.items() for plot in (*_tokens(name, played), *_trials(name, played))),
        *(plot for name, played in splits.items() for plot in _learning(name, played)),
        *_spreads(arms),
        *_actions(arms),
        *_costs(arms),
        *_failures(arms),
    ]


def save_plots(plots: Sequence[Plot], folder: Path, formats: Sequence[str], output: ReportFiles) -> None:
    """Each with its numbers beside it. Call inside `charts.style()`. Writes none if one would replace a user's file."""
    files = {
        folder / f"{re.sub('[^A-Za-z0-9_-]+', '-', plot.name)}.{suffix}": (plot.figure, suffix)
        for plot in plots
        for suffix in (*formats, "csv")
    }
    for path in files:
        output.require_replaceable(path, "--plots")
    for path, (figure, suffix) in files.items():
        with output.replacing(path, "--plots") as file:
            file.write(csv_table(figure.numbers).encode() if suffix == "csv" else charts.as_file(figure, suffix))


def _series(arm: ArmOverview) -> Series:
    return charts.numbered(arm.number, arm.name)


def _legend(arms: Sequence[ArmOverview]) -> list[Series]:
    return [_series(arm) for arm in arms] if len(arms) > 1 else []


def _title(arm: ArmOverview, arms: Sequence[ArmOverview]) -> str:
    return arm.name if len(arms) > 1 else ""


def _scores(name: str, played: Played) -> Iterator[Plot]:
    for measure in dict.fromkeys((measures(played)[0], SUCCESS)):
        rows, kind = [], measure.kind
        for arm, split in played:
            if not (own := split.estimate(measure.name)):
                continue
            others = {key: value for key, score in split.baselines.items() if (value := score.estimate(measure.name))}
            band = (others["random"].mean, others["expert"].mean) if {"random", "expert"} <= set(others) else None
            label = arm.name + " (privileged)" * arm.summary.privileged
            rows.append(Track(label, number(own.mean, kind), [(_series(arm), own)], band))
        if not rows:
            continue
        for label, score in baselines_of(played):
            if value := score.estimate(measure.name):
                rows.append(Track(label, number(value.mean, kind), [(Series(label, charts.MUTED), value)]))
        if len(played) == 1:
            rows.sort(key=lambda row: row.marks[0][1].mean, reverse=measure.higher_is_better)
        caption = "Means with 95% intervals. " + (
            "The band runs from random play to the expert."
            if any(row.band for row in rows)
            else "Run with --baselines to add the floors and the expert." * (not played[0][0].settings["baselines"])
        )
        figure = charts.tracks(rows, measure.axis, share=kind == "success", legend=[])
        word = f"metric-{measure.name}" if kind == "metric" else kind
        yield Plot(f"{word}-{name}", "scores", f"{measure.label} in {name}", caption, figure)


def _search(search: Search | None) -> Iterator[Plot]:
    if search and (scored := [each for each in search.candidates if each.score is not None]):
        marks = [(each.episodes or 0, each.score or 0.0, str(each.number)) for each in scored]
        figure = charts.labelled(marks, str(search.chosen), "Episodes spent", search.metric.capitalize())
        caption = "Each candidate's mean on the choosing set. 0 is the starting prompt, and the chosen one is filled."
        yield Plot("search", "search", "Score against spend", caption, figure)


def _tokens(name: str, played: Played) -> Iterator[Plot]:
    """Each score stands at the tokens of the trials that it covers."""
    measure = measures(played)[0]
    lines = {}
    for arm, split in played:
        later = [within.success for within in split.success_within[1:] if measure == SUCCESS]
        scores = enumerate([split.estimate(measure.name), *later], start=1)
        marks = [(arm.tokens_within(name, trials), score) for trials, score in scores if score]
        if known := [(tokens, score) for tokens, score in marks if tokens is not None]:
            lines[_series(arm)] = known
    if len(lines) > 1:
        figure = charts.points(lines, "Tokens per play", measure.axis)
        caption = "Means with 95% intervals, against the tokens of prompts and replies."
        if any(len(marks) > 1 for marks in lines.values()):
            caption += " Hollow marks are success within 2, 3, … trials."
        title = f"{measure.label} against tokens in {name}"
        yield Plot(
            f"tokens-{name}", "scores", title, caption, charts.in_percent(figure) if measure == SUCCESS else figure
        )


def _trials(name: str, played: Played) -> Iterator[Plot]:
    lines = {
        _series(arm): marks
        for arm, split in played
        if (marks := [(within.trials, within.success) for within in split.success_within if within.success])
    }
    if lines:
        figure = charts.in_percent(charts.curves(lines, "Trials", SUCCESS.axis))
        yield Plot(f"trials-{name}", "trials", f"Trial by trial in {name}", "Success with 95% intervals.", figure)


def _learning(name: str, played: Played) -> Iterator[Plot]:
    """An arm that does not learn online has its plays of the same tasks put into the streams' order."""
    results = [arm.run.results.splits[name].scored for arm, _ in played]
    places = {(each.task, each.repeat): each.place for scored in results for each in scored if each.place is not None}
    if not places:
        return
    measure, width = measures(played)[0], -(-(max(places.values()) + 1) // _POINTS_OF_A_CURVE)
    lines = {}
    for (arm, _), scored in zip(played, results, strict=True):
        known = Results(each for each in scored.giving(measure.name) if (each.task, each.repeat) in places)
        parts = known.grouped(lambda each: places[each.task, each.repeat] // width)
        if parts:
            means = {int(part): fmean(each.values[measure.name] for each in own) for part, own in parts.items()}
            lines[_series(arm)] = [
                ((at + 0.5) * width + 0.5, Estimate(mean=y, low=None, high=None)) for at, y in means.items()
            ]
    figure = charts.curves(lines, "Place in the stream", measure.axis)
    caption = "Means over the streams. " + (
        "Compare with a run that has --memory none, to tell learning from easier tasks."
        if all(scored.are_streams for scored in results)
        else "An arm without an online memory is shown on the same tasks."
    )
    yield Plot(
        f"learning-{name}",
        "scores",
        f"Learning in {name}",
        caption,
        charts.in_percent(figure) if measure == SUCCESS else figure,
    )


def _task_types(name: str, played: Played) -> Iterator[Plot]:
    rows = []
    for kind in sorted({kind for _, split in played for kind in split.by_task_type}):
        scores = [(arm, split.by_task_type[kind]) for arm, split in played if kind in split.by_task_type]
        marks = [(_series(arm), score.success) for arm, score in scores if score.success]
        rows.append(Track(kind, f"{marks[0][1].mean:.0%} of {scores[0][1].tasks}" if len(played) == 1 else "", marks))
    if rows:
        figure = charts.tracks(rows, SUCCESS.axis, share=True, legend=_legend([arm for arm, _ in played]))
        yield Plot(f"task-types-{name}", "scores", f"Task types in {name}", "Success with 95% intervals.", figure)


def _latency_points(arm: ArmOverview, split: SplitSummary) -> list[tuple[float, Estimate]]:
    """Only mixed mode is split by latency. Elsewhere an episode's mean delay depends on how long it lasted."""
    if arm.run.manifest.latency.mode == "mixed":
        return [(float(tics), score.return_) for tics, score in split.by_latency.items() if score.return_]
    return [(split.latency.mean_tics, split.return_)] if split.latency and split.return_ else []


def _latency(name: str, played: Played) -> Iterator[Plot]:
    """Arms that differ in nothing but their latency share a line, in the colour of the first."""
    first = played[0][0].settings
    varied = [key for key in first if any(arm.settings[key] != first[key] for arm, _ in played)]
    keys = [key for key in varied if key not in _SHARE_A_LINE]
    keys = keys or ["prompt" if played[0][0].run.manifest.template else "model"]
    alike: dict[str, Played] = defaultdict(list)
    for arm, split in played:
        values = ("default" if arm.settings[key] is None else arm.settings[key] for key in keys)
        alike[", ".join(f"{key}={value}" for key, value in zip(keys, values, strict=True))].append((arm, split))
    lines: dict[Series, list[tuple[float, Estimate]]] = {}
    for settings, own in alike.items():
        names = dict.fromkeys(without_latency(arm.name) for arm, _ in own if arm.name != str(arm.run.folder))
        label = " / ".join(filter(None, names)) * (len(played) > 1) or settings
        series = charts.numbered(len(lines), label)
        lines[series] = [point for arm, split in own for point in _latency_points(arm, split)]
    if len({tics for points in lines.values() for tics, _ in points}) > 1:
        figure = charts.curves(lines, "Latency (tics)", "Return")
        yield Plot(f"latency-{name}", "scores", "Return against latency", "Means with 95% intervals.", figure)


def _spreads(arms: Sequence[ArmOverview]) -> Iterator[Plot]:
    timed = [arm for arm in arms if any(split.latency for split in arm.summary.splits.values())]
    games = dict.fromkeys(name for arm in arms for name in arm.run.manifest.splits)  # Each has a scale of its own.
    spreads = [*(("return", "score", timed, name) for name in games or [None]), ("rounds", "rounds", arms, None)]
    for word, field, shown, name in spreads:
        counts = ((arm, {_ENDS[won]: each for won, each in arm.spread(field, name).items()}) for arm in shown)
        if panels := [(_title(arm, arms), series) for arm, series in counts if any(series.values())]:
            figure = charts.histograms(panels, word.capitalize(), "Episodes")
            file, title = (f"{word}-{name}", f"{word} in {name}") if name else (word, word)
            yield Plot(f"spread-{file}", "play", f"Spread of {title}", "Over the scored episodes.", figure)


def _shares(
    arms: Sequence[ArmOverview],
    counts: Sequence[Counter[str]],
    totals: Sequence[int],
    labels: Sequence[str],
    xlabel: str,
) -> Chart:
    rows = []
    for label in labels:
        shares = [count[label] / total for count, total in zip(counts, totals, strict=True)]
        marks = [(_series(arm), Estimate(mean=s, low=None, high=None)) for arm, s in zip(arms, shares, strict=True)]
        rows.append(Track(label, f"{shares[0]:.0%}" if len(arms) == 1 else "", marks))
    return charts.tracks(rows, xlabel, share=True, bars=True, legend=_legend(arms))


def _action_counts(arm: ArmOverview) -> Counter[str]:
    counts: Counter[str] = Counter()
    for split in arm.summary.splits.values():
        counts["(no action)"] += split.decisions - sum(split.actions.values())
        for action, count in split.actions.items():
            counts[action if split.latency else action.strip().partition(" ")[0].lower()] += count
    return counts


def _actions(arms: Sequence[ArmOverview]) -> Iterator[Plot]:
    counts = [_action_counts(arm) for arm in arms]
    if commonest := [action for action, _ in sum(counts, Counter()).most_common(_MOST_ACTIONS)]:
        figure = _shares(arms, counts, [count.total() for count in counts], commonest, "Decisions (%)")
        yield Plot("actions", "play", "Commonest actions", "By buttons, or by a command's first word.", figure)


def _failures(arms: Sequence[ArmOverview]) -> Iterator[Plot]:
    counts = [Counter({cause.label: arm.outcomes[key] for key, cause in CAUSES.items()}) for arm in arms]
    if causes := [cause for cause, _ in sum(counts, Counter()).most_common()]:
        figure = _shares(arms, counts, [arm.summary.scored for arm in arms], causes, "Scored episodes (%)")
        yield Plot("failures", None, "Why episodes failed", "", figure)


def _costs(arms: Sequence[ArmOverview]) -> Iterator[Plot]:
    for name, field, title, caption, *labels in (
        ("reply-tokens", "reply_tokens", "Length of replies", "As the back end counts them.", "Tokens", "Calls"),
        ("model-time", "model_s", "Time for a decision", "Without queues or retries.", "Seconds", "Decisions"),
    ):
        counted = [(arm, getattr(arm, field)) for arm in arms if getattr(arm, field)]
        if panels := [(_title(arm, arms), {_series(arm)._replace(name=""): counts}) for arm, counts in counted]:
            yield Plot(name, "cost", title, caption, charts.histograms(panels, *labels))
