"""Reading text commands."""

import re
from collections.abc import Sequence
from functools import cached_property

from .prose import WRAPPING

_THING = r"[a-z]{1,30} \d{1,4}"
# A well-formed command counts as a mention even when it is not admissible. Otherwise an earlier one would be played.
_WELL_FORMED = (
    rf"(?:take|put|move|heat|cool|clean|slice) {_THING} (?:from|to|in/on|in|on|with) {_THING}"
    rf"|(?:go to|open|close|examine|use) {_THING}"
)
_PLACING = re.compile(r"put (.{1,80}) (?:in/on|in|on) (.{1,80})|move (.{1,80}) to (.{1,80})")
_QUOTES = tuple("'\"`*\u2018\u201c")


def _key(command: str) -> str:
    """Commands with one key are the same command: letter case, spacing and `put` for `move` make no difference."""
    plain = " ".join(command.lower().split())
    placing = _PLACING.fullmatch(plain)
    return "move {} to {}".format(*filter(None, placing.groups())) if placing else plain


class Commands:
    def __init__(self, admissible: Sequence[str]) -> None:
        self._commands = admissible

    # Most replies mark an admissible command to the letter, and then need neither this nor the pattern.
    @cached_property
    def _admissible(self) -> dict[str, str]:
        return {_key(command): command for command in self._commands}

    @property
    def pattern(self) -> re.Pattern[str]:
        odd = [command for command in self._commands if not re.fullmatch(_WELL_FORMED, command)]
        spellings = "|".join([_WELL_FORMED, *map(re.escape, sorted(odd, key=len, reverse=True))])
        return re.compile(rf"(?<![a-z0-9])(?:{spellings})(?![a-z0-9])", re.IGNORECASE)

    def actions(self, sentence: str, mentions: list[re.Match[str]]) -> set[str | None]:
        # "look" and "inventory" are also everyday words, so they count only in quotes or on their own.
        alone = {item.strip(WRAPPING) for item in sentence.split(" | ")}
        return {
            self._admissible.get(_key(mention[0]), mention[0])
            for mention in mentions
            if " " in mention[0] or mention[0] in alone or sentence.endswith(_QUOTES, 0, mention.start())
        }

    def marked(self, content: str) -> str | None:
        command = content.strip(WRAPPING).partition("\n")[0].strip(WRAPPING)
        return command if command in self._commands else self.whole(command) or command or None

    def whole(self, answer: str) -> str | None:
        # In ReAct's style a command follows ">", and whatever comes after it is an imagined later turn.
        prompted = (line for line in answer.splitlines() if line.startswith(">") and ":" not in line)
        return self._admissible.get(_key(next(prompted, answer).strip(WRAPPING)))
