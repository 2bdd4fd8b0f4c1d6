"""Reading a score against the floors and the expert, and saying so in words."""

from collections import defaultdict
from collections.abc import Collection, Iterable, Mapping
from statistics import fmean
from typing import Literal, NamedTuple

from ..statistics import return_is_success
from .episodes import Episode
from .manifest import BLIND, Manifest
from .tally import Scores, Tally

NEARLY_ALWAYS = 0.9
_FEWEST_DECISIONS = 10
"""With fewer, a repeated action says little."""
_OFTEN_CUT_OFF = 0.1
_NO_FLOORS = ("expert", "explorer")


def on_same_plays(baseline: Scores, player: Scores) -> Scores | None:
    """The baseline's episodes for exactly the tasks and repeats that the player has a score for, if it has them all."""
    wanted = {(episode.task, episode.repeat) for episode in player.episodes}
    matched = Scores(episode for episode in baseline.episodes if (episode.task, episode.repeat) in wanted)
    return matched if wanted and len(matched.episodes) == len(wanted) else None


def _returns(scores: Scores) -> list[float]:
    return scores.per_task(lambda episode: episode.return_)


def normalised_score(player: Scores, baselines: Mapping[str, Scores]) -> float | None:
    """(player - random) / (expert - random) on the mean return, which in ALFWorld is the success rate."""
    if "random" not in baselines or "expert" not in baselines:
        return None
    floor, ceiling = fmean(_returns(baselines["random"])), fmean(_returns(baselines["expert"]))
    return (fmean(_returns(player)) - floor) / (ceiling - floor) if ceiling > floor else None


def floor_notes(player: Scores, baselines: Mapping[str, Scores], manifest: Manifest) -> list[str]:
    floors: defaultdict[str, list[str]] = defaultdict(list)
    for name, floor in baselines.items():
        if name not in (*_NO_FLOORS, BLIND):
            floors[_lead(player, floor, manifest, manifest.deciding_metric or "return").kind].append(name)
    notes = [f"It did no better than {' or '.join(floors['none'])}."] if floors["none"] else []
    if floors["chance"]:
        notes.append(f"Its lead over {' and '.join(floors['chance'])} could be chance. More tasks would tell.")
    if floors["unsafe"]:
        names = " and ".join(floors["unsafe"])
        notes.append(f"Its lead over {names} is significant but unsafe: rare wins or losses could undo it.")
    if BLIND in baselines:
        notes += _blind_notes(player, baselines[BLIND], manifest)
    if manifest.config.baselines and "expert" not in manifest.baselines:
        notes.append("There is no expert here, so the baselines are only floors.")
    return notes


class _Lead(NamedTuple):
    kind: Literal["none", "chance", "unsafe", "clear"]
    player: float
    floor: float
    p: float


def _blind_notes(player: Scores, blind: Scores, manifest: Manifest) -> list[str]:
    """Where the deciding metric shows no lead, another may: a model that never wins can still get further."""
    decides = manifest.deciding_metric or "return"
    if (lead := _lead(player, blind, manifest, decides)).kind == "clear":
        return []
    if lead.kind == "unsafe":
        return [f"Its lead over {BLIND} is significant but unsafe: rare wins or losses could undo it."]
    episodes = [*player.episodes, *blind.episodes]
    names = [name for name in manifest.metrics if name != decides and all(name in each.metrics for each in episodes)]
    leads = {decides: lead} | {name: _lead(player, blind, manifest, name) for name in names}
    figures = (
        f"{name} {each.player:.3g} against {each.floor:.3g}" + f" (p = {each.p:.2g})" * (each.kind != "none")
        for name, each in leads.items()
    )
    return [f"These tasks show no lead over {BLIND} in {decides}. Seeing against blind: {', '.join(figures)}."]


