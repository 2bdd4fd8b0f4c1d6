"""Writing an action as the reply that a template asks for."""

from collections.abc import Sequence
from typing import NamedTuple, Self

from ...agents.core import Reply
from ...agents.parsing.parser import parse_lenient, parse_strict
from ...envs.actions import ActionSpace
from ...prompts.messages import Message

_TAGGED = "<action>{action}</action>"


class AnswerForm(NamedTuple):
    pattern: str
    thinks: bool
    actions: ActionSpace

    @classmethod
    def asked_by(cls, first_request: Sequence[Message], actions: ActionSpace, pattern: str | None) -> Self:
        """An episode's first request holds no reply, so any tag in it is the template's own."""
        text = "".join(message.text for message in first_request)
        return cls(pattern or (_TAGGED if "<action>" in text else "{action}"), "<think>" in text, actions)

    def write(self, action: str | None, reasoning: str | None, admissible: Sequence[str]) -> str | None:
        """`None` unless evaluation would read the reply as `action`. Reasoning that stands in the way is left out."""
        if action is None:
            return None
        answer = self.pattern.replace("{action}", action)
        replies = (
            [f"<think>{thought}</think>\n{answer}" for thought in (reasoning or "", "")] if self.thinks else [answer]
        )
        parsers = (parse_lenient, parse_strict) if _TAGGED in self.pattern else (parse_lenient,)
        for reply in replies:
            if all(parse(Reply(reply), self.actions, admissible).action == action.strip() for parse in parsers):
                return reply
        return None
