"""Actions that are combinations of buttons."""

import itertools
import math
import re
from collections.abc import Iterable, Mapping, Sequence
from functools import cached_property

from .phrases import WRAPPING, split_remark
from .prose import named_actions
from .space import ActionSpace, Reader

_MOST_LABELS = 4096
_JOINER = re.compile(r"[\s*_`'\"]*+(?:[+&,]|,? ?(?:and|while|with|plus))?[\s*_`'\"]*+", re.IGNORECASE)
_SEPARATOR = re.compile(r", and |[+&,]| and ", re.IGNORECASE)
_PLUS_BEFORE = re.compile(r"\w[\s*`'\"]*\+[\s*`'\"]*$")
_PLUS_AFTER = re.compile(r"[\s*`'\"]*\+")
_PURPOSE = re.compile(r" (?:to|so|as|in order) ")

# A name such as "move forward" is also everyday words. But for `_AFTER_A_NOUN`, these match the text before it.
_OTHERS = r"they|he|she|enem(?:y|ies)|(?:opponent|creature|foe)s?|\w{0,9}m[ae]n"
_WILL = (
    r"(?: (?:on|in|at|to) (?:the|my|your) \w{1,12})?"
    r"(?: (?:ahead|that|who|which|is|are|seems?|appears?|\w{1,12}ly)){0,3}"
    r" (?:will|may|might|can|could|would|(?:ready|about|poised|likely|\w{1,12}ing) to) $"
)
_NOT_A_CHOICE = re.compile(r"\b(?:last|previous|incoming|their|his|enemy's|under) [*`'\"]*$", re.IGNORECASE)
_AFTER_A_NOUN = re.compile(
    r" (?:incoming|detected|from|(?!the|it|him|now)\w{1,12} (?:is|are|was|were))\b", re.IGNORECASE
)
_DESCRIBES = (
    r"where (?:you|we)|(?:an?|the|this|that|their|its|his|her|any|another|under|from|of|by|dodges?|evades?)"
    r"(?: (?!(?:to|is|so|and|then|now|i|we|you|should|must|will|means)\b)[\w'-]{1,20}){0,2}"
)
_LEADS_UP = (
    r"will|would|shall|should|must|can|could|might|may|need|needs|want|have|am|are|is|be|going|to|not|now|just|first"
    r"|then|also|still|instead|better|rather|try|do|think|choose|pick|select|press|use|decided?|continue|keep|\w{1,12}ly"
)
_DECIDES = re.compile(
    r"(?:^|[^\w\s]|\b(?:i|we|you|let me|let us|player|agent|so|then|but|or|thus|therefore|best|time|is to|be to"
    r"|(?:action|move|choice|answer|option)(?= (?:is|would|will|should))|recommend|suggest|go with"
    r"|(?:i|we)\b(?:(?! (?:see|that|who) )[^,;])* and)(?:['\u2019]\w{1,2})?|\blet['\u2019]s)"
    rf"(?: ?\b(?:{_LEADS_UP}))*+ *$",
    re.IGNORECASE,
)
_REACH = 60


def _letters(name: str) -> str:
    return re.sub(r"[\s_\\-]", "", name).upper()


def _spellings(name: str) -> str:
    if len(name) == 1:  # The button A is neither the article nor the first word of "A wall is ahead."
        return rf"(?-i:(?:(?<=\w )|(?!. [a-z])){re.escape(name.upper())})"
    words = ["NO", "OP"] if name.upper() == "NOOP" else re.split(r"[ _-]", name)
    return r"(?:\\?_|[ -])?".join(words)


