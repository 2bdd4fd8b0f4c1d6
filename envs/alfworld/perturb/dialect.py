"""The words in which one game is shown: other names, other verbs and another sentence for its goal."""

import re
import tomllib
from collections.abc import Mapping, Sequence
from functools import cache, lru_cache
from pathlib import Path
from typing import Any, NamedTuple

from .chance import Chance

_FOR_EVALUATION = 2
_THING = r"([a-z]+ \d+|OBJ(?:ECT)?|RECEP(?:TACLE)?|PLACE|THING|ITEM|TARGET|[XY]\b|[({<]\w+[)}>])"
"""A name, or what stands for one in a description of the commands."""
NUMBERED = re.compile(r"\b([a-z]+) (\d+)\b")
_STATES = "hot|cool|clean|spotless|steaming|frosty|cleansed|heated|cold"
_LEADS = f"[Aa]n?|[Tt]he|some|two|[io]n|at|of|first|second|another|{_STATES}"
_IN_PROSE = re.compile(rf"\b[a-z]+(?= \d)|\b((?:(?:{_LEADS}) )+)([a-z]+)")
"""Only so is a word taken for a thing, since `watch` and `safe` are also something else."""


@cache
def word_lists() -> dict[str, Any]:
    lists = tomllib.loads(Path(__file__).with_name("words.toml").read_text(encoding="utf-8"))
    return lists | {"names": {kind: words.split() for kind, words in lists["names"].items()}}


def renamed(text: str, names: Mapping[str, str]) -> str:
    """The numbers stay."""

    def other(found: re.Match[str]) -> str:
        lead, word = found[1] or "", found[2] or found[0]
        return lead + (names.get(word) or (names[word[:-1]] + "s" if word[-1] == "s" and word[:-1] in names else word))

    return _IN_PROSE.sub(other, text) if names else text


@cache
def _pattern(forms: tuple[str, ...]) -> re.Pattern[str]:
    return re.compile(r"\b(?:" + "|".join(form.replace("{}", _THING) for form in forms) + ")")


def respelt(text: str, forms: Mapping[str, str]) -> str:
    """Each command of one of these forms in the form that it maps to."""

    def other(found: re.Match[str]) -> str:
        things, form = [thing for thing in found.groups() if thing], found[0]
        for thing in things:
            form = form.replace(thing, "{}", 1)
        return forms[form].format(*things)

    return _pattern(tuple(forms)).sub(other, text) if forms else text


class Dialect(NamedTuple):
    """Text that is in it already passes through `prose` unchanged."""

    names: Mapping[str, str]
    offsets: Mapping[str, int]
    """Added to the numbers of each kind."""
    verbs: Mapping[str, str]

    def prose(self, text: str) -> str:
        return respelt(renamed(text, self.names), self.verbs)

    def of_game(self, text: str) -> str:
        return respelt(NUMBERED.sub(self._name, text) if self.names else text, self.verbs)

    def _name(self, found: re.Match[str]) -> str:
        kind = found[1]
        return f"{self.names.get(kind, kind)} {int(found[2]) + self.offsets.get(kind, 1)}"

    @property
    def commands(self) -> str:
        """Their forms, if those are new."""
        forms = dict.fromkeys(self.verbs.values())
        return ", ".join(form.format("X", "Y") for form in forms)


def share_of(words: Sequence[str], training: bool) -> Sequence[str]:
    return words[_FOR_EVALUATION:] if training else words[:_FOR_EVALUATION]


@lru_cache(maxsize=1024)
def dialect_of(seed: str, training: bool, new_names: bool, new_verbs: bool) -> Dialect:
    def drawn(part: str) -> dict[str, str]:
        chance = Chance(f"{part}/{seed}")
        return {old: chance.one_of(share_of(words, training)) for old, words in word_lists()[part].items()}

    names, verbs, chance = drawn("names") if new_names else {}, drawn("verbs") if new_verbs else {}, Chance(seed)
    if verbs:
        verbs["put {} in/on {}"] = verbs["move {} to {}"]
    return Dialect(names, {kind: chance.one_of(range(1, 10)) for kind in names}, verbs)
