"""`recent:K`, `similar:K`, `lessons:K` and `rules`."""

import asyncio
import re
import sqlite3
from collections import deque
from collections.abc import Sequence

from ...prompts.messages import Message
from ..model import Model
from .core import Experience, Render, Start

_MOST_WORDS_SOUGHT = 64
_MOST_CHARACTERS = 400
"""Of a lesson or a rule."""
_EPISODES_IN_A_REQUEST = 8
_OPERATION = re.compile(
    r"^\W*(?:\d+[.)]\W*)?(ADD|EDIT|AGREE|REMOVE)\b[ #*]*(\d{1,4})?[ *]*(?::[ *]*(.*))?", re.I | re.M
)


class Recent:
    def __init__(self, count: int, render: Render) -> None:
        self._texts = deque[str](maxlen=count)

    def recall(self, start: Start) -> list[str]:
        return list(self._texts)

    async def learn(self, episodes: Sequence[Experience], model: Model) -> None:
        self._texts.extend(episode.text for episode in episodes)


class Similar:
    """By the BM25 of SQLite's full-text index, over the goals. Of equals, the higher return, and then the later."""

    def __init__(self, count: int, render: Render) -> None:
        self._count, self._render = count, render
        self._index = sqlite3.connect(":memory:")
        self._index.execute("CREATE VIRTUAL TABLE goals USING fts5(goal, tokenize=porter)")
        self._best: list[list[tuple[float, int, str]]] = []
        """For each row of the index, the entries that can still be recalled."""
        self._rows: dict[str, int] = {}
        self._kept = 0

    def recall(self, start: Start) -> list[str]:
        words = list(dict.fromkeys(re.findall(r"\w+", start.goal.lower())))[:_MOST_WORDS_SOUGHT]
        query = "SELECT rowid, rank FROM goals WHERE goals MATCH ? ORDER BY rank, rowid DESC LIMIT ?"
        found = dict(self._index.execute(query, (" OR ".join(f'"{w}"' for w in words) or '""', 8 * self._count)))
        latest = dict.fromkeys(range(len(self._best))[-self._count :], 0.0)  # They fill up where few goals match.
        entries = [(-rank, *entry) for row, rank in (latest | found).items() for entry in self._best[row]]
        return [entry[-1] for entry in sorted(entries, reverse=True)[: self._count]]

    async def learn(self, episodes: Sequence[Experience], model: Model) -> None:
        for episode in episodes:
            self._keep(episode, episode.text)

    def _keep(self, episode: Experience, text: str) -> None:
        if (row := self._rows.setdefault(episode.start.goal, len(self._best))) == len(self._best):
            self._index.execute("INSERT INTO goals(rowid, goal) VALUES (?, ?)", (row, episode.start.goal))
            self._best.append([])
        self._kept += 1
        self._best[row] = sorted([*self._best[row], (episode.return_, self._kept, text)])[-self._count :]


class Lessons(Similar):
    """After ReasoningBank (Ouyang et al., 2025)."""

    async def learn(self, episodes: Sequence[Experience], model: Model) -> None:
        asked = (
            self._render("lesson", episode=each.text, success=each.success, answers=list(each.observations))
            for each in episodes
        )
        lessons = await asyncio.gather(*(model.write([Message("user", (text,))], purpose="lesson") for text in asked))
        for episode, lesson in zip(episodes, lessons, strict=True):
            if lesson:
                self._keep(episode, _short(lesson))


class Rules:
    """With the counts of ExpeL (Zhao et al., 2024). `size` is the most rules that it keeps."""

    def __init__(self, render: Render, size: int = 20) -> None:
        self._render, self._size = render, max(size, 1)
        self._counts: dict[str, int] = {}

    def recall(self, start: Start) -> list[str]:
        return list(self._counts)

    async def learn(self, episodes: Sequence[Experience], model: Model) -> None:
        for first in range(0, len(episodes), _EPISODES_IN_A_REQUEST):
            texts, full = (
                [each.text for each in episodes[first:][:_EPISODES_IN_A_REQUEST]],
                len(self._counts) >= self._size,
            )
            asked = self._render("rules", episodes=texts, rules=list(self._counts), full=full)
            self._revise(await model.write([Message("user", (asked,))], purpose="rules"), full)

    def _revise(self, reply: str, full: bool) -> None:
        listed, changed, added = list(self._counts.items()), set(), {}
        for operation, number, text in _OPERATION.findall(reply):
            operation, place, text = operation.upper(), int(number or 0) - 1, _short(text)
            if operation == "ADD" and text:
                added[text] = 2
            elif operation != "ADD" and place in range(len(listed)) and place not in changed:
                changed.add(place)
                rule, count = listed[place]
                change = (-3 if full else -1) if operation == "REMOVE" else 1
                listed[place] = text if operation == "EDIT" and text else rule, count + change
        kept = {rule: count for rule, count in listed if count > 0}
        kept |= {rule: kept[rule] + 1 if rule in kept else count for rule, count in added.items()}
        self._counts = dict(sorted(kept.items(), key=lambda entry: -entry[1])[: self._size])


def _short(text: str) -> str:
    return " ".join(text.split())[:_MOST_CHARACTERS]
