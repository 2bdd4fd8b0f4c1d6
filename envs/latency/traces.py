"""A file of delays, one a line, as a script or a spreadsheet saves it."""

import re
from pathlib import Path

from ..errors import InputError
from ..user_files import read_text
from .modes import MAX_TICS, to_tics

_CELL = re.compile(r"(\d+(?:\.\d*)?(?:e[-+]?\d{1,2})?|\.\d+) ?(ms|s|tics?)?")
_COMMENT = re.compile(r"#(?!n/a$|[a-z/0]+[!?]$)")
"""A spreadsheet's error starts as a comment does."""
_SECONDS = {"ms": 0.001, "milliseconds": 0.001, "s": 1, "sec": 1, "seconds": 1}


def read_trace(file: Path, tics_per_s: float) -> list[int]:
    """In tics, as the numbers are unless they or a heading name another unit."""
    lines = enumerate(read_text(file, "trace").lower().split("\n"), start=1)
    cells = [(number, cell) for number, line in lines if (cell := line.strip(' \t,;"')) and not _COMMENT.match(cell)]
    heading = cells.pop(0)[1] if cells and not re.search(r"\d|[#,;\t]", cells[0][1]) else ""
    usual = next((word for word in re.findall("[a-z]+", heading) if word in _SECONDS), None)
    if not cells:
        raise InputError(f"The trace {file} has no delays. Give it one a line.")
    tics = []
    for number, cell in cells:
        where = f"{file}, line {number}: {cell!r:.40}"
        if not (found := _CELL.fullmatch(cell)):
            raise InputError(
                f"{where} is no delay. Give one column of numbers such as 3 or 85.5ms, with a decimal point."
            )
        value, seconds = float(found[1]), _SECONDS.get(found[2] or usual or "")
        if not (seconds or value.is_integer()):
            raise InputError(f"{where} is no whole number of tics. Write ms or s after each number, or as a heading.")
        tics.append(to_tics(value * seconds, tics_per_s) if seconds else int(value))
        if tics[-1] > MAX_TICS:
            raise InputError(f"{where} is over {MAX_TICS} tics. For milliseconds, give the column the heading ms.")
    return tics
