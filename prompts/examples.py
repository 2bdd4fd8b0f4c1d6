"""The file of `--examples`: worked examples by task type."""

import re
from collections.abc import Mapping
from itertools import cycle
from pathlib import Path
from typing import Any, Literal

from pydantic import BaseModel, TypeAdapter, ValidationError

from ..envs.errors import InputError, did_you_mean
from ..envs.user_files import read_text
from .catalog import MAX_TEMPLATE_BYTES

Examples = dict[str, list[str | list[str]]]
"""By task type, in the order of their numbers. An example is one text, or the turns of a chat."""

_EVERY_TYPE = "all"


class _ChatMessage(BaseModel):
    role: Literal["user", "assistant"]
    content: str


_JSON, _TABLE = TypeAdapter(Any), TypeAdapter(dict[str, str | list[str] | list[_ChatMessage]])
_KEY = re.compile(r"(?:(react|act)_)?(.+?)(?:_(\d{1,6}))?")


def read_examples(file: Path, type_names: Mapping[str, str]) -> Examples:
    """`type_names` are the world's. Without any, a key is taken as the type itself."""
    try:
        content = _JSON.validate_json(read_text(file, "file of examples", MAX_TEMPLATE_BYTES))
        content = content["examples"] if isinstance(content, dict) and "examples" in content else content
        if isinstance(content, list):
            content = {f"{_EVERY_TYPE}_{number}": example for number, example in enumerate(content)}
        written = _TABLE.validate_python(content)
    except ValidationError as error:
        problem = error.errors()[0]
        place = "".join(f", at {part!r:.80}" for part in problem["loc"][:1])
        raise InputError(
            f"{file}{place}: {problem['msg']}. It should map keys such as pick_0 to a text or to a list of turns."
        ) from None
    keys = {key: found.groups() for key in written if (found := _KEY.fullmatch(key.strip().lower()))}
    if any(style == "react" for style, _, _ in keys.values()):  # ReAct's file has each again without its thoughts.
        keys = {key: parts for key, parts in keys.items() if parts[0] != "act"}
    examples: Examples = {}
    for key, (_, name, _) in sorted(keys.items(), key=lambda item: int(item[1][2] or 0)):
        if type_names and name not in (*type_names, _EVERY_TYPE):
            known = ", ".join(dict.fromkeys(type_names.values()))
            raise InputError(f"{file}: {key!r:.80} names no task type.{did_you_mean(name, type_names)} Known: {known}.")
        if not (example := _as_example(written[key])):
            raise InputError(f"{file}: {key!r:.80} should be a text, or turns in pairs of a user's and an assistant's.")
        examples.setdefault(type_names.get(name, name), []).append(example)
    if not examples:
        raise InputError(f"{file} holds no example. Add some, or leave out --examples.")
    return examples


def _as_example(written: str | list[str] | list[_ChatMessage]) -> str | list[str] | None:
    if isinstance(written, str):
        return written
    roles = zip(written, cycle(("user", "assistant")))
    in_pairs = len(written) % 2 == 0 and all(isinstance(turn, str) or turn.role == role for turn, role in roles)
    return [turn if isinstance(turn, str) else turn.content for turn in written] if in_pairs else None


def example_values(examples: Examples, task_type: str | None) -> dict[str, list[str]]:
    """The two template variables."""
    own = examples.get((task_type or "").lower()) or examples.get(_EVERY_TYPE, [])
    return {
        "examples": [example for example in own if isinstance(example, str)],
        "example_turns": next((example for example in own if isinstance(example, list)), []),
    }