class Buttons(ActionSpace):
    """Every combination of some buttons, as in `Buttons(("LEFT", "RIGHT"), "JUMP")`.

    Each argument is a button, or opposites of which at most one is pressed. A label joins the pressed ones with " + ".
    Ids count up with the last argument fastest: NOOP, JUMP, LEFT, LEFT + JUMP, and so on.

    Args:
        noop: The label for pressing nothing, or `None` if that is no action.
        aliases: Other names that are read as a button or as `noop`, such as `{"HOP": "JUMP"}`.
        others: Nouns for who else acts in the game, so that "the ghost will jump" is not read as a choice.
    """

    def __init__(
        self,
        *buttons: str | Sequence[str],
        noop: str | None = "NOOP",
        aliases: Mapping[str, str] | None = None,
        others: Sequence[str] = (),
    ) -> None:
        groups = [(group,) if isinstance(group, str) else tuple(group) for group in buttons]
        names = tuple(itertools.chain(*groups))
        self.noop = noop
        own, aliases = (*names, *filter(None, [noop])), aliases or {}
        self._names = (*own, *aliases)
        self._meanings = {_letters(name): aliases.get(name, name) for name in self._names}
        self._others = "|".join([_OTHERS, *(f"{re.escape(noun)}s?" for noun in others)])
        if not names or not all(re.fullmatch(r"[^\W_]+(?:[ _-][^\W_]+)*", name) for name in self._names):
            raise ValueError("Buttons needs names of letters and digits, such as MOVE_LEFT")
        if len(self._meanings) < len(self._names):
            raise ValueError("Buttons needs names that differ in more than their letter case and spacing")
        if unknown := set(aliases.values()).difference(own):
            raise ValueError(f"An alias stands for {min(unknown)}, which is not one of the buttons")
        if math.prod(len(group) + 1 for group in groups) > _MOST_LABELS:
            raise ValueError(f"Buttons allows {_MOST_LABELS} combinations. Put opposites together in tuples")
        pressed = (tuple(filter(None, each)) for each in itertools.product(*(("", *group) for group in groups)))
        combinations = [each or (noop or "",) for each in pressed if each or noop]
        self.labels = tuple(map(" + ".join, combinations))
        self._by_buttons = dict(zip(map(frozenset, combinations), self.labels, strict=True))
        self._by_id = {str(index): label for index, label in enumerate(self.labels)}
        joined = "any of {} joined with +, without opposites" if len(groups) > 1 else "one of {}"
        self.description = (f"{noop}, or " if noop else "") + joined.format(", ".join(names))

    def label(self, name: str) -> str | None:
        """The label for buttons joined by `+` in any letter case, spacing and order, or for an id."""
        return self._combined(name.split("+")) or self._by_id.get(name.strip())

    def reader(self, admissible: Sequence[str]) -> Reader:
        return self._reader

    def _combined(self, names: Iterable[str]) -> str | None:
        return self._by_buttons.get(frozenset(self._meanings.get(_letters(name), "") for name in names))

    @cached_property
    def _reader(self) -> Reader:
        return _ButtonReader(self)


class _ButtonReader:
    def __init__(self, space: Buttons) -> None:
        self._space = space
        names = "|".join(map(_spellings, sorted(space._names, key=len, reverse=True)))
        others = f"(?:{space._others})"
        self.pattern = re.compile(rf"(?<![a-z0-9])(?<![a-z]_)(?:{names})(?!_?[a-z0-9])", re.IGNORECASE)
        self._list_number = re.compile(rf"\A\d{{1,2}}[.):]? [ (*`-]{{0,4}}(?={names})", re.IGNORECASE)
        self._someone_else_will = re.compile(rf"\b{others}{_WILL}", re.IGNORECASE)
        self._describes = re.compile(
            rf"\b(?:{others}(?:'s| that| who| which| \w{{1,12}}ly)?|{_DESCRIBES}) $", re.IGNORECASE
        )

    def whole(self, text: str) -> str | None:
        bare = text.lstrip(WRAPPING.replace(".", "")).rstrip(WRAPPING)
        return self._space.label(bare) or self._space._combined(part.strip(WRAPPING) for part in _SEPARATOR.split(bare))

    def marked(self, content: str) -> str | None:
        if label := self.whole(content):
            return label
        for between in (r"[,\s'\"]+", r"[\r\n]+"):
            if label := self._space.label(re.sub(between, "+", content.strip(WRAPPING))):
                return label
        # In "2. TURN_LEFT" the number is a place in some list, and not an id.
        answer = self._list_number.sub("", content.strip())
        words, remark = split_remark(answer.partition("\n")[0])
        if not self.whole(remark) and (label := self.whole(_PURPOSE.split(words, 1)[0])):
            return label
        named = named_actions(answer, self)
        return next(iter(named[0])) if named and len(named[0]) == 1 else None

    def called(self, name: str, arguments: Sequence[str]) -> str | None:
        """As in turn("left"), attack("enemy") or press("ATTACK")."""
        return self.whole(" ".join((name, *arguments))) or self.whole(name) or self.marked("\n".join(arguments))

    def actions(self, sentence: str, mentions: list[re.Match[str]]) -> set[str | None]:
        groups: list[list[re.Match[str]]] = []
        for mention in mentions:
            if groups and _JOINER.fullmatch(sentence, groups[-1][-1].end(), mention.start()):
                groups[-1].append(mention)
            else:
                groups.append([mention])
        actions: set[str | None] = set()
        for group in groups:
            before = sentence[max(0, group[0].start() - _REACH) : group[0].start()]
            everyday = not group[0][0].isupper() and "_" not in group[0][0]
            if self._someone_else_will.search(before) or _NOT_A_CHOICE.search(before):
                continue
            if everyday and self._describes.search(before):
                continue
            # In "JUMP + ATTACK" one part is no button, and ATTACK alone would be a guess.
            partial = _PLUS_BEFORE.search(before) or _PLUS_AFTER.match(sentence, group[-1].end())
            doubtful = partial or (everyday and (self._as_a_noun(group[0]) or not _DECIDES.search(before)))
            actions.add(None if doubtful else self._space._combined(mention[0] for mention in group))
        return actions

    def _as_a_noun(self, mention: re.Match[str]) -> bool:
        """As in "attack incoming". Only a button of one word can be one."""
        button = self._space._meanings.get(_letters(mention[0]), "")
        return (
            button.isalpha() and button != self._space.noop and bool(_AFTER_A_NOUN.match(mention.string, mention.end()))
        )
