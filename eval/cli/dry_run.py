"""`--dry-run`, of a run and of a sweep."""

import json
from typing import Any

from ...envs.launching import keeping_launcher
from ...envs.terminal import say, stdout
from ..config import RunConfig
from ..play.blocking import wait_for
from ..play.estimate import Expense, Span, estimate
from ..play.plan import Planner
from ..play.writer import require_free
from ..studies.sweeps.grid import Grid
from ..studies.sweeps.planning import plan_arms
from .tables import print_table

_LABELS = {"requests": "Requests", "prompt_tokens": "Prompt tokens", "reply_tokens": "Reply tokens", "cost": "Cost"}


def _entry(name: str, episodes: int, to_play: int, each: Expense | None) -> dict[str, Any]:
    whole = each.times(to_play) if each else Expense(0, Span(), Span(), Span(), None)
    spans = {key: span for key in _LABELS if (span := getattr(whole, key))}
    return {
        "name": name,
        "episodes": episodes,
        "to_play": to_play,
        "assumed_rounds": each and each.rounds,
        "prompt_tokens": round(whole.prompt_tokens.likely),
        "most_reply_tokens": round(whole.reply_tokens.most),
        "ranges": {
            key: {end: value if key == "cost" else round(value) for end, value in span._asdict().items()}
            for key, span in spans.items()
        },
    }


def _print_ranges(entries: list[dict[str, Any]]) -> None:
    rows = []
    for key, label in _LABELS.items():
        if spans := [Span(**entry["ranges"][key]) for entry in entries if key in entry["ranges"]]:
            rows.append([label, *(f"{value:,.{4 if key == 'cost' else 0}f}" for value in Span.total(spans))])
    print_table(("", "At least", "Likely", "At most"), rows, numbers=True)
    if rounds := sorted({entry["assumed_rounds"] for entry in entries} - {None}):
        stdout.print(
            f"Likely is for episodes of {' or '.join(map(str, rounds))} rounds with short replies. At most, each "
            "reaches --max-steps and each reply --max-tokens."
        )


def print_run(config: RunConfig, *, as_json: bool) -> int:
    @keeping_launcher()
    async def planned() -> dict[str, Any]:
        plan = await Planner().plan(config)
        plays = len(plan.tasks) * plan.config.repeats
        return _entry(config.model, plays, plays, await estimate(plan))

    if config.out:
        require_free(config.out)
    entry = wait_for(planned())
    if as_json:
        print(json.dumps(entry, indent=2))
    else:
        _print_ranges([entry])
        say(f"Nothing was played. The run would have {entry['episodes']:,} episodes.")
    return 0


def print_sweep(grid: Grid, *, as_json: bool) -> None:
    @keeping_launcher()
    async def planned() -> dict[str, Any]:
        folder, arms = await plan_arms(grid, Planner())
        entries = [
            _entry(
                each.arm.name, len(each.plan.tasks) * each.plan.config.repeats, each.unplayed, await estimate(each.plan)
            )
            for each in arms
        ]
        return {"folder": str(folder), "arms": entries}

    found = wait_for(planned())
    if as_json:
        print(json.dumps(found, indent=2))
        return
    arms, counts = found["arms"], ("episodes", "to_play", "prompt_tokens")
    total = {"name": f"All {len(arms)} arms", **{count: sum(arm[count] for arm in arms) for count in counts}}
    rows = ([arm["name"], *(f"{arm[count]:,}" for count in counts)] for arm in (*arms, total))
    print_table(("Arm", "Episodes", "To play", "Likely prompt tokens"), rows)
    _print_ranges(arms)
    say(f"Nothing was played. The sweep's folder would be {found['folder']}.")
