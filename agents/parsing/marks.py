"""Answers that a reply marks as such: tags, JSON, tool calls and `Action:` lines.

Repeats are bounded or possessive, so that the time grows with the length of a reply and no faster.
"""

import json
import re
from collections.abc import Iterator
from typing import NamedTuple

_TAG = re.compile(r"<action>((?:(?!</?action>).)*+)(?:(</action>)|\Z)", re.IGNORECASE | re.DOTALL)
_JSON = re.compile(
    r"""["']action["']\s{0,9}:\s{0,9}(?:"([^"]{0,500})"|'([^']{0,500})'|(\[[^\]]{0,500}\]|-?\d[\d.]*+|null))""",
    re.IGNORECASE,
)
_LINE = re.compile(
    r"(?:^|(?<=[.!?] ))[ \t>#*_`-]{0,9}(?:(?:final|next|best|chosen|my) )?action(?:_choice| \d{1,4})?[*_` ]{0,4}:"
    r"(?:[\s*_]|```\w{0,9}\n){0,20}+([^\n]*)",
    re.IGNORECASE | re.MULTILINE,
)
_TOOL_CALL = re.compile(r"<tool_call>([^<]*+)")


class Mark(NamedTuple):
    position: int
    kind: str
    content: str
    closed: bool = True


def first_mark(text: str) -> Mark | None:
    """The earliest marked answer. One that wraps another, such as a tag around JSON, gives the inner content."""
    mark = min(_marks(text), default=None)
    if mark is None:
        return None
    for _ in range(3):
        if inner := min(_marks(mark.content), default=None):
            mark = mark._replace(content=inner.content, closed=mark.closed or inner.closed)
    return mark


def _marks(text: str) -> Iterator[Mark]:
    if tag := _TAG.search(text):
        yield Mark(tag.start(), "tag", tag[1], closed=bool(tag[2]))
    if field := _JSON.search(text):
        yield Mark(field.start(), "json", field[1] or field[2] or (field[3] or "").replace("null", ""))
    # A line that only leads up to a tag or to JSON leaves the answer to them.
    if (line := _LINE.search(text)) and not line[1].lower().startswith(("<action>", "{")):
        yield Mark(line.start(), "line", line[1], closed=line.end() < len(text) or "." in line[1])
    if (call := _TOOL_CALL.search(text)) and (content := tool_call_content(call[1])):
        yield Mark(call.start(), "tool_call", content)


def tool_call_content(call: str) -> str | None:
    """The `action` argument of a call, or its only argument, or its name if it has none."""
    try:
        parsed = json.loads(call)
        arguments = parsed.get("arguments") or {}
        arguments = json.loads(arguments) if isinstance(arguments, str) else arguments
        values = [arguments["action"]] if "action" in arguments else list(arguments.values()) or [parsed["name"]]
    except (ValueError, RecursionError, AttributeError, KeyError, TypeError):
        return None
    if len(values) != 1 or values[0] is None:
        return None
    return values[0] if isinstance(values[0], str) else json.dumps(values[0])
