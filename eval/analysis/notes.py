"""What a reader of a score should be told of it, in words."""

from collections import Counter, defaultdict
from collections.abc import Collection, Iterable, Iterator, Mapping
from statistics import fmean
from typing import Literal, NamedTuple

from ..record.manifest import BLIND, Manifest, is_floor
from .metrics import Metrics
from .results import Results, SplitResults
from .statistics import ALPHA
from .summary import MemoryUsage

_NEARLY_ALWAYS = 0.9
_FEWEST_DECISIONS = 10
"""With fewer, a repeated action says little."""
_OFTEN_CUT_OFF = 0.1


def split_notes(
    manifest: Manifest, metrics: Metrics, split: SplitResults, baselines: Mapping[str, Results]
) -> list[str]:
    notes = [] if manifest.model.backend == "baseline" else list(_habit_notes(split))
    notes += [
        f"The mean of {name} covers only the {given} of {len(split.scored)} scored episodes that gave it."
        for name in manifest.metrics
        if 0 < (given := len(split.scored.giving(name))) < len(split.scored)
    ]
    notes += [*_reply_notes(split), *_floor_notes(split.scored, baselines, metrics)]
    if abandoned := split.counts["abandoned"]:
        notes.append(f"It abandoned {abandoned} of its episodes. They were played out with no actions, and are lost.")
    if BLIND in baselines:
        notes += _blind_notes(split.scored, baselines[BLIND], metrics)
    if manifest.config.baselines and "expert" not in manifest.baselines:
        notes.append("There is no expert here, so the baselines are only floors.")
    if (split.most_in_flight or 0) > 1:
        notes.append(f"Up to {split.most_in_flight} requests shared the model, which can lengthen the measured times.")
    if late := split.counts["late"]:
        notes.append(f"{late} actions took effect later than the model's time alone would have it; the harness lagged.")
    return notes


class _Lead(NamedTuple):
    kind: Literal["none", "chance", "clear"]
    player: float
    floor: float
    p: float


def _lead(player: Results, floor: Results, metrics: Metrics, name: str) -> _Lead:
    """What `compare` finds for the two runs. The return stands in for a metric that some episodes lack."""
    name = name if all(name in result.values for result in (*player, *floor)) else "return"
    ours, theirs = fmean(player.means(name)), fmean(floor.means(name))
    if metrics.sign(name) * (ours - theirs) <= 0:
        return _Lead("none", ours, theirs, 1.0)
    p = metrics.difference(name, floor, player).p
    return _Lead("chance" if p > ALPHA else "clear", ours, theirs, p)


def _floor_notes(player: Results, baselines: Mapping[str, Results], metrics: Metrics) -> Iterator[str]:
    floors: defaultdict[str, list[str]] = defaultdict(list)
    for name in filter(is_floor, baselines):
        floors[_lead(player, baselines[name], metrics, metrics.deciding).kind].append(name)
    if floors["none"]:
        yield f"It did no better than {' or '.join(floors['none'])}."
    if floors["chance"]:
        yield f"Its lead over {' and '.join(floors['chance'])} could be chance. More tasks would tell."


def _blind_notes(player: Results, blind: Results, metrics: Metrics) -> list[str]:
    """Where the deciding metric shows no lead, another may: a model that never wins can still get further."""
    decides = metrics.deciding
    if _lead(player, blind, metrics, decides).kind == "clear":
        return []
    names = [name for name in metrics.own if all(name in result.values for result in (*player, *blind))]
    leads = {name: _lead(player, blind, metrics, name) for name in (decides, *names)}
    figures = (
        f"{name} {each.player:.3g} against {each.floor:.3g}" + f" (p = {each.p:.2g})" * (each.kind != "none")
        for name, each in leads.items()
    )
    return [f"These tasks show no lead over {BLIND} in {decides}. Seeing against blind: {', '.join(figures)}."]


def _habit_notes(split: SplitResults) -> Iterator[str]:
    decisions = split.actions.total() + split.counts["no_action"]
    habits = {f"chose {action[:60]}": count for action, count in split.actions.most_common(1)}
    for habit, count in (habits | {"gave no action": split.counts["no_action"]}).items():
        if decisions >= _FEWEST_DECISIONS and count / decisions >= _NEARLY_ALWAYS:
            yield f"It {habit} in {count / decisions:.0%} of its decisions."


def _reply_notes(split: SplitResults) -> Iterator[str]:
    counts, more_room = split.counts, "A higher --max-tokens may change the score."
    if (share := counts["calls_cut_off"] / max(counts["calls"], 1)) >= _OFTEN_CUT_OFF:
        yield f"{share:.0%} of its replies were cut off. {more_room}"
    if unused := counts["unused_texts"]:
        yield f"{unused} of its {counts['texts']} reflections or notes were empty or cut off. {more_room}"
    if split.failures_scored:
        reasons = ", ".join(sorted(reason[:40] for reason in split.failures_scored)[:5])
        yield (
            f"The server and not the model ended the reply in {split.failures_scored.total()} of the scored steps "
            f"(finish_reason {reasons}). They count as play, so the score may be too low. Play a new run."
        )


def run_notes(manifest: Manifest, providers: Collection[str]) -> list[str]:
    notes = [*(manifest.protocol.sentences() if manifest.protocol else ()), *manifest.task_notes]
    planned = Counter(task.split for task in manifest.tasks)
    if stops := [f"{planned[split]} of {most} tasks of {split}" for split, most in manifest.stopped_early.items()]:
        notes.append(
            f"It stopped early by its sweep's rule, after {' and '.join(stops)}. Its intervals allow for that."
        )
    if len(providers) > 1:
        notes.append(f"{len(providers)} providers served this run, and may differ in precision or chat template.")
    if manifest.later_versions and len(parsers := versions_used(manifest, "parser")) > 1:
        notes.append(
            f"The run began with version {parsers[0]} of the parser and was resumed with {' and '.join(parsers[1:])}, "
            "so its replies were not all read by the same rules."
        )
    return notes


def memory_notes(manifest: Manifest, memory: MemoryUsage, not_learnt: int) -> Iterator[str]:
    if manifest.config.learns_online and manifest.config.repeats == 1:
        yield "It is one stream of episodes that depend on each other, so it has no interval. Add --repeats 6."
    if not_learnt:
        yield f"Its memory went on without {not_learnt} episodes that had failed."
    if memory.calls:
        tokens = (memory.tokens.prompt or 0) + (memory.tokens.completion or 0)
        cost = "" if memory.token_cost is None else f", at a cost of {memory.token_cost:,.4f}"
        yield f"Apart from its episodes, its memory made {memory.calls:,} calls with {tokens:,} tokens{cost}."


def versions_used(manifest: Manifest, name: str) -> list[str]:
    """Of a package or the parser, from the first on."""
    return list(dict.fromkeys(used[name] for used in (manifest.versions, *manifest.later_versions) if name in used))


def by_note(runs: Iterable[tuple[str, Iterable[str]]]) -> list[str]:
    """Each note once, after the names of the runs that have it."""
    said: defaultdict[str, dict[str, None]] = defaultdict(dict)
    for name, notes in runs:
        for note in notes:
            said[note][name] = None
    return [f"{'; '.join(names)}: {note}" for note, names in said.items()]
