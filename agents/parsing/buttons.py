"""Reading Doom's button combinations."""

import re
from collections.abc import Sequence

from ...envs.doom.actions import BUTTONS, NOOP, combine, read_label
from .prose import named_actions
from .wording import WRAPPING, split_remark

_NAMES = "|".join(name.replace("_", r"(?:\\?_|[ -])?") for name in (*BUTTONS, NOOP.replace("OO", "O_O")))
_JOINER = re.compile(r"[\s*_`'\"]*+(?:[+&,]|,? ?(?:and|while|with|plus))?[\s*_`'\"]*+", re.IGNORECASE)
_SEPARATOR = re.compile(r", and |[+&,]| and ", re.IGNORECASE)
_PLUS_BEFORE = re.compile(r"\w[\s*`'\"]*\+[\s*`'\"]*$")
_PLUS_AFTER = re.compile(r"[\s*`'\"]*\+")
_LIST_NUMBER = re.compile(rf"\A\d{{1,2}}[.):]? [ (*`-]{{0,4}}(?={_NAMES})", re.IGNORECASE)
_PURPOSE = re.compile(r" (?:to|so|as|in order) ")

# "attack" and "move forward" are also everyday words. But for `_AS_A_NOUN`, these match the text before them.
_OTHERS = r"they|he|she|enem(?:y|ies)|(?:demon|monster|soldier|guard|zombie|imp|opponent|creature|foe)s?|\w{0,9}m[ae]n"
_SOMEONE_ELSE_WILL = re.compile(
    rf"\b(?:{_OTHERS})(?: (?:on|in|at|to) (?:the|my|your) \w{{1,12}})?"
    r"(?: (?:ahead|that|who|which|is|are|seems?|appears?|\w{1,12}ly)){0,3}"
    r" (?:will|may|might|can|could|would|(?:ready|about|poised|likely|\w{1,12}ing) to) $",
    re.IGNORECASE,
)
_NOT_A_CHOICE = re.compile(r"\b(?:last|previous|incoming|their|his|enemy's|under) [*`'\"]*$", re.IGNORECASE)
_AS_A_NOUN = re.compile(
    r"attack (?:incoming|detected|from|(?!the|it|him|now)\w{1,12} (?:is|are|was|were))\b", re.IGNORECASE
)
_DESCRIBES = re.compile(
    rf"\b(?:(?:{_OTHERS})(?:'s| that| who| which| \w{{1,12}}ly)?|where (?:you|we)"
    r"|(?:an?|the|this|that|their|its|his|her|any|another|under|from|of|by|dodges?|evades?)"
    r"(?: (?!(?:to|is|so|and|then|now|i|we|you|should|must|will|means)\b)[\w'-]{1,20}){0,2}) $",
    re.IGNORECASE,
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


class Buttons:
    pattern = re.compile(rf"(?<![a-z0-9])(?<![a-z]_)(?:{_NAMES})(?!_?[a-z0-9])", re.IGNORECASE)

    def whole(self, text: str) -> str | None:
        bare = text.lstrip(WRAPPING.replace(".", "")).rstrip(WRAPPING)
        return read_label(bare) or combine(part.strip(WRAPPING) for part in _SEPARATOR.split(bare))

    def marked(self, content: str) -> str | None:
        if label := self.whole(content):
            return label
        for between in (r"[,\s'\"]+", r"[\r\n]+"):
            if label := read_label(re.sub(between, "+", content.strip(WRAPPING))):
                return label
        # In "2. TURN_LEFT" the number is a place in some list, and not an id.
        answer = _LIST_NUMBER.sub("", content.strip())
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
            if _SOMEONE_ELSE_WILL.search(before) or _NOT_A_CHOICE.search(before):
                continue
            if everyday and _DESCRIBES.search(before):
                continue
            # In "JUMP + ATTACK" one part is no button, and ATTACK alone would be a guess.
            partial = _PLUS_BEFORE.search(before) or _PLUS_AFTER.match(sentence, group[-1].end())
            doubtful = partial or (
                everyday and (_AS_A_NOUN.match(sentence, group[0].start()) or not _DECIDES.search(before))
            )
            actions.add(None if doubtful else combine(mention[0] for mention in group))
        return actions
