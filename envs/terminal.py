"""The two consoles, and text that is safe to print on them."""

import io
import re
import sys
from collections.abc import Iterable, Sequence

from pydantic import BaseModel
from rich.console import Console
from rich.text import Text

if isinstance(sys.stdout, io.TextIOWrapper):  # Under a Windows code page it would raise on a character that it lacks.
    sys.stdout.reconfigure(errors="backslashreplace")

stdout = Console(highlight=False)
stderr = Console(stderr=True, highlight=False, soft_wrap=True)


def plain(text: str, style: str = "") -> Text:
    """Text from a model, a server or a user, with no markup and no control codes for the terminal to obey."""
    return Text(re.sub(r"[\x00-\x08\x0b-\x1f\x7f-\x9f]", "\ufffd", text), style)


def say(text: str, style: str = "") -> None:
    """One line, however long, so that it can be copied."""
    stdout.print(plain(text, style), soft_wrap=True)


def complain(text: str, style: str = "") -> None:
    stderr.print(plain(text, style))


def print_data(data: BaseModel | str) -> None:
    """For another program, and so in UTF-8 whatever the terminal takes. A model is written as JSON."""
    sys.stdout.flush()
    sys.stdout.buffer.write((data if isinstance(data, str) else data.model_dump_json(indent=2) + "\n").encode())


def print_section(title: str, rows: Iterable[Sequence[str]]) -> None:
    from rich.padding import Padding
    from rich.table import Table

    table = Table.grid(padding=(0, 2))
    table.add_column(style="cyan", no_wrap=True)
    for row in rows:
        table.add_row(*map(plain, row))
    stdout.print(plain(title, "bold"), Padding(table, (0, 0, 1, 2), expand=False), sep="\n")
