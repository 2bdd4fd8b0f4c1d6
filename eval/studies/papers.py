"""Making a template of a paper's own texts. Its code is parsed for them, and never run."""

import ast
import hashlib
import json
import re
import tempfile
from collections.abc import Iterator, Mapping
from pathlib import Path

from ...envs.errors import InputError
from ...envs.fetching import Source, fetch_into
from .protocols import Paper, read_protocol

PROMPT, EXAMPLES = "prompt.jinja", "examples.json"
_NOT_PLAIN = r"[ \t]+$|[{}]"
"""A template drops spaces at the end of a line, and a brace may start a tag."""


def fetch_paper(name: str, folder: Path) -> dict[str, Path]:
    """The files that it has put into `folder`, by their settings."""
    protocol, fixed = read_protocol(name)
    if not (paper := protocol.paper):
        raise InputError(f"The protocol {name} has no table named paper, so there is nothing to fetch.")
    files = {key: _fetched(Source(file.url, file.sha256, key)) for key, file in paper.files.items()}
    texts = {hashlib.sha256(text.encode()).hexdigest(): text for key in files for text in _texts(key, files[key])}
    written = {"prompt": (folder / PROMPT, template_of(paper, fixed.get("prompt", "default"), texts).encode())}
    if paper.examples in files:
        written["examples"] = (folder / EXAMPLES, files[paper.examples])
    if changed := next((file for file, new in written.values() if file.exists() and file.read_bytes() != new), None):
        raise InputError(f"{changed} is there already, with other content. Move it, or choose another --out.")
    folder.mkdir(parents=True, exist_ok=True)
    for file, content in written.values():
        file.write_bytes(content)
    return {setting: file for setting, (file, _) in written.items()}


def _fetched(source: Source) -> bytes:
    with tempfile.TemporaryDirectory() as scratch:
        try:
            return fetch_into(Path(scratch), source).read_bytes()
        except ValueError as error:
            raise InputError(
                f"Cannot download {source.url} ({error}). Try again, or set AGENT_EVAL_MIRROR to an address that has "
                f"it as {source.name}."
            ) from None


def _texts(name: str, content: bytes) -> Iterator[str]:
    """The string literals of Python code or of a notebook, and any other file as a whole."""
    text = content.decode()
    if name.endswith(".ipynb"):
        text = "\n".join("".join(cell["source"]) for cell in json.loads(text)["cells"] if cell["cell_type"] == "code")
    elif not name.endswith(".py"):
        yield text
        return
    constants = (node.value for node in ast.walk(ast.parse(text)) if isinstance(node, ast.Constant))
    yield from (value for value in constants if isinstance(value, str))


def template_of(paper: Paper, parent: str, texts: Mapping[str, str]) -> str:
    """It extends the protocol's own template. `texts` are by their SHA-256."""
    lines = ["{# The paper's own texts, which stay under its licence. #}", f"{{% extends {json.dumps(parent)} %}}"]
    for block, starts in paper.blocks.items():
        found = [next((text for sha256, text in texts.items() if sha256.startswith(start)), None) for start in starts]
        if None in found:
            raise InputError(f"The paper's files have no text for the block {block}. Correct paper.blocks.")
        lines.append(f"{{% block {block} %}}\n{_as_jinja(''.join(map(str, found)), paper.fields)}{{% endblock %}}")
    return "\n".join(lines) + "\n"


def _as_jinja(text: str, fields: Mapping[str, str] | None) -> str:
    def variable_or_literal(found: re.Match[str]) -> str:
        name = found[0].strip("{}")
        return f"{{{{ {(fields or {}).get(name, name) if name.isidentifier() else json.dumps(found[0])} }}}}"

    pattern = _NOT_PLAIN if fields is None else r"\{\w+\}|" + _NOT_PLAIN
    return re.sub(pattern, variable_or_literal, text, flags=re.MULTILINE)
