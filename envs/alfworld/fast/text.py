"""Turning the grammar's texts into sentences.

A text holds plain words, `#symbol#`, `{expression}`, `{expression or #symbol# | condition}`, which is written once
for each match, and the last in `[...]`, which writes the matches as a list.
"""

import re
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import NamedTuple

from .expressions import compile_expression
from .facts import Facts, Relation, Row
from .queries import Query, Scope
from .refusals import MAX_DEPTH, excerpt, malformed, unsupported

LIST_SYMBOLS = _EMPTY, _SEPARATOR, _LAST_SEPARATOR = "list_empty", "list_separator", "list_last_separator"

# TextWorld's parser skips tabs between pieces, and blanks and `//` lines at the start. At a sign that opens no
# piece, such as `;` or `<`, it drops the rest of the text without a word. So does this.
_SKIP = r"(?:^(?://.*\n?|\s+)|\t)*+"
_SYMBOL = rf"\#{_SKIP}(?P<{{}}>[\w()/!<>\-\s,.]++)\#"
_WORDS = r'[^;|"<>\[\]#{}]'
_PIECE = re.compile(
    rf"{_SKIP}(?:(?P<list>\[{_SKIP})?\{{{_SKIP}(?>{_SYMBOL.format('each')}|(?P<expression>[^|\[\]{{}}\n<>]++))"
    rf"(?:\s*+\|\s*+(?P<condition>[^;|{{}}\n\[\]#]++))?+{_SKIP}\}}(?(list){_SKIP}\])"
    rf'|{_SYMBOL.format("symbol")}|"(?P<quoted>{_WORDS}*+)"|(?P<words>{_WORDS}++))',
    re.MULTILINE,
)

Use = tuple[str, Scope]
"""A symbol, and the variables that have values where it occurs."""
Writer = Callable[["Narrator", Row], str]


class Text(NamedTuple):
    write: Writer
    uses: tuple[Use, ...]
    relations: frozenset[Relation]
    """What its own conditions read."""


@dataclass
class Narrator:
    """What a text needs to know of one game."""

    facts: Facts
    names: Mapping[str, str]
    types: Mapping[str, str]
    rules: Mapping[Use, list[tuple[Query | None, Writer]]]
    depth: int = 0

    def expand(self, use: Use, row: Row) -> str:
        if self.depth == MAX_DEPTH:
            raise unsupported(f"grammar rules that are nested more than {MAX_DEPTH} deep, as {excerpt(use[0])} is")
        for query, write in self.rules.get(use, ()):
            self.facts.spend(1)
            if query is None or query.matches(self.facts, self.types, row):
                self.depth += 1
                text = write(self, row)
                self.depth -= 1
                return text
        raise malformed(f"no rule of its grammar applies for {excerpt(use[0])}")


def compile_text(source: str, scope: Scope, query: Callable[[str, Scope], Query]) -> Text:
    writers: list[Writer] = []
    uses: list[Use] = []
    relations: set[Relation] = set()
    at = 0
    while piece := _PIECE.match(source, at):
        at = piece.end()
        each = query(piece["condition"], scope) if piece["condition"] else None
        inner = each.scope if each else scope
        if symbol := piece["symbol"] or piece["each"]:
            uses.append((symbol, inner))
            writer = _expansion(symbol, inner)
        elif piece["expression"]:
            writer = compile_expression(piece["expression"], inner)
        else:
            writer = _words(piece["words"] or piece["quoted"])
        if each:
            relations |= each.relations
            writer = _repeated(writer, each, scope if piece["list"] else None)
            uses += [(symbol, scope) for symbol in LIST_SYMBOLS if piece["list"]]
        writers.append(writer)

    def write(narrator: Narrator, row: Row) -> str:
        text = ""
        for writer in writers:
            part = writer(narrator, row)
            narrator.facts.spend(len(part) + 1)
            text += part
        return text

    return Text(write, tuple(uses), frozenset(relations))


def _words(words: str) -> Writer:
    return lambda narrator, row: words


def _expansion(symbol: str, scope: Scope) -> Writer:
    return lambda narrator, row: narrator.expand((symbol, scope), row)


def _repeated(item: Writer, each: Query, list_scope: Scope | None) -> Writer:
    def write(narrator: Narrator, row: Row) -> str:
        items = []
        for match in each.matches(narrator.facts, narrator.types, row):
            items.append(item(narrator, match))
            narrator.facts.spend(len(items[-1]))
        if list_scope is None or len(items) == 1:
            return "".join(items)
        if not items:
            return narrator.expand((_EMPTY, list_scope), row)
        *first, before_last, last = items
        start = "".join(text + narrator.expand((_SEPARATOR, list_scope), row) for text in first)
        return start + before_last + narrator.expand((_LAST_SEPARATOR, list_scope), row) + last

    return write
