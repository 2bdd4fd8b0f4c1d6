"""Putting a template's text and examples into the words of one episode. What the model itself wrote stays."""

import re
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from typing import Any

from .conversation import Round

Reword = Callable[[str], str]

_SHIELD = "\ue001"
"""It stands for a space, without which no word is taken for a thing or a command."""
_OF_THE_MODEL = ("reflections", "lost_trial")


def _shielded(value: Any, reword: Reword) -> Any:
    if isinstance(value, str):
        return value if reword(value) == value else re.sub(r"(?<=\S) (?=\S)", _SHIELD, value)
    if isinstance(value, Mapping):
        return {name: _shielded(each, reword) for name, each in value.items()}
    return [_shielded(each, reword) for each in value] if isinstance(value, list | tuple) else value


def shielded_rounds(history: Sequence[Round], reword: Reword) -> list[Round]:
    return [
        replace(past, action=_shielded(past.action, reword), reply=_shielded(past.reply, reword)) for past in history
    ]


def shielded_values(of_agent: Mapping[str, Any], reword: Reword) -> dict[str, Any]:
    return {name: _shielded(value, reword) if name in _OF_THE_MODEL else value for name, value in of_agent.items()}


def reworded(rendered: str, reword: Reword) -> str:
    return reword(rendered).replace(_SHIELD, " ")
