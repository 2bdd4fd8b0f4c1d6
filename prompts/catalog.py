"""The built-in templates."""

import re
from pathlib import Path

_FOLDER = Path(__file__).with_name("templates")


def builtin_sources(family: str) -> dict[str, str]:
    """The source of each built-in template of one world, by name, with the default first."""
    paths = sorted((_FOLDER / family).glob("*.jinja"), key=lambda path: (path.stem != "default", path.stem))
    return {path.stem: path.read_text(encoding="utf-8") for path in paths}


def builtin_names() -> set[str]:
    """Of every world."""
    return {path.stem for path in _FOLDER.glob("*/*.jinja")}


def builtin_name(given: str, family: str) -> str:
    """`react`, `React.jinja` and `alfworld/react` all name one template."""
    return given.strip().lower().removeprefix(f"{family}/").removesuffix(".jinja").replace("-", "_")


def description(source: str) -> str:
    """The comment that a template opens with."""
    comment = re.match(r"\{#-?(.*?)-?#\}", source, re.DOTALL)
    return " ".join(comment[1].split()) if comment else ""
