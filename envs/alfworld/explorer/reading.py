"""The explorer in a game with other words. It knows what each word of the lists means, but not which a game has."""

import re
from dataclasses import replace
from functools import cache, lru_cache

from ...core import Advice, Observation, ScriptedPlayer
from ..perturb.dialect import NUMBERED, renamed, respelt, word_lists
from ..perturb.fresh import SENTENCES
from ..play import TASK_PREFIX


@cache
def _meanings(part: str) -> dict[str, str]:
    return {word: meaning for meaning, words in word_lists()[part].items() for word in words}


def _plain_names(text: str) -> str:
    names = _meanings("names")
    return NUMBERED.sub(lambda found: f"{names.get(found[1], found[1])} {found[2]}", text)


@lru_cache(maxsize=1 << 16)
def _plain_command(command: str) -> str:
    return _plain_names(respelt(command, _meanings("verbs")))


def _plain_goal(sentence: str) -> str:
    for form, task_type in _meanings("goals").items():
        if said := re.fullmatch(form.format(o="(?P<o>[a-z]+)", r="(?P<r>[a-z]+)"), sentence):
            sentence = SENTENCES[task_type][0].format_map(said.groupdict())
    return renamed(sentence, _meanings("names"))


class Reading:
    def __init__(self, player: ScriptedPlayer) -> None:
        self._player = player
        self._heard: dict[str, str] = {}
        """This game's word for each kind, so that its reasons use no other."""
        self._offered: dict[str, str] = {}

    def advise(self, played: str | None, observation: Observation) -> Advice:
        scene, prefix, sentence = (observation.text or "").partition(TASK_PREFIX)
        words = [kind for kind, _ in NUMBERED.findall(scene)] + re.findall(r"[a-z]+", sentence)
        names = _meanings("names")
        self._heard |= {names[word]: word for word in words if word in names}
        played = next((plain for plain, shown in self._offered.items() if shown == (played or "").strip()), None)
        self._offered = offered = {_plain_command(command): command for command in observation.admissible}
        text = _plain_names(scene) + (prefix and f"{prefix} {_plain_goal(sentence.strip())}")
        action, reason = self._player.advise(played, replace(observation, text=text, admissible=tuple(offered)))
        return Advice(action and offered.get(action), renamed(reason, self._heard))
