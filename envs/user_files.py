"""Reading the text files that users bring: templates, scripts and game lists."""

from pathlib import Path

from .errors import InputError

MAX_FILE_BYTES = 16 * 2**20


def read_text(path: Path, kind: str, most_bytes: int = MAX_FILE_BYTES) -> str:
    """The text without a byte-order mark and with plain newlines. `kind` names the file in errors."""
    try:
        with path.open(encoding="utf-8-sig") as file:
            text = file.read(most_bytes + 1)  # A pipe has no size to ask for.
    except OSError as error:
        raise InputError(f"Cannot read the {kind} {path}: {error.strerror}. Check the path.") from None
    except UnicodeDecodeError:
        raise InputError(f"The {kind} {path} is not UTF-8 text. Save it as UTF-8.") from None
    if len(text.encode()) > most_bytes:
        raise InputError(f"The {kind} {path} is over the limit of {most_bytes / 2**20:g} MiB. Use a smaller file.")
    return text


def read_lines(path: Path, kind: str) -> list[tuple[int, str]]:
    """The stripped lines with their numbers, without blank lines and `#` comments. Never empty."""
    stripped = enumerate((line.strip() for line in read_text(path, kind).split("\n")), start=1)
    lines = [(number, line) for number, line in stripped if line and not line.startswith("#")]
    if not lines:
        raise InputError(f"The {kind} {path} is empty. Give it one entry a line.")
    return lines
