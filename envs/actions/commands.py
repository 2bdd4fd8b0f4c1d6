"""Actions that are lines of text."""

import re
from collections.abc import Iterable, Sequence
from functools import cached_property

from .phrases import WRAPPING, normalise, split_remark
from .space import ActionSpace, Reader

_BULLET = re.compile(r"\A(?:[-\u2022]|\d{1,2}[.)]) (?=[*`'\"]*[a-zA-Z])")
_QUOTES = tuple("'\"`*\u2018\u201c")
_FORM = re.compile(r"([^{}]+?)(?: (\{\})(?: ([^{}]+) \{\})?)?")


def _any_of(words: Iterable[str]) -> str:
    return f"(?:{'|'.join(map(re.escape, words)) or '(?!)'})"


class Commands(ActionSpace):
    """Any line of text, as in `Commands("look", "open {}", "take {} from {}")`.

    The admissible commands are read with no forms given. A command of one of the forms is also read where it is not
    admissible, and from a tool call such as take("key", "box").

    Args:
        thing: A regular expression for what stands in place of `{}`. By default one word.
    """

    description = "a command as text"

    def __init__(self, *forms: str, thing: str = r"\w{1,30}") -> None:
        self._verbs: dict[str, str | None] = {}
        """Those that take a thing, each with the word before its second thing if it has one."""
        self._alone: list[str] = []
        self._thing = f"(?:{re.compile(thing).pattern})" if forms else "(?!)"
        for form in forms:
            if not (parts := _FORM.fullmatch(form.lower())):
                raise ValueError(f"{form!r} should be like 'look', 'open {{}}' or 'take {{}} from {{}}'")
            if parts[2]:
                self._verbs[parts[1]] = parts[3]
            else:
                self._alone.append(parts[1])

    def label(self, name: str) -> str:
        return name

    def reader(self, admissible: Sequence[str]) -> Reader:
        return _CommandReader(self, admissible)

    def _key(self, command: str) -> str:
        """Commands with one key are the same command: letter case and spacing make no difference."""
        return " ".join(normalise(command).strip(WRAPPING).lower().split())

    @property
    def _joiner(self) -> str:
        """A regular expression for what may stand between two things."""
        return _any_of(filter(None, self._verbs.values()))

    @cached_property
    def _well_formed(self) -> re.Pattern[str]:
        """Such a command is a mention even when it is not admissible. Otherwise an earlier one would be played."""
        one, two = (_any_of(verb for verb, word in self._verbs.items() if bool(word) == has) for has in (False, True))
        return re.compile(rf"{two} {self._thing} {self._joiner} {self._thing}|{one} {self._thing}", re.IGNORECASE)

    @cached_property
    def _with_remark(self) -> re.Pattern[str]:
        """After a whole command, a purpose or a sign starts a remark, unless more of it or a second thought follows."""
        command, thing = rf"(?:{self._well_formed.pattern}|{_any_of(self._alone)})\b", self._thing
        goes_on = rf"(?:or|and|then|but|no|not|wait|actually|at|with|from|[io]n|\w+ not|\w+n't)\b|\d|{thing}|{command}"
        return re.compile(
            rf"({command})[*`'\"]*+(?:,? (?:to|so|as|(?<=\d )for|in order) (?!{thing}|the )| observation:| ?\(\d"
            rf"|(?:(?<=[*`'\"]) | ?[^\w\s?/&+'-]++ ?+)(?![*`'\"]*+(?:{goes_on})))",
            re.IGNORECASE,
        )


class _CommandReader:
    def __init__(self, space: Commands, admissible: Sequence[str]) -> None:
        self._space = space
        self._commands = admissible

    # Most replies mark an admissible command to the letter, and then need neither this nor the pattern.
    @cached_property
    def _admissible(self) -> dict[str, str]:
        return {key: command for command in self._commands if (key := self._space._key(command))}

    def whole(self, text: str) -> str | None:
        if text in self._commands:
            return text
        bare = text.strip(WRAPPING)
        if bare in self._commands:
            return bare
        return self._admissible.get(self._space._key(bare)) or (
            bare if self._space._well_formed.fullmatch(bare) else None
        )

    def marked(self, content: str) -> str | None:
        """A command that is not admissible is the model's answer all the same."""
        if content in self._commands:
            return content
        line = _BULLET.sub("", content.lstrip(WRAPPING).partition("\n")[0])
        if command := self.whole(line):
            return command
        words = split_remark(line)[0].strip(WRAPPING)
        if explained := self._space._with_remark.match(words):
            words = explained[1]
        return self.whole(words) or words or None

    def called(self, name: str, arguments: Sequence[str]) -> str | None:
        """As in open("drawer 2"), take("pen 1", "desk 1") or step("look")."""
        verbs, thing = self._space._verbs, self._space._thing
        verb = name.lower().replace("_", " ")
        verb = next((known for known in verbs if known.replace(" ", "") == verb), verb)
        if begun := re.fullmatch(rf"({_any_of(filter(verbs.get, verbs))}) ({thing})", verb):
            verb, arguments = begun[1], (begun[2], *arguments)
        together = f"{verb} {(f' {verbs[verb]} ' if verbs.get(verb) else ' ').join(arguments)}"
        if command := self.whole(together):
            return command
        if verb in verbs and not self._space._well_formed.match(arguments[0]):
            return together
        given = " ".join(arguments)
        of_a_thing = re.fullmatch(thing, arguments[0]) and not self.whole(given)
        return self.whole(name) or self.marked(together if of_a_thing else given)

    @property
    def pattern(self) -> re.Pattern[str]:
        odd = [normalise(command) for command in self._commands if not self._space._well_formed.fullmatch(command)]
        spellings = "|".join([self._space._well_formed.pattern, *map(re.escape, sorted(odd, key=len, reverse=True))])
        return re.compile(rf"(?<![a-z0-9])(?:{spellings})(?![a-z0-9])", re.IGNORECASE)

    def actions(self, sentence: str, mentions: list[re.Match[str]]) -> set[str | None]:
        # A command of one word is also an everyday word, so it counts only in quotes or on its own.
        alone = {item.strip(WRAPPING) for item in sentence.split(" | ")}
        return {
            self._admissible.get(self._space._key(mention[0]), mention[0])
            for mention in mentions
            if " " in mention[0] or mention[0] in alone or sentence.endswith(_QUOTES, 0, mention.start())
        }
