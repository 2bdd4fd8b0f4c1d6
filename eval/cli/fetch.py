"""`agent-eval fetch`."""

import shlex
from pathlib import Path

from ...envs.terminal import say
from ..studies.papers import fetch_paper


def fetch(protocol: str, /, *, out: Path | None = None) -> int:
    """Download a paper's own prompt and examples from their pinned commit.

    Args:
        protocol: tcod, gigpo, react, reflexion or agentbench.
        out: The folder for them. By default papers/PROTOCOL.
    """
    files = fetch_paper(protocol, out or Path("papers", Path(protocol).stem.strip().lower()))
    flags = (word for setting, file in files.items() for word in (f"--{setting}", str(file)))
    command = shlex.join(("agent-eval", "--model", "MODEL", "--protocol", protocol, *flags))
    say(f"To send the paper's own requests: {command}")
    return 0
