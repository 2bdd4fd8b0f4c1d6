"""`agent-eval parse`."""

import sys
from pathlib import Path
from typing import Annotated

from cyclopts import Parameter

from ...agents.core import Reply
from ...agents.settings import ParserName
from ...envs.built_in import FIRST_ENV
from ...envs.errors import InputError
from ...envs.terminal import print_data, say
from ..analysis.reparsing import RULES, ReplyReading, RunReading, StepReading, actions_in, explain, reread
from ..analysis.runs import load_run
from ..output.replay.replayer import which
from ..record.folder import MANIFEST
from ..record.studies import is_sweep, read_sweep
from .flags import Switch, located
from .tables import print_table

_SHOWN_STEPS = 20
_SHOWN_CHARACTERS = 300


def parse(
    reply: str | None = None,
    /,
    *,
    env: str | None = None,
    admissible: Annotated[tuple[str, ...], Parameter(json_list=False)] = (),
    cut_off: Switch = False,
    run: Path | None = None,
    all: Switch = False,
    parser: ParserName | None = None,
    json: Switch = False,
) -> int:
    """Show how a reply, or every reply of a run, is read as an action, and why. No model or game is started.

    Args:
        reply: The text of one reply; by default standard input. Without --env, a run folder.
        env: The environment that the reply is for.
        admissible: A command that was admissible. Repeat the flag for each.
        cut_off: The token limit ended the reply.
        run: Read every reply of this run folder again, and list the steps whose action differs from the record.
        all: With a run, list every step.
        parser: By default lenient, or the parser that the run was played with.
        json: Print the result as JSON.
    """
    if run is None and env is None and reply and (reply == "latest" or _is_folder(reply)):
        run, reply = Path(reply), None
    if run := run and located(run):
        if reply is not None or env or admissible or cut_off:
            raise InputError("A run has its own replies and environment, so it takes only --parser, --all and --json.")
        if is_sweep(run):
            raise InputError(f"{run} is a sweep. Name one arm, such as {run / read_sweep(run).arms[0].folder}.")
        result = reread(load_run(run), parser, every_step=all)
    elif env is None:
        raise InputError(f"Name a run folder, or give a reply with its --env, as in: parse ATTACK --env {FIRST_ENV}")
    elif all:
        raise InputError("--all lists the steps of a run. Leave it out for one reply.")
    else:
        actions = actions_in(env)
        if reply and _is_folder(reply) and Path(reply, MANIFEST).exists():
            raise InputError(f"{reply} is a run folder, which knows its environment. Leave out --env.")
        said = Reply(_text(reply), finish_reason="length" if cut_off else "stop")
        result = explain(said, actions, [_text(command).strip() for command in admissible], parser or "lenient")
    if json:
        print_data(result)
    elif isinstance(result, RunReading):
        _print_run(result, every_step=all)
    else:
        _print_reading(result)
    return 0


def _is_folder(text: str) -> bool:
    try:
        return Path(text).is_dir()
    except OSError:  # A reply may be longer than any file name.
        return False


def _text(argument: str | None) -> str:
    if argument is None and sys.stdin.isatty():
        raise InputError("Give the reply as an argument, or pipe it to standard input.")
    written = sys.stdin.buffer.read() if argument is None else argument.encode(errors="surrogateescape")
    try:
        return written.decode("utf-8-sig")
    except UnicodeDecodeError:
        raise InputError("The text is not UTF-8. Save it in that encoding.") from None


def _excerpt(text: str) -> str:
    line, half = "\\n".join(text.strip().splitlines()), _SHOWN_CHARACTERS // 2
    return line if len(line) <= _SHOWN_CHARACTERS else f"{line[:half]} [...] {line[-half:]}"


def _action(action: str | None) -> str:
    return "(none)" if action is None else _excerpt(action)


def _print_reading(reading: ReplyReading, indent: str = "") -> None:
    remark = " (not admissible)" if reading.action_admissible is False else ""
    if reading.reasoning:
        say(f"{indent}Reasoning: {_excerpt(reading.reasoning)}", "dim")
    if reading.words:
        say(f"{indent}Read:      {_excerpt(reading.words)}")
    say(f"{indent}Action:    {_action(reading.action)}{remark}", "cyan")
    say(f"{indent}Rule:      {reading.parsed_by}: {reading.why}")


def _print_step(step: StepReading) -> None:
    say(f"{which(step.task, step.repeat, step.trial)}, step {step.step}", "bold")
    say(f"  Reply:     {_excerpt(' '.join((step.reply, *step.tool_calls)))}")
    say(f"  Recorded:  {_action(step.recorded_action)}, by {step.recorded_by}")
    _print_reading(step.now.model_copy(update={"reasoning": None}), indent="  ")
    say("")


def _print_run(result: RunReading, every_step: bool) -> None:
    shown = result.steps if every_step else result.steps[:_SHOWN_STEPS]
    for step in shown:
        _print_step(step)
    if more := len(result.steps) - len(shown):
        say(f"{more} more steps differ; --json lists them.\n")
    counts = ((rule, result.recorded_by.get(rule, 0), result.parsed_by.get(rule, 0)) for rule in RULES)
    print_table(("Rule", "Recorded", "Now"), (list(map(str, row)) for row in counts if any(row[1:])), numbers=True)
    differ = result.gained + result.lost + result.replaced
    by = f"{result.parser} {result.parser_version}"
    say(f"{result.folder}: {by} reads {result.replies - differ} of {result.replies} replies as recorded.", "bold")
    if differ:
        say(f"Of the others, {result.gained} gain an action, {result.lost} lose it and {result.replaced} get another.")
        say(
            f"They are in {result.episodes_changed} of {result.episodes} episodes. "
            "Only a new run can show how those would have ended."
        )
