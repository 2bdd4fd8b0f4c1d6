"""Finding the answer that a reply marks as such.

Repeats are bounded or possessive, so that the time grows with the length of a reply and no faster.
"""

import re
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from ...envs.actions.phrases import WRAPPING, normalise, split_remark
from .calls import CALL_TOKEN, find_calls
from .reasoning import MARKERS

TAGS = {
    "<action>": "</action>",
    "<answer>": "</answer>",
    "<final_answer>": "</final_answer>",
    "<command>": "</command>",
    "[action]": "[/action]",
    "<|begin_of_box|>": "<|end_of_box|>",  # GLM-4.1V and 4.5V
}
LABELS = (
    r"(?:(?:final|chosen|selected|my) )?action(?:_choice)?|act|动作|行动",
    r"(?:my )?(?:next|best|recommended) action",  # These also head a plan in words, so a plain label outranks them.
)
"""What starts a line that holds the answer, from the strongest."""

_OPENING, _CLOSING = ("|".join(map(re.escape, markers)) for markers in (TAGS, TAGS.values()))
_TAG_OR_BOX = re.compile(
    rf"(?:{_OPENING})(?P<tag>(?:[^<\[]++|(?!{_OPENING}|{_CLOSING}|</\w*+\Z).)*+)"
    rf"(?:(?P<end>{_CLOSING}|</\w*+\Z|<action>\s*+\Z)|\Z)"
    r"|\\boxed ?\{(?P<box>(?:[^{}]++|\{(?:[^{}]++|\{[^{}]*+\})*+\})*+)(?:(?P<brace>\})|\Z)",
    re.IGNORECASE | re.DOTALL,
)
_LINES = [
    re.compile(
        rf"(?:^|(?<=[.!?] ))(?:[ \t>#*_`\"-]{{0,9}}(?:{label})(?: \d{{1,4}})?[*_`\" ]{{0,4}}:"
        rf"|[#*]{{2,4}} ?(?:{label})\**\n)"
        r"[\s*_]{0,20}+([^\n]*+)",
        re.IGNORECASE | re.MULTILINE,
    )
    for label in LABELS
]
_LATEX = re.compile(r"\\(?:text|math)[a-z]{0,4}\{([^{}]*+)\}")
_MARKUP = re.compile(
    r"<\|(?:open|close)\|>[^<]{0,80}<\|sep\|>"
    r"|<\|[^<>\s]{1,40}>|<\w{1,40}\|>|</?(?:s|eos|pad|response|output|tool_call)>|\[/?INST\]"
    rf"|{_CLOSING}"
    r"|</?b>|\[END FINAL RESPONSE\]|```(?:\w{1,9}(?=\r?\n))?"
)
_MAY_HOLD_A_MARK = re.compile(r"[<\[{(:`\\]")
# A reply that repeats the instructions has "<action>...</action>", or "between <action> and </action>".
_PLACEHOLDER = re.compile(
    r"[\W_]*+(?:(?:and|tags?\b.*|(?:(?:your|my|the|chosen|next|final)[ _]){0,2}(?:action|answer|command)"
    r"(?:[ _](?:here|name|goes here))?)[\W_]*+)?",
    re.IGNORECASE | re.DOTALL,
)
_DEEPEST = 3


class Mark(NamedTuple):
    content: str
    """It is empty if the mark holds nothing."""
    arguments: tuple[str, ...]
    """With these, the content is the name of a tool."""
    kind: str
    closed: bool
    """Something shows that the content is complete."""


def called_mark(call: str, admissible: Sequence[str]) -> Mark:
    """What a call holds that the server sent apart from the text."""
    content, arguments, *_ = next(iter(find_calls(call)), ("", ()))
    return _opened(Mark(normalise(content), tuple(map(normalise, arguments)), "tool_call", closed=True), admissible, 0)


def find_mark(text: str, admissible: Sequence[str], cut_off: bool = False, depth: int = 0) -> Mark | None:
    """The strongest mark that holds something or that the token limit cut short; or else an empty one, if any."""
    empty = None
    for outer in _marks(text):
        mark = _opened(outer, admissible, depth)
        if mark.content or (cut_off and not mark.closed):
            return mark
        empty = empty or mark
    return empty


def is_marker(token: str) -> bool:
    """Whether a tokenizer's special token helps to mark reasoning, an answer or a tool call."""
    return any(token in marker for marker in (*MARKERS, *TAGS, *TAGS.values())) or bool(CALL_TOKEN.search(token))


def without_markup(text: str) -> str:
    """Special tokens and code fences become line breaks, and LaTeX becomes its words."""
    if "\\" in text:
        text = _LATEX.sub(r"\1", text).replace("\\ ", " ")
    return _MARKUP.sub("\n", text)


def _marks(text: str) -> Iterator[Mark]:
    """From the strongest to the weakest, and equals in the order of the text."""
    for found in _TAG_OR_BOX.finditer(text):
        yield Mark(found["tag"] or found["box"] or "", (), "tag", bool(found["end"] or found["brace"]))
    yield from (Mark(*call) for call in find_calls(text))
    plain = without_markup(text)
    for label in _LINES:
        for line in label.finditer(plain):
            yield Mark(line[1], (), "line", closed=line.end() < len(plain) or bool(split_remark(line[1])[1]))


def _opened(mark: Mark, admissible: Sequence[str], depth: int) -> Mark:
    """A mark that wraps another, such as a tag around JSON, holds what the inner one holds."""
    content = mark.content.strip()
    if content in admissible:  # A world's own action may look like a call or a placeholder.
        return Mark(content, mark.arguments, mark.kind, mark.closed)
    if _MAY_HOLD_A_MARK.search(content):
        inner = find_mark(content, admissible, depth=depth + 1) if depth < _DEEPEST and not mark.arguments else None
        if inner and (inner.content or content.lstrip(WRAPPING).startswith(("{", "action"))):
            return Mark(inner.content, inner.arguments, mark.kind, mark.closed or inner.closed)
        content = without_markup(content).strip()
    nothing = not mark.arguments and _PLACEHOLDER.fullmatch(content)
    return Mark("" if nothing else content, mark.arguments, mark.kind, mark.closed)
