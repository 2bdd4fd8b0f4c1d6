"""The two consoles, and text that is safe to print on them."""

import codecs
import io
import json
import re
import sys

from rich.console import Console
from rich.text import Text


def _escape(error: UnicodeError) -> tuple[str | bytes, int]:
    """As JSON escapes it, so that `--json` stays valid. Python keeps a file name's odd bytes as lone surrogates."""
    assert isinstance(error, UnicodeEncodeError)
    character = error.object[error.start]
    if "\udc80" <= character <= "\udcff":
        return bytes([ord(character) - 0xDC00]), error.start + 1
    return json.dumps(character)[1:-1], error.start + 1


# Under LC_ALL=C or a Windows code page, standard output would raise on a character that it lacks.
codecs.register_error("json_escape", _escape)
if isinstance(sys.stdout, io.TextIOWrapper) and codecs.lookup(sys.stdout.encoding).name != "utf-8":
    sys.stdout.reconfigure(errors="json_escape")

stdout = Console(highlight=False)
stderr = Console(stderr=True, highlight=False, soft_wrap=True)


def plain(text: str, style: str = "") -> Text:
    """Text from a model, a server or a user, with no markup and no control codes for the terminal to obey."""
    return Text(re.sub(r"[\x00-\x08\x0b-\x1f\x7f-\x9f]", "\ufffd", text), style)
