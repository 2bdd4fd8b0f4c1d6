"""Reading text commands."""

import re
from collections.abc import Sequence
from functools import cached_property

from .wording import WRAPPING, normalise, split_remark

_NO_OBJECT = ("look", "inventory", "help")
_ONE_OBJECT = ("go to", "open", "close", "examine", "use")
_TWO_OBJECTS = {"take": "from", "put": "in/on", "move": "to"} | dict.fromkeys(
    ("heat", "cool", "clean", "slice"), "with"
)
_THING = r"[a-z]{1,30} \d{1,4}"
_IN_OR_ON = r"(?:[io]n(?:to)?(?: ?\\?/ ?| or ))?(?:inside|[io]n(?:to)?)"
# A well-formed command counts as a mention even when it is not admissible. Otherwise an earlier one would be played.
_WELL_FORMED = re.compile(
    rf"(?:{'|'.join(_TWO_OBJECTS)}) {_THING} (?:from|to|with|{_IN_OR_ON}) {_THING}"
    rf"|(?:{'|'.join(_ONE_OBJECT)}) {_THING}",
    re.IGNORECASE,
)
_COMMAND = rf"(?:{_WELL_FORMED.pattern}|{'|'.join(_NO_OBJECT)})\b"
# After a whole command, a purpose or a sign starts a remark, unless more of a command or a second thought follows.
_GOES_ON = rf"(?:or|and|then|but|no|not|wait|actually|at|with|from|[io]n|\w+ not|\w+n't)\b|\d|{_THING}|{_COMMAND}"
_WITH_REMARK = re.compile(
    rf"({_COMMAND})[*`'\"]*+(?:,? (?:to|so|as|(?<=\d )for|in order) (?!{_THING}|the )| observation:| ?\(\d"
    rf"|(?:(?<=[*`'\"]) | ?[^\w\s?/&+'-]++ ?+)(?![*`'\"]*+(?:{_GOES_ON})))",
    re.IGNORECASE,
)
_PLACING = re.compile(rf"put (.{{1,80}}?) {_IN_OR_ON} (.{{1,80}})|move (.{{1,80}}) to (.{{1,80}})")
_BULLET = re.compile(r"\A(?:[-\u2022]|\d{1,2}[.)]) (?=[*`'\"]*[a-zA-Z])")
_QUOTES = tuple("'\"`*\u2018\u201c")


def _key(command: str) -> str:
    """Commands with one key are the same command: letter case, spacing and `put` for `move` make no difference."""
    plain = " ".join(normalise(command).strip(WRAPPING).lower().split())
    placing = _PLACING.fullmatch(plain)
    return "move {} to {}".format(*filter(None, placing.groups())) if placing else plain


class Commands:
    def __init__(self, admissible: Sequence[str]) -> None:
        self._commands = admissible

    # Most replies mark an admissible command to the letter, and then need neither this nor the pattern.
    @cached_property
    def _admissible(self) -> dict[str, str]:
        return {key: command for command in self._commands if (key := _key(command))}

    def whole(self, text: str) -> str | None:
        if text in self._commands:
            return text
        bare = text.strip(WRAPPING)
        if bare in self._commands:
            return bare
        return self._admissible.get(_key(bare)) or (bare if _WELL_FORMED.fullmatch(bare) else None)

    def marked(self, content: str) -> str | None:
        """A command that is not admissible is the model's answer all the same."""
        if content in self._commands:
            return content
        line = _BULLET.sub("", content.lstrip(WRAPPING).partition("\n")[0])
        if command := self.whole(line):
            return command
        words = split_remark(line)[0].strip(WRAPPING)
        if explained := _WITH_REMARK.match(words):
            words = explained[1]
        return self.whole(words) or words or None

    def called(self, name: str, arguments: Sequence[str]) -> str | None:
        """As in open("drawer 2"), take("pen 1", "desk 1") or step("look")."""
        verb = re.sub(r"\Ago[ _]?to\Z", "go to", name.lower()).replace("_", " ")
        if begun := re.fullmatch(rf"({'|'.join(_TWO_OBJECTS)}) ({_THING})", verb):
            verb, arguments = begun[1], (begun[2], *arguments)
        joiner = f" {_TWO_OBJECTS[verb]} " if verb in _TWO_OBJECTS else " "
        together = f"{verb} {joiner.join(arguments)}"
        if command := self.whole(together):
            return command
        if verb in (*_ONE_OBJECT, *_TWO_OBJECTS) and not _WELL_FORMED.match(arguments[0]):
            return together
        return self.whole(name) or self.marked(together if re.fullmatch(_THING, arguments[0]) else " ".join(arguments))

    @property
    def pattern(self) -> re.Pattern[str]:
        odd = [normalise(command) for command in self._commands if not _WELL_FORMED.fullmatch(command)]
        spellings = "|".join([_WELL_FORMED.pattern, *map(re.escape, sorted(odd, key=len, reverse=True))])
        return re.compile(rf"(?<![a-z0-9])(?:{spellings})(?![a-z0-9])", re.IGNORECASE)

    def actions(self, sentence: str, mentions: list[re.Match[str]]) -> set[str | None]:
        # "look" and "inventory" are also everyday words, so they count only in quotes or on their own.
        alone = {item.strip(WRAPPING) for item in sentence.split(" | ")}
        return {
            self._admissible.get(_key(mention[0]), mention[0])
            for mention in mentions
            if " " in mention[0] or mention[0] in alone or sentence.endswith(_QUOTES, 0, mention.start())
        }
