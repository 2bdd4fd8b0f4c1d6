"""`tools`: native function calling. Actions are calls of the world's tool, and observations are their results."""

from dataclasses import dataclass, replace

from ...envs.errors import InputError
from ...prompts.catalog import AGENT_TEMPLATES
from ...prompts.messages import Message, joined
from ..agent import Decision, Turn
from ..kind import AgentKind
from ..model import Model
from ..settings import AgentSettings

_REPLACED_BLOCKS = ("format", "question", "admissible", "commands")


@dataclass
class _Tools:
    model: Model

    async def act(self, turn: Turn) -> Decision:
        schema = turn.actions.tool_schema(_offered(turn))
        messages = joined(_as_calls(turn, schema["function"]["name"]), turn.added)
        return turn.read(await self.model.generate(messages, tools=[schema]))


def _offered(turn: Turn) -> tuple[str, ...]:
    """A prompt that keeps the admissible commands from the model is not undone by the schema."""
    choices, prompt = turn.observation.choices, "\n".join(message.text for message in turn.render(()))
    return choices if turn.actions.labels or all(choice in prompt for choice in choices) else ()


def _as_calls(turn: Turn, tool: str) -> list[Message]:
    """The prompt of the oldest round that is kept, and then each round's reply and what it led to."""
    rounds = turn.conversation.rounds if turn.conversation.kept else turn.history
    turns = [*(replace(turn, step=past.step, observation=past.observation, history=()) for past in rounds), turn]
    chat = joined(turns[0].render((), without=_REPLACED_BLOCKS), turns[0].template("tools", tool=tool))
    for past, then in zip(rounds, turns[1:], strict=True):
        chat += [past.message, *then.template("tool_result", tool=tool, called=past.action is not None)]
    return chat


def _require_free_calls(settings: AgentSettings) -> None:
    if settings.decode != "free":
        raise InputError(f"--decode {settings.decode} leaves the model no way to call a tool. Leave it out.")
    if settings.parser == "strict":
        raise InputError("--parser strict reads only <action> tags, and no tool call. Leave it out.")


tools = AgentKind(
    lambda model, task, earlier: _Tools(model),
    stateless=True,
    templates={name: AGENT_TEMPLATES / f"{name}.jinja" for name in ("tools", "tool_result")},
    checks=[_require_free_calls],
    uses_tools=True,
)