def _lead(player: Scores, floor: Scores, manifest: Manifest, name: str) -> _Lead:
    """What `compare` finds for the two runs."""
    from ..paired import ALPHA, compare_means, compare_success

    episodes = [*floor.episodes, *player.episodes]
    own = manifest.metrics.get(name) if all(name in episode.metrics for episode in episodes) else None

    def value(episode: Episode) -> float:
        return episode.metrics[name] if own else float((episode.success if name == "success" else episode.return_) or 0)

    ours, theirs = fmean(player.per_task(value)), fmean(floor.per_task(value))
    if (theirs - ours if own and not own.higher_is_better else ours - theirs) <= 0:
        return _Lead("none", ours, theirs, 1.0)
    possible = own.range if own else None if name == "success" else manifest.return_range
    wins = [episode.success for episode in episodes if episode.success is not None]
    of_wins = not own and return_is_success(list(map(value, episodes)), wins, possible)
    before, after = ([list(map(value, plays)) for _, plays in sorted(side.by_task.items())] for side in (floor, player))
    found = compare_success(before, after) if of_wins else compare_means(before, after, possible)
    return _Lead("chance" if found.p > ALPHA else "unsafe" if found.unsafe else "clear", ours, theirs, found.p)


def by_note(runs: Iterable[tuple[str, Iterable[str]]]) -> list[str]:
    """Each note once, after the names of the runs that have it."""
    said: defaultdict[str, dict[str, None]] = defaultdict(dict)
    for name, notes in runs:
        for note in notes:
            said[note][name] = None
    return [f"{'; '.join(names)}: {note}" for note, names in said.items()]


def habit_notes(tally: Tally) -> list[str]:
    decisions = tally.actions.total() + tally.counts["no_action"]
    if decisions < _FEWEST_DECISIONS:
        return []
    shares = {f"chose {action[:60]}": count for action, count in tally.actions.most_common(1)}
    shares["gave no action"] = tally.counts["no_action"]
    return [
        f"It {habit} in {count / decisions:.0%} of its decisions."
        for habit, count in shares.items()
        if count / decisions >= NEARLY_ALWAYS
    ]


def reply_notes(tally: Tally) -> list[str]:
    notes = []
    if (share := tally.counts["calls_cut_off"] / max(tally.counts["calls"], 1)) >= _OFTEN_CUT_OFF:
        notes.append(f"{share:.0%} of its replies were cut off. A higher --max-tokens may change the score.")
    if unused := tally.counts["unused_texts"]:
        notes.append(
            f"{unused} of its {tally.counts['texts']} reflections or notes were empty or cut off. "
            "A higher --max-tokens may change the score."
        )
    if tally.failures_scored:
        reasons = ", ".join(sorted(reason[:40] for reason in tally.failures_scored)[:5])
        notes.append(
            f"The server and not the model ended the reply in {tally.failures_scored.total()} of the scored steps "
            f"(finish_reason {reasons}). They count as play, so the score may be too low. Play a new run."
        )
    return notes


def run_notes(manifest: Manifest, providers: Collection[str]) -> list[str]:
    notes = [*(manifest.protocol.sentences() if manifest.protocol else ()), *manifest.task_notes]
    if len(providers) > 1:
        notes.append(f"{len(providers)} providers served this run, and may differ in precision or chat template.")
    if manifest.later_versions and len(parsers := versions_used(manifest, "parser")) > 1:
        notes.append(
            f"The run began with version {parsers[0]} of the parser and was resumed with {' and '.join(parsers[1:])}, "
            "so its replies were not all read by the same rules."
        )
    return notes


def versions_used(manifest: Manifest, name: str) -> list[str]:
    """Of a package or the parser, from the first on."""
    return list(dict.fromkeys(used[name] for used in (manifest.versions, *manifest.later_versions) if name in used))


def timing_notes(tally: Tally) -> list[str]:
    notes = []
    if (tally.most_in_flight or 0) > 1:
        notes.append(f"Up to {tally.most_in_flight} requests shared the model, which can lengthen the measured times.")
    if late := tally.counts["late"]:
        notes.append(f"{late} actions took effect later than the model's time alone would have it; the harness lagged.")
    return notes
