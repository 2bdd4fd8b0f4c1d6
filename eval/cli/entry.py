"""The `agent-eval` program. Help is read from files that `docs/generate.py` writes, so that it needs no import."""

import gc
import sys
from pathlib import Path

HELP = Path(__file__).with_name("help")


def main() -> int:
    words = sys.argv[1:] or ["--help"]
    if {"-h", "--help"}.isdisjoint(words[: words.index("--")] if "--" in words else words):
        return _run_command(words)
    pages = {page.stem: page for page in HELP.iterdir()}
    named = next((word for word in words if word not in ("-h", "--help")), "")
    page = pages.get(named) or pages["run" if named.startswith("-") else "agent-eval"]
    sys.stdout.write(page.read_text(encoding="ascii"))
    return 0


def _run_command(words: list[str]) -> int:
    """Imports are most of a short run. They make no garbage, and the games' launcher can do its own meanwhile."""
    gc.disable()
    from ...envs.launching import Launcher

    if "--env" in words[:-1]:
        (_launcher := Launcher.shared()).prepare(words[words.index("--env") + 1])
    from .app import main as run_command

    gc.freeze()
    gc.enable()
    status = run_command()
    gc.freeze()  # Python would look through all objects several times as it exits.
    return status
