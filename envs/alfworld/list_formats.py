"""The forms in which a list of games is saved: lines, JSON, JSON Lines, or a table with a header."""

import csv
import json
import re
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

from ..errors import InputError
from ..user_files import read_text

Entry = tuple[str, str]
"""A place in the file, and the path or id that stands there."""

_KEYS = ("gamefile", "gamepath", "game", "taskid", "task", "path", "file", "id")
"""The keys and columns that can name a game, best first, in lower case with their words run together."""
_DELIMITERS = ",;\t"
_GAME_LIKE = re.compile(r"trial_|\.tw-pddl", re.IGNORECASE)
_COMMENT = re.compile(r"#(?!N/A\b|(REF|VALUE|NUM|NULL|DIV/0)!|NAME\?)")
"""A spreadsheet's errors, such as `#N/A`, also start with `#`, and are no comments."""
_JSON_START = re.compile(r"""\{|\[\s*($|["'{\[\]])""")


class _Pairs(list[tuple[str, Any]]):
    """A JSON object or a row. A `dict` would drop one of two equal keys unseen."""


def read_entries(file: Path) -> Iterator[Entry]:
    """In the file's order. Raises `InputError` if there is none."""
    lines = ["" if line.lstrip().startswith("# ") else line for line in read_text(file, "game list").split("\n")]
    found = False
    try:
        for where, written in _entries(lines, file):
            entry = re.sub(r"\\+", "/", written.strip().strip("\"'").strip())
            if not entry or "\0" in entry:
                raise InputError(f"{where} names no game. Fill it in or remove it.")
            found = True
            yield where, entry
    except RecursionError:
        raise InputError(f"The game list {file} is nested too deeply. Give it one entry a line.") from None
    if not found:
        raise InputError(f"The game list {file} is empty. Give it one entry a line.")


def _entries(lines: list[str], file: Path) -> Iterator[Entry]:
    stripped = enumerate((line.strip().strip(_DELIMITERS).strip() for line in lines), start=1)
    filled = [(number, line) for number, line in stripped if line and not _COMMENT.match(line)]
    if filled and _JSON_START.match(filled[0][1]):
        if not _is_json(filled[0][1]):
            yield from _in_json(_parsed("\n".join(lines), file, 1), f"{file}, ", "")
            return
    elif header := _find_header(lines):
        yield from _in_table(lines, *header, file)
        return
    for number, line in filled:
        if _JSON_START.match(line):
            yield from _in_json(_parsed(line, file, number), f"{file}, line {number}, ", "")
        else:
            yield f"{file}, line {number}", line


def _is_json(line: str) -> bool:
    try:
        json.loads(line, parse_int=float)
    except ValueError:
        return False
    return True


def _parsed(text: str, file: Path, first_line: int) -> Any:
    try:
        return json.loads(text, object_pairs_hook=_Pairs, parse_int=float)
    except json.JSONDecodeError as error:
        raise InputError(
            f"{file}, line {first_line + error.lineno - 1} is not valid JSON ({error.msg}). "
            'A game in JSON looks like "PATH" or {"game_file": "PATH"}.'
        ) from None


def _in_json(value: Any, file: str, place: str) -> Iterator[Entry]:
    """An array holds games. An object is one, or groups them under any names, as AgentBench does by task type."""
    where = f"{file}at {place:.80}" if place else file.removesuffix(", ")
    if isinstance(value, str):
        yield where, value
    elif isinstance(value, _Pairs):
        texts = _Pairs(pair for pair in value if isinstance(pair[1], str))
        named = _named_game(texts, where)
        groups = [(key, item) for key, item in value if isinstance(item, list) and _GAME_LIKE.search(repr(item))]
        if named is not None and (not groups or _GAME_LIKE.search(named)):
            yield where, named
            return
        parts = [(key, item) for key, item in value if isinstance(item, list) or _GAME_LIKE.search(str(item))]
        if not parts:
            raise InputError(f'{where}: an object should look like {{"game_file": "PATH"}}, or hold lists of games.')
        for key, item in parts:
            yield from _in_json(item, file, f"{place}[{key!r}]")
    elif isinstance(value, list):
        for index, item in enumerate(value):
            yield from _in_json(item, file, f"{place}[{index}]")
    else:
        raise InputError(f"{where}: a game should be a path or an id in quotes. Games have no numbers here.")


def _key(name: str) -> str:
    return re.sub(r"""[\s_"'-]""", "", name.lower())


def _named_game(record: _Pairs, where: str) -> str | None:
    keys = [_key(name) for name, _ in record]
    key = next((key for key in _KEYS if key in keys), None)
    if key is None:
        return None
    values = {text.strip() for other, (_, text) in zip(keys, record, strict=True) if other == key}
    if len(values) > 1:
        raise InputError(f"{where} names two games under {record[keys.index(key)][0]!r:.60}. Keep one.")
    (value,) = values
    # AgentGym splits an id into the task's folder and the trial's.
    if key == "taskid" and "tasktype" in keys and value and not re.search(r"[\\/]", value):
        return f"{record[keys.index('tasktype')][1].strip()}/{value}"
    return value


def _find_header(lines: Sequence[str]) -> tuple[int, str] | None:
    """Its index and delimiter. Titles may stand above it, but no game."""
    for index, line in enumerate(lines[:50]):
        if _GAME_LIKE.search(line):
            break
        for delimiter in _DELIMITERS:
            cells = line.split(delimiter)
            comment = line.lstrip().startswith("#") and cells[0].strip() != "#"
            whole = not any(other in line for other in _DELIMITERS)
            if not comment and (len(cells) > 1 or whole) and any(_key(cell) in _KEYS for cell in cells):
                return index, delimiter
    return None


def _in_table(lines: list[str], first: int, delimiter: str, file: Path) -> Iterator[Entry]:
    rows = csv.reader(
        (f"{line.rstrip(' ')}\n" for line in lines[first:]), delimiter=delimiter, strict=True, skipinitialspace=True
    )
    try:
        header = next(rows)
        for row in rows:
            where, text = f"{file}, line {first + rows.line_num}", "".join(row).strip()
            if not text or row == header:
                continue
            if _COMMENT.match(row[0]):
                if _GAME_LIKE.search(row[0]) or not any(row[1:]):
                    continue
                if header[0].strip() != "#":
                    raise InputError(f"{where} may be a comment or a game. Remove the row, or its first #.")
            if _GAME_LIKE.search("".join(row[len(header) :])):
                raise InputError(f"{where} has more cells than the header. Give each game a row of its own.")
            yield where, _named_game(_Pairs(zip(header, row, strict=False)), where) or ""
    except csv.Error as error:
        raise InputError(
            f"{file}, line {first + rows.line_num} is not valid CSV ({error}). Check its quotes."
        ) from None
