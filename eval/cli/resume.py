"""`agent-eval resume`."""

import contextlib
import sys
from pathlib import Path
from typing import Annotated, Any

from cyclopts import Parameter

from .. import api
from ..play.resuming import ADJUSTABLE, CHANGEABLE, open_run
from .flags import Switch, given_in, located, repeatable_flags
from .results import report_run

Flags = repeatable_flags(shown=CHANGEABLE | ADJUSTABLE)
"""The others are there to be refused by name."""


def resume(
    folder: Path,
    /,
    *,
    flags: Annotated[Flags | None, Parameter(name="*")] = None,  # pyright: ignore[reportInvalidTypeForm]
    json: Switch = False,
) -> int:
    """Play the episodes of a run that are missing or failed.

    Args:
        folder: The run folder. A flag replaces its recorded value, and the value none removes it. Flags that shape the
            requests can be changed only while no episode is scored.
        json: Print the summary as JSON, and nothing else, on standard output.
    """
    given, folder = given_in(flags), located(folder)
    changes: dict[str, Any] = {name: None if value in ("none", ("none",)) else value for name, value in given.items()}
    start = open_run(folder).manifest.working_folder
    if start and start.is_dir() and start != Path.cwd():
        folder = folder.absolute()
        changes |= {name: Path(changes[name]).absolute() for name in ("cache", "tensorboard") if changes.get(name)}
    else:
        start = Path.cwd()
    with contextlib.chdir(start), contextlib.redirect_stdout(sys.stderr):  # A user's policy may print.
        result = api.resume(folder, progress=True, **changes)
    return report_run(result, as_json=json)
