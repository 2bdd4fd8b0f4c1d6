"""Answers in JSON, and tool calls in each model family's syntax.

Repeats are bounded or possessive, and a closing quote or brace is optional, so that no text is scanned twice.
"""

import contextlib
import json
import re
from collections.abc import Iterator
from typing import Any, NamedTuple

from ...envs.actions.space import TOOL

ANSWER_KEYS = (
    *("action", "act", "command", "cmd", "button", "move", "answer", "choice", "decision"),
    *("verb", "next_step", "next", "key", "output", "response"),
)
"""The keys that hold the answer, from the strongest. Each may be plural, or be as in `next_action`, `action_id`."""
_ANSWER_KEY = re.compile(
    rf"(?:(?:next|best|final|chosen|selected)[_ ]?)?({'|'.join(ANSWER_KEYS)})s?(?:[_ ]?(?:choice|name|id|type))?"
)
_ARGUMENTS_KEY = re.compile(r"(?:(?:action|tool)[_ ]?)?(?:arg(?:ument)?s?|param(?:eter)?s?|input)")
_FIRST_OBJECT_KEY = re.compile(r"obj(?:ect)?|item")
_OBJECT_KEY = re.compile(
    rf"(?:target_)?(?:{_FIRST_OBJECT_KEY.pattern}|recep(?:tacle)?|container|appliance|place|location)(?:_name)?"
    r"|target|destination|source|direction|from|to|with|in|on"
)
_BESIDE_A_MOVE = ("turn", "strafe", "attack", "shoot", "fire")  # Then `move` holds only a part of the action.
_REMARK_KEY = re.compile(r"reason|thought|think|why|expla|rationale|comment|justif|confidence")
_NAME_KEYS = ("name", "tool", "tool_name", "function")

_STRING = r'"(?:[^"\\]|\\.)*+"?'
_OBJECT = r"\{[^{}]*+\}?"
for _ in range(5):
    _OBJECT = rf'\{{(?:[^{{}}"]++|{_STRING}|{_OBJECT})*+\}}?'
_NAME = r"(?P<name>[\w.-]{1,64}+)"
_JSON = rf"(?P<arguments>{_OBJECT})"


def _until(closing: str) -> str:
    return rf"(?P<arguments>(?:(?!{closing})[\s\S])*+)"


SYNTAXES = {
    "GLM": rf"<tool_call>\s*+{_NAME}\s*+(?=<arg_key>|</tool_call>){_until('</tool_call>')}",
    "Qwen3-Coder, Qwen3.5, Llama 3.1": rf"<function={_NAME}>{_until('</function>')}",
    "DeepSeek V3.2 and V4, MiniMax": rf'invoke name="{_NAME}">{_until("invoke>")}',
    "DeepSeek R1 and V3": rf"▁begin\|>(?:function<\|tool▁sep\|>)?{_NAME}(?:<\|tool▁sep\|>|\n```json\n){_JSON}",
    "Mistral": rf"\[TOOL_CALLS\]{_NAME}(?:\[CALL_ID\]\w++)?(?:\[ARGS\])?{_JSON}",
    "Gemma 4": rf"call:{_NAME}{_JSON}",
    "Kimi K2": rf"functions\.{_NAME}:\d++\s*+<\|tool_call_argument_begin\|>\s*+{_JSON}",
    "Kimi K3": rf'<\|open\|>call tool="{_NAME}"' + _until(r"<\|close\|>call"),
    "gpt-oss": r"to=functions\.(?P<name>[\w-]{1,64}?)(?:json)?(?:[ <][^{\n]{0,80}+)?" + _JSON,
    "Llama 3.2 and 4, Gemma 3": rf"(?:^|\[|<\|python_tag\|>|(?i:action:) ?){_NAME}\("
    r"(?P<arguments>(?:\w{1,40} ?= ?(?=\S)|(?=[\"')]))(?:[^()\n]){0,500}+)\)(?=\]|, \w|<|[ \t\r]*+$)",
    "LangChain, OpenManus": r"(?i:action(?:_choice)?)\**:\** ?(?P<name>[^\n]{1,80}+)\n\s*+\**"
    rf"(?i:action[ _](?:input|parameters))\**:\**"
    rf"(?:\s*+(?:```\w*+\s++)?+(?!Observation|Thought))?(?P<arguments>{_OBJECT}|[^\n]*+)",
}
"""A call's name and its arguments. Qwen2.5, Qwen3 and Llama 3 write a JSON object that holds both."""

CALL_TOKEN = re.compile(
    r'tool.(?:call|sep)|arg_(?:key|value)|\[ARGS]|\[CALL_ID]|DSML|python_tag|<\|"\|>', re.IGNORECASE
)
"""Matches the special tokens that those syntaxes need."""

_SYNTAXES = [re.compile(syntax, re.MULTILINE) for syntax in SYNTAXES.values()]
_OBJECTS = re.compile(_OBJECT)
_TAGGED_PAIR = re.compile(
    r'(?:<arg_key>|<parameter=|parameter name="|argument key=")(\w{1,64})'
    r'(?:</arg_key>\s*+<arg_value>|"?[^<>]{0,40}+(?:>|<\|sep\|>))([^<]*+)(?=<)'
)
# JSON as models get it wrong, Python's arguments, and Gemma's, whose quotation mark is a special token.
_LOOSE_PAIR = re.compile(
    r"""(?<!\w)(\w{1,40}+)["'\u201d]?\s{0,9}[:=]\s{0,9}+(?:<\|"\|>([^<]*+)<|"([^"]*+)"|'([^']*+)'|\u201c([^\u201c\u201d]*+)\u201d"""
    r"""|(\[[^\[\]]*+\])|([\w+][\w +./-]{0,200}+)(?=[,})\n]))"""
)
_QUOTED = re.compile(r""""([^"]*)"|'([^']*)'""")
_NOTHING = ("", "null", "none", "n/a", "{}", "[]")


