"""The built-in templates."""

import logging
import posixpath
import re
from functools import cache
from pathlib import Path

from ..envs.core import World
from ..envs.user_files import read_text

logger = logging.getLogger(__name__)

MAX_TEMPLATE_BYTES = 2**20
_FOLDER = Path(__file__).with_name("templates")
AGENT_TEMPLATES = _FOLDER / "agents"
"""The folder of the built-in agents' templates."""


def builtin_sources(world: World) -> dict[str, str]:
    """The source of each built-in template of one world, by name, with the default first."""
    folder = world.templates or _FOLDER / world.family
    paths = {path.stem: path for each in ("", world.template_variant or "") for path in (folder / each).glob("*.jinja")}
    return {name: read_template(paths[name]) for name in sorted(paths, key=lambda name: (name != "default", name))}


def builtin_parts(world: World) -> dict[str, str]:
    """What those templates import. These are no prompts by themselves."""
    return {path.stem: read_template(path) for path in (_FOLDER / world.family / "parts").glob("*.jinja")}


def read_template(path: Path) -> str:
    return without_line_end_spaces(read_text(path, "template", MAX_TEMPLATE_BYTES), str(path))


def without_line_end_spaces(source: str, name: str) -> str:
    """Nobody sees them, but they would change the model's tokens."""
    written = source.split("\n")
    lines = [line.rstrip(" \t") for line in written]
    for number, (was, line) in enumerate(zip(written, lines, strict=True), start=1):
        if line and line != was and not line.endswith(("%}", "#}")):  # After text, a space may have been meant.
            logger.warning(
                '%s, line %d: spaces at the end of a line are dropped. Write {{ " " }} for one.', name, number
            )
            break
    return "\n".join(lines)


@cache
def stock_text(name: str) -> str:
    """One of the fixed texts with which the harness fills a place in a chat, without its opening comment."""
    return read_template(_FOLDER / "chat" / f"{name}.jinja").rpartition("#}")[2].strip()


def proposal_request() -> str:
    """The template that asks the proposer of a search for a block's new text."""
    return read_template(_FOLDER / "search" / "propose.jinja")


def builtin_names() -> set[str]:
    """Of every world."""
    return {path.stem for path in _FOLDER.glob("*/*.jinja") if path.parent != AGENT_TEMPLATES}


def builtin_name(given: str, family: str) -> str:
    """`react`, `React.jinja` and `FAMILY/react` all name one template."""
    return given.strip().lower().removeprefix(f"{family}/").removesuffix(".jinja").replace("-", "_")


def file_key(given: str) -> str:
    """The name under which a file beside a template is recorded."""
    return posixpath.normpath(given.replace("\\", "/"))


def description(source: str) -> str:
    """The comment that a template opens with."""
    comment = re.match(r"\{#-?(.*?)-?#\}", source, re.DOTALL)
    return " ".join(comment[1].split()) if comment else ""
