"""The interface between a rollout and whoever plays it."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, NamedTuple, Protocol

from ..envs.actions import ActionSpace
from ..envs.core import Observation, Task
from ..prompts.agent_templates import AgentTemplates
from ..prompts.conversation import Conversation, Round
from ..prompts.messages import Message, joined, run_on
from ..prompts.template import Prompt
from .core import Reply
from .episode import Call
from .parsing.parser import parse
from .parsing.reasoning import split_reasoning

PLANNED = "planned"
"""The `parsed_by` of a planned decision."""
ABANDONED = "abandoned"
"""The `parsed_by` of each round after a player from outside has left, and the ending of its episode."""
_TAG = re.compile(r"<action>[^<]*+</action>", re.IGNORECASE)


@dataclass(frozen=True)
class Decision:
    """What to play. `Turn.read` makes one of a reply."""

    action: str | None
    parsed_by: str = "agent"
    """The rule that found the action, or the reason why there is none."""
    reasoning: str | None = None
    reply: Reply | None = None
    """The reply that gave the action."""
    planned: bool = False
    """It was chosen with the decision before it. In a game with tics it falls due one frame after that one."""
    request: Sequence[Message] | None = None
    """The messages that `reply` answered. The harness fills in this and all that follows."""
    calls: Sequence[Call] = ()
    model_s: float | None = None
    """The player's own time. A baseline takes none."""
    in_flight: int | None = None


@dataclass(frozen=True)
class TextFormat:
    """How a run turns observations into messages, and replies into actions."""

    prompt: Prompt
    actions: ActionSpace
    parser: str
    decode: str
    templates: AgentTemplates


class Recalled(NamedTuple):
    """What the memory gave an episode, as the template variables of these names."""

    memories: list[str]
    memory: str


@dataclass(frozen=True)
class Turn:
    """Everything that an agent gets for one decision."""

    task: Task
    repeat: int
    trial: int
    step: int
    """Decisions made so far."""
    observation: Observation
    history: Sequence[Round]
    """The last `--history` rounds."""
    seed: int
    """For any randomness in this decision."""
    expert_action: str | None
    """For a privileged player only."""
    _format: TextFormat = field(repr=False)
    conversation: Conversation = field(repr=False)
    added: Sequence[Message] = ()
    """What the agents around this one have put after the prompt."""
    values: Mapping[str, Any] = field(default_factory=dict)
    """The agent's values for the template variables `reflections` and `lost_trial`."""
    recalled: Recalled | None = None

    @property
    def actions(self) -> ActionSpace:
        """The world's actions. `actions.tool_schema(observation.choices)` offers them as a function."""
        return self._format.actions

    @cached_property
    def messages(self) -> list[Message]:
        """What the run's template makes of the observation and the history, and then what was `added`."""
        return joined(self.conversation.request(self.render(self.history)), self.added)

    def adding(self, messages: Sequence[Message]) -> "Turn":
        """This turn with more messages after its own. A user message runs on from a user message."""
        return replace(self, added=joined(self.added, messages))

    def template(self, name: str, /, **values: Any) -> list[Message]:
        """What one of the agent's templates makes of `values` and of the variables that the prompt has."""
        return self._format.templates.render(name, values, self.observation, self.step, self.history)

    def render(self, history: Sequence[Round], without: Sequence[str] = ()) -> list[Message]:
        """The messages of the run's template with another history, and without those of these blocks that it has."""
        prompt, recalled = self._format.prompt, self.recalled
        messages = prompt.render(
            self.observation,
            self.step,
            history,
            task_type=self.task.type,
            repeat=self.repeat,
            without=without,
            of_agent={**(recalled._asdict() if recalled else {}), **self.values},
        )
        if not recalled or {*recalled._fields} & {*prompt.variables} or (self.conversation.kept and self.step):
            return messages
        reword = prompt.world.rewording(self.observation) or str
        first, text = messages[0], (reword(recalled.memory),)
        return [
            first.with_parts(run_on(first.parts, text) if first.role == "system" else run_on(text, first.parts)),
            *messages[1:],
        ]

    def read(self, reply: Reply | str) -> Decision:
        """The action in a reply, by the run's parser."""
        reply = Reply(reply) if isinstance(reply, str) else reply
        if reply.action is None:
            action, parsed_by = parse(self._format.parser, reply, self.actions, self.observation.admissible)
        else:
            action, parsed_by = reply.action, self._format.decode
        return Decision(action, parsed_by, reply.reasoning or split_reasoning(reply.text).reasoning or None, reply)

    def read_each(self, reply: Reply) -> list[str | None]:
        """The action in each `<action>` tag of a reply, outside its reasoning."""
        return [self.read(tag).action for tag in _TAG.findall(reply.answer)]


class Agent(Protocol):
    """Plays one episode, and may call its model any number of times in a turn.

    It keeps nothing that its turns and its model's replies cannot rebuild, so an episode can go on from its record.
    """

    async def act(self, turn: Turn) -> Decision: ...
