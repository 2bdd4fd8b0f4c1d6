"""The chat so far, and the form in which any chat is sent. Runs, rollouts, exports and previews share it."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Self

from ..envs.core import Observation
from .catalog import stock_text
from .messages import Message, joined, run_on


@dataclass(frozen=True)
class Round:
    """An earlier decision of the episode. `step` counts from 0."""

    step: int
    observation: Observation
    reply: str
    action: str | None
    said: Message | None = None
    """The reply as it came, where it is more than its text."""

    @property
    def message(self) -> Message:
        """The assistant's turn. An action that needed no reply stands in for one."""
        return self.said or Message("assistant", (self.reply or self.action or "",))


@dataclass(frozen=True)
class Conversation:
    """An episode's earlier rounds, as far as `--history` and `--keep-chat` keep them."""

    history_length: int
    kept: bool
    rounds: tuple[Round, ...] = ()
    """All of them in a kept chat, and otherwise those of the history."""
    chat: Sequence[Message] = ()

    @property
    def history(self) -> tuple[Round, ...]:
        return self.rounds[max(len(self.rounds) - self.history_length, 0) :]

    def request(self, prompt: Sequence[Message]) -> list[Message]:
        """A round's prompt after a kept chat, which has the system message already."""
        return joined(self.chat, [message for message in prompt if not (self.chat and message.role == "system")])

    def after(self, played: Round, request: Sequence[Message]) -> Self:
        """`request` is needed only in a kept chat."""
        longer = replace(self, rounds=(*self.rounds, played))
        if self.kept:
            return replace(longer, chat=joined(request, [played.message]))
        return replace(longer, rounds=longer.history)


def well_formed(messages: Sequence[Message], tools: bool, verbatim: bool = False) -> list[Message]:
    """The same chat within the rules of the strictest servers.

    No assistant's turn is empty, unless it is to go `verbatim`. Each call has a result, and each result a call.
    What the user says after a call is its result, and only frames follow that. In a request without `tools`, a call
    with no result becomes text.
    """
    chat: list[Message] = []
    unanswered = 0
    for message, following in zip(messages, [*messages[1:], None], strict=True):
        if message.role == "tool" and unanswered:
            chat.append(message)
            unanswered -= 1
        elif message.role in ("user", "tool"):
            chat += _from_the_user(message, chat, unanswered)
            unanswered = 0
        else:
            chat += [Message("tool", (stock_text("not_played"),))] * unanswered
            if message.tool_calls and not (tools or (following and following.role == "tool")):
                message = Message("assistant", calls_as_text(message).parts)
            chat.append(message if verbatim else _not_empty(message))
            unanswered = len(message.tool_calls)
    return chat + [Message("tool", (stock_text("not_played"),))] * unanswered


def _from_the_user(message: Message, chat: list[Message], unanswered: int) -> list[Message]:
    """It may take the last message of `chat` into its own."""
    if not (unanswered or (chat and chat[-1].role == "tool")):
        return [message if message.role == "user" else replace(message, role="user")]
    text = (message.text.strip() or stock_text("silence"),)
    results = [Message("tool", text if unanswered else run_on(chat.pop().parts, text))]
    results += [Message("tool", (stock_text("not_played"),))] * (unanswered - 1)
    return results + [Message("user", tuple(message.pictures))] * bool(message.pictures)  # A result holds only text.


def with_turns_before_frames(messages: Sequence[Message]) -> list[Message]:
    """For the servers and templates, such as Mistral's, that take no user's turn straight after a result."""
    chat: list[Message] = []
    for message in messages:
        if chat and (chat[-1].role, message.role) == ("tool", "user"):
            chat.append(Message("assistant", (stock_text("go_on"),)))
        chat.append(message)
    return chat


def _not_empty(message: Message) -> Message:
    empty = message.role == "assistant" and not (message.tool_calls or message.pictures or message.text.strip())
    return message.with_parts((stock_text("silence"),)) if empty else message


def calls_as_text(message: Message) -> Message:
    """With its calls in its text too, in the tags of the Hermes format."""
    written = tuple(f"<tool_call>\n{call}\n</tool_call>" for call in message.tool_calls)
    return message.with_parts(message.parts + written) if written else message


def without_system_role(messages: Sequence[Message]) -> list[Message]:
    """Each system message becomes a part of the user's message beside it."""
    chat: list[Message] = []
    for message in messages:
        chat = joined(chat, [replace(message, role="user") if message.role == "system" else message])
    return chat