class WrittenCall(NamedTuple):
    content: str
    """The answer, or the name of the tool if there are arguments. It is empty if the call holds no answer."""
    arguments: tuple[str, ...] = ()
    kind: str = "tool_call"
    closed: bool = True


def find_calls(text: str) -> list[WrittenCall]:
    """The tool calls and JSON objects of a text, in its order."""
    found = [
        (call.start(), _call(call["name"], call["arguments"])._replace(closed=_is_closed(call)))
        for syntax in _SYNTAXES
        for call in syntax.finditer(text)
    ]
    found += [(o.start(), _read(fields)) for o in _OBJECTS.finditer(text) if (fields := _fields(o[0]))]
    return [call for _, call in sorted(found, key=lambda pair: pair[0])]


def _is_closed(call: re.Match[str]) -> bool:
    return call.end() < len(call.string) or call[0].endswith(("}", ")"))


def load_json(text: str) -> Any:
    """JSON can spell half of a surrogate pair, which no file or later request could hold. It becomes `?`."""
    parsed = json.loads(text, strict=False)
    if "\\ud" not in text.lower():
        return parsed
    return json.loads(json.dumps(parsed, ensure_ascii=False).encode(errors="replace"))


def _fields(text: str) -> dict[str, Any]:
    with contextlib.suppress(ValueError, RecursionError):
        if isinstance(parsed := load_json(text), dict):
            return parsed
    pairs = _TAGGED_PAIR.findall(text) or _LOOSE_PAIR.findall(text)
    fields: dict[str, Any] = {}
    for key, *value in pairs:
        fields.setdefault(key, "".join(value))
    return fields


def _read(written: dict[str, Any], depth: int = 0) -> WrittenCall:
    """The answer of a JSON object, which may be a tool call or hold one."""
    fields = {key.lower(): value for key, value in written.items()}
    given = next((value for key, value in fields.items() if _ARGUMENTS_KEY.fullmatch(key)), None)
    objects = {key: value for key, value in fields.items() if _OBJECT_KEY.fullmatch(key)}
    key = _answer_key(fields)
    if key is None and (name := next((fields[k] for k in _NAME_KEYS if isinstance(fields.get(k), str)), None)):
        return _call(name, given or objects, depth + 1)
    if key == "move" and any(part is True or any(_values(part)) for part in map(fields.get, _BESIDE_A_MOVE)):
        return WrittenCall("", kind="json")
    answer = fields[key] if key else fields.get("function") or fields.get("tool_calls") or given
    inner = answer[0] if isinstance(answer, list) and answer else answer
    if isinstance(inner, dict):
        return _read(inner, depth + 1) if depth < 5 else WrittenCall("", kind="json")
    content = "\n".join(_values(answer)) if key else ""
    return (_call(content, given or objects, depth + 1) if content else WrittenCall(""))._replace(kind="json")


def _call(name: str, given: Any, depth: int = 0) -> WrittenCall:
    if isinstance(given, str) and given.startswith('"{'):  # The arguments were encoded twice.
        with contextlib.suppress(ValueError):
            given = load_json(given)
    if isinstance(given, str) and (given.lstrip().startswith(("{", "<")) or "=" in given):
        unreadable = given.strip(" \n{}")
        given = _fields(given)
        if unreadable and not given:
            return WrittenCall("")
    elif isinstance(given, str) and given.startswith(('"', "'")):
        given = ["".join(quoted) for quoted in _QUOTED.findall(given)]
    if isinstance(given, dict) and depth < 5 and _answer_key(given):
        return _read(given, depth + 1)._replace(kind="tool_call")
    if isinstance(given, dict) and depth < 5 and len(given) == 1 and _ARGUMENTS_KEY.fullmatch(next(iter(given))):
        return _call(name, next(iter(given.values())), depth + 1)  # They were wrapped once more.
    values = tuple(_values(given))
    # The offered tool takes its action as one text. Any other name may itself be a part of the action.
    return WrittenCall("") if name.strip() == TOOL and len(values) != 1 else WrittenCall(name.strip(), values)


def _answer_key(fields: dict[str, Any]) -> str | None:
    ranks = {key: ANSWER_KEYS.index(found[1]) for key in fields if (found := _ANSWER_KEY.fullmatch(key.lower()))}
    return min(ranks, key=ranks.__getitem__, default=None)


def _values(given: Any) -> Iterator[str]:
    """The strings and numbers of a value, a list or an object, without remarks, and with what is handled first."""
    if isinstance(given, dict):
        keys = sorted(given, key=lambda key: not _FIRST_OBJECT_KEY.match(key.lower()))
        given = [given[key] for key in keys if not _REMARK_KEY.match(key.lower())]
    for entry in given if isinstance(given, list) else [given]:
        for value in entry if isinstance(entry, list) else [entry]:
            if type(value) in (str, int, float) and (text := str(value).strip()).lower() not in _NOTHING:
                yield text
