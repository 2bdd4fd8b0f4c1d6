"""The file of `--examples`: worked examples by task type."""

import re
from collections.abc import Mapping
from pathlib import Path

from pydantic import TypeAdapter, ValidationError

from ..envs.errors import InputError, did_you_mean
from ..envs.user_files import read_text
from .catalog import MAX_TEMPLATE_BYTES

Examples = dict[str, list[str | list[str]]]
"""By task type, in the order of their numbers. An example is one text, or the turns of a chat."""

_FILE = TypeAdapter(dict[str, str | list[str]])
_KEY = re.compile(r"(?:(react|act)_)?(.+?)(?:_(\d{1,6}))?")


def read_examples(file: Path, type_names: Mapping[str, str]) -> Examples:
    """`type_names` are the world's. Without any, a key is taken as the type itself."""
    try:
        written = _FILE.validate_json(read_text(file, "file of examples", MAX_TEMPLATE_BYTES))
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
        if type_names and name not in type_names:
            known = ", ".join(dict.fromkeys(type_names.values()))
            raise InputError(f"{file}: {key!r:.80} names no task type.{did_you_mean(name, type_names)} Known: {known}.")
        if not written[key] or (isinstance(written[key], list) and len(written[key]) % 2):
            raise InputError(f"{file}: {key!r:.80} should be a text, or turns in pairs of a user's and an assistant's.")
        examples.setdefault(type_names.get(name, name), []).append(written[key])
    if not examples:
        raise InputError(f"{file} holds no example. Add some, or leave out --examples.")
    return examples


def example_values(examples: Examples, task_type: str | None) -> dict[str, list[str]]:
    """The two template variables."""
    own = examples.get((task_type or "").lower(), [])
    return {
        "examples": [example for example in own if isinstance(example, str)],
        "example_turns": next((example for example in own if isinstance(example, list)), []),
    }
