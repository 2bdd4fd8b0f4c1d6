"""Reading Doom's button combinations."""

import re

from ...envs.doom.actions import BUTTONS, NOOP, combine, read_label
from .prose import WRAPPING, named_actions

_NAMES = "|".join(name.replace("_", r"(?:\\?_|[ -])?") for name in (*BUTTONS, NOOP.replace("OO", "O_O")))
_JOINER = re.compile(r"[\s*_`'\"]*+(?:[+&,]|,? ?(?:and|while|with|plus))?[\s*_`'\"]*+", re.IGNORECASE)
_PLUS_BEFORE = re.compile(r"\w[\s*`'\"]*\+[\s*`'\"]*$")
_PLUS_AFTER = re.compile(r"[\s*`'\"]*\+")
_NOT_THE_PLAYERS = re.compile(
    r"\b(?:an|their|its|under|from|(?:they|enem(?:y|ies))(?: (?:will|may|might|can|could))?) $", re.IGNORECASE
)


class Buttons:
    pattern = re.compile(rf"(?<![a-z0-9])(?<![a-z]_)(?:{_NAMES})(?!_?[a-z0-9])", re.IGNORECASE)

    def actions(self, sentence: str, mentions: list[re.Match[str]]) -> set[str | None]:
        groups: list[list[re.Match[str]]] = []
        for mention in mentions:
            if mention[0].islower() and _NOT_THE_PLAYERS.search(_before(sentence, mention)):
                continue
            if groups and _JOINER.fullmatch(sentence, groups[-1][-1].end(), mention.start()):
                groups[-1].append(mention)
            else:
                groups.append([mention])
        return {self._combination(sentence, group) for group in groups}

    def marked(self, content: str) -> str | None:
        if label := self.whole(content) or read_label(re.sub(r"[,\s'\"]+", "+", content.strip(WRAPPING))):
            return label
        named = named_actions(content, self)
        return next(iter(named[0])) if named and len(named[0]) == 1 else None

    def whole(self, answer: str) -> str | None:
        return read_label(answer.lstrip(WRAPPING.replace(".", "")).rstrip(WRAPPING))

    def _combination(self, sentence: str, group: list[re.Match[str]]) -> str | None:
        # In "JUMP + ATTACK" one part is no button, and ATTACK alone would be a guess.
        if _PLUS_BEFORE.search(_before(sentence, group[0])) or _PLUS_AFTER.match(sentence, group[-1].end()):
            return None
        return combine(mention[0] for mention in group)


def _before(sentence: str, mention: re.Match[str]) -> str:
    return sentence[max(0, mention.start() - 20) : mention.start()]
