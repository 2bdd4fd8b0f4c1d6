"""`agent-eval runs`."""

import json as json_module
from datetime import datetime
from pathlib import Path
from statistics import fmean
from typing import Annotated, Any

from cyclopts import Parameter
from cyclopts.validators import Number

from ...envs.errors import InputError, did_you_mean
from ...envs.terminal import print_data, say
from ..analysis.listing import Listed, State, list_runs, mark_differences
from ..analysis.metrics import figure
from ..config import RunConfig
from .flags import Switch


def runs(
    folder: Path = Path("runs"),
    /,
    *,
    env: str = "",
    model: str = "",
    where: tuple[str, ...] = (),
    state: State | None = None,
    since: datetime | None = None,
    until: datetime | None = None,
    last: Annotated[int | None, Parameter(validator=Number(gte=1))] = None,
    json: Switch = False,
) -> int:
    """List the runs and sweeps under a folder, newest first. Other commands take the newest in runs/ as latest.

    Args:
        folder: Where to look, at any depth. Default runs.
        env: Only those whose environment has this in its name.
        model: Only those whose model has this in its name.
        where: Only those with this setting, as NAME=VALUE. In a sweep, one arm is enough.
        state: An incomplete run has ended with episodes missing. An unfinished one is playing, or was killed.
        since: Only those begun on this day or later, as in 2026-03-01.
        until: Only those begun before this day.
        last: Only the newest so many.
        json: Print them as a JSON list.
    """
    if not folder.is_dir():
        raise InputError(f"There is no folder {folder}. Name the one that holds your runs.")
    wanted, everything = dict(map(_condition, where)), list_runs(folder)
    mark_differences(everything)
    found = [
        each
        for each in everything
        if env.lower() in each.env.lower()
        and model.lower() in each.model.lower()
        and state in (None, each.state)
        and not (since and each.created_at < since.astimezone())
        and not (until and each.created_at >= until.astimezone())
        and any(all(_text(run.settings.get(k)).lower() == v for k, v in wanted.items()) for run in each.arms or [each])
    ][:last]
    if json:
        print_data(json_module.dumps([each.model_dump(mode="json") for each in found], indent=2) + "\n")
        return 0
    for each in found:
        say(f"{each.folder}  {each.created_at.astimezone():%Y-%m-%d %H:%M}", "bold")
        say(f"  {_outcome(each)}", "" if each.state == "complete" else "yellow")
        if each.differs:
            say("  " + " ".join(f"{name}={_text(value)[:60]}" for name, value in each.differs.items()), "cyan")
    say(f"{len(found):,} of {len(everything):,} runs and sweeps in {folder}")
    return 0


def _condition(pair: str) -> tuple[str, str]:
    name, equals, value = pair.partition("=")
    table, dot, own = name.strip().partition(".")
    if not equals or (table := table.lower().replace("-", "_")) not in RunConfig.model_fields:
        hint = did_you_mean(table, RunConfig.model_fields)
        raise InputError(f"--where takes a setting and its value, as in --where latency=4, and not {pair!r:.80}.{hint}")
    return table + dot + own, value.strip().lower()


def _text(value: Any) -> str:
    if isinstance(value, list):
        return "|".join(map(_text, value))
    return "none" if value is None else " ".join(str(value).split())


def _outcome(each: Listed) -> str:
    """Several splits have one figure only where it is a success rate."""
    runs = [run for run in each.arms or [each] if len(run.scores) == 1 or (run.scores and each.metric == "success")]
    means = sorted(fmean(run.scores.values()) for run in runs)
    figures = dict.fromkeys(figure(mean, each.metric or "") for mean in means[:1] + means[-1:])
    parts = [f"{each.model.rpartition('/')[2]} in {each.env}" + f" ({each.variant})" * bool(each.variant)]
    parts += [f"{len(each.arms)} arms"] * bool(each.arms) + [f"{len(each.scores)} splits"] * (len(each.scores) > 1)
    parts += [f"{each.metric} {' to '.join(figures)}"] * bool(figures) + [each.state]
    parts += [f"{each.tokens:,} tokens"] * bool(each.tokens) + ([] if each.cost is None else [f"cost {each.cost:,.4f}"])
    return ", ".join(parts)
