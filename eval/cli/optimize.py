"""`agent-eval optimize`."""

import contextlib
import json as json_module
import shlex
import sys
from typing import Annotated

from cyclopts import Parameter

from ...envs.terminal import complain, plain, print_data, say, stdout
from ..analysis.comparison.wording import amount, with_interval
from ..config import RunConfig
from ..play.blocking import wait_for
from ..play.estimate import estimate
from ..play.plan import Planner
from ..record.studies import Search
from ..studies.search import optimize as run_search
from ..studies.search.planning import SearchPlan, SearchSettings, plan_search
from .flags import Switch
from .tables import print_table

_ACCOUNT_TOKENS = 450


def optimize(
    *,
    settings: Annotated[SearchSettings | None, Parameter(name="*")] = None,
    config: Annotated[RunConfig, Parameter(name="*")],
    dry_run: Switch = False,
    json: Switch = False,
) -> int:
    """Search for a better prompt, and test it on tasks that the search never saw.

    Args:
        dry_run: Check the search, and show its blocks, tasks and tokens. Nothing is played.
        json: Print the result as JSON, and nothing else, on standard output.
    """
    settings = settings or SearchSettings()
    if dry_run:
        _print_plan(wait_for(plan_search(config, settings, Planner())), as_json=json)
        return 0
    with contextlib.redirect_stdout(sys.stderr):  # A user's agent may print.
        search = run_search(config, progress=True, **dict(settings))
    if json:
        print_data(search)
    else:
        _print_search(search)
    if search.error:
        complain(f"Error: The search has stopped, and has no verdict. {search.error}", "red")
        complain(f"Run it again with --out {shlex.quote(str(search.folder))}. Nothing is paid for twice.")
    return 0 if search.complete else 1


def _print_search(search: Search) -> None:
    metric = search.metric
    stdout.print()
    rows = (
        (
            f"{each.number}{', chosen' * (each.number == search.chosen)}",
            "" if each.parent is None else str(each.parent),
            "" if each.learning_gain is None else amount(each.learning_gain, metric, "+"),
            "" if each.score is None else amount(each.score, metric),
        )
        for each in search.candidates
    )
    print_table(("Candidate", "Parent", "Gain on its batch", f"Choosing set, {metric}"), rows)
    if search.choosing_gain and search.confirming_gain:
        choosing, confirming = amount(search.choosing_gain, metric, "+"), with_interval(search.confirming_gain, metric)
        stdout.print(plain(f"Gain in {metric} on the {len(search.tasks['choose'])} choosing tasks: {choosing}"))
        stdout.print(plain(f"Gain in {metric} on the {len(search.tasks['confirm'])} confirming tasks: {confirming}"))
    if search.verdict:
        stdout.print(plain(search.verdict, "bold"))
    for note in search.notes:
        stdout.print(plain(note, "yellow"))
    if search.dropped:
        dropped = ", ".join(f"{count} {reason.replace('_', ' ')}" for reason, count in search.dropped.items())
        stdout.print(f"Proposals dropped: {dropped}")
    stdout.print(f"Episodes: {search.episodes:,} of {search.budget:,}")
    stdout.print(f"Tokens: {search.player_tokens:,} of the player's, {search.proposer_tokens:,} of the proposer's")
    say(f"Prompt: {search.best}")
    say(f"To see each change: agent-eval report {shlex.quote(str(search.folder))}")


def _print_plan(plan: SearchPlan, *, as_json: bool) -> None:
    settings, tokens = plan.settings, wait_for(estimate(plan.plans["confirm"]))
    assert tokens
    tasks = settings.budget // plan.episodes_per_task
    left = tasks - 2 * plan.size("confirm") - plan.size("choose")
    most = (left - plan.size("choose")) // (2 * settings.batch)
    plays = tasks * plan.configs["confirm"].repeats
    found = {
        "blocks": list(plan.texts),
        "metric": plan.record.metric,
        "choosing_tasks": plan.size("choose"),
        "confirming_tasks": plan.size("confirm"),
        "most_episodes": settings.budget,
        "fewest_candidates": left // (2 * settings.batch + plan.size("choose")),
        "most_candidates": most,
        "player_prompt_tokens": round(plays * tokens.prompt_tokens.likely),
        "most_player_reply_tokens": round(plays * tokens.reply_tokens.most),
        "proposer_prompt_tokens": most
        * (round(tokens.prompt_tokens.likely / tokens.rounds) + settings.batch * _ACCOUNT_TOKENS),
        "most_proposer_reply_tokens": most * settings.proposer_max_tokens,
    }
    if as_json:
        print(json_module.dumps({"folder": str(plan.record.folder), **found}, indent=2))
        return
    shown = {**found, "blocks": ", ".join(plan.texts)}
    rows = ((name.replace("_", " ").capitalize(), v if isinstance(v, str) else f"{v:,}") for name, v in shown.items())
    print_table(("The search", ""), rows)
    stdout.print(f"Tokens are an estimate, at {tokens.rounds} rounds an episode.")
    say(f"Nothing was played. The search's folder would be {plan.record.folder}.")
