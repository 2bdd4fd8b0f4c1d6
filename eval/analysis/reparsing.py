"""Reading replies again with today's parsers, without a model or a game."""

from collections import Counter
from collections.abc import Sequence

from pydantic import BaseModel

from ...agents.core import Reply
from ...agents.episode import Step
from ...agents.parsing.parser import PARSER_VERSIONS, Reading, parse, read_reply
from ...agents.parsing.reasoning import split_reasoning
from ...agents.settings import ParserName
from ...envs.actions import ActionSpace
from ...envs.errors import InputError
from ...envs.registry import make_world
from ...envs.settings import WorldSettings
from .runs import Run

RULES = {
    "tag": "it is in a tag or a box",
    "json": "it is in JSON",
    "tool_call": "it is in a tool call",
    "line": "it is on an Action: line",
    "whole": "it stands on its own",
    "prose": "the last sentence that names an action names only this one",
    "tail": "the reply has no pair of tags, so its last 30 characters are sent",
    "nearest": "it is the admissible command that is nearest by BLEU",
    "thought": "the line starts with think:, which spends a round",
    "absent": "the parser finds none",
    "ambiguous": "the last sentence that names an action names several, or an impossible or doubtful one",
    "unreadable": "the marked answer holds none",
    "unfinished": "the reply ends inside its reasoning, or the token limit cut it off before an answer was complete",
}
"""Each value of `parsed_by` that a parser gives, and its reason for an action or for none."""


class ReplyReading(BaseModel):
    action: str | None
    parsed_by: str
    why: str
    action_admissible: bool | None
    """`None` with no action, or where the admissible actions are not known."""
    words: str | None
    """The part of the reply that the lenient parser read the action from."""
    reasoning: str | None
    """What the lenient parser set aside."""


class StepReading(BaseModel):
    task: str
    repeat: int
    trial: int
    step: int
    reply: str
    tool_calls: tuple[str, ...]
    recorded_action: str | None
    recorded_by: str
    now: ReplyReading


class RunReading(BaseModel):
    folder: str
    parser: ParserName
    parser_version: int
    replies: int = 0
    episodes: int = 0
    episodes_changed: int = 0
    gained: int = 0
    """Replies that had no action and now have one."""
    lost: int = 0
    replaced: int = 0
    recorded_by: dict[str, int] = {}
    parsed_by: dict[str, int] = {}
    steps: list[StepReading] = []
    """Those whose action differs, or all."""


def actions_in(env: str) -> ActionSpace:
    return make_world(WorldSettings(env=env)).actions


def explain(reply: Reply, actions: ActionSpace, admissible: Sequence[str] | None, parser: ParserName) -> ReplyReading:
    known = admissible or actions.labels
    if parser != "lenient":
        reading, reasoning = Reading(*parse(parser, reply, actions, known)), None
    else:
        reading = read_reply(reply, actions, known)
        reasoning = reply.reasoning or split_reasoning(reply.text).reasoning
    return ReplyReading(
        action=reading.action,
        parsed_by=reading.by,
        why=RULES[reading.by],
        action_admissible=reading.action in known if known and reading.action else None,
        words=reading.words.strip() or None,
        reasoning=reasoning or None,
    )


def reread(run: Run, parser: ParserName | None, every_step: bool) -> RunReading:
    """Steps that no parser decided are left out. By default the parser is the run's own, as it is today."""
    config = run.manifest.config
    world, parser = make_world(config), parser or config.parser
    result = RunReading(folder=str(run.folder), parser=parser, parser_version=PARSER_VERSIONS[parser])
    before, after = Counter[str](), Counter[str]()
    for episode in run.episodes():
        parsed = [
            (index, step)
            for index, step in enumerate(episode.steps)
            if step.parsed_by in RULES and step.reply is not None
        ]
        changed, actions = False, world.of_split(episode.split).actions
        for index, step in parsed:
            now = explain(_reply(step), actions, step.admissible, parser)
            before[step.parsed_by] += 1
            after[now.parsed_by] += 1
            if differs := now.action != step.action:
                changed = True
                result.gained += step.action is None
                result.lost += now.action is None
                result.replaced += None not in (step.action, now.action)
            if differs or every_step:
                result.steps.append(
                    StepReading(
                        task=episode.task,
                        repeat=episode.repeat,
                        trial=episode.trial,
                        step=index,
                        reply=step.reply or "",
                        tool_calls=step.tool_calls,
                        recorded_action=step.action,
                        recorded_by=step.parsed_by,
                        now=now,
                    )
                )
        result.episodes += bool(parsed)
        result.episodes_changed += changed
    if not before:
        raise InputError(
            f"{run.folder} has no reply that a parser read. Name a run in which a model has played with --decode free."
        )
    result.replies, result.recorded_by, result.parsed_by = before.total(), dict(before), dict(after)
    return result


def _reply(step: Step) -> Reply:
    return Reply(step.reply or "", step.reasoning, step.tool_calls, step.finish_reason)
