"""Running the command line in a fork of a process that has imported it, which saves most of a second each time."""

import multiprocessing
import os
import subprocess
import sys
import tempfile
from pathlib import Path

from agent_eval.envs.launching import Launcher

LAUNCHER = Launcher.shared()
"""It is kept for all tests, here and in the forks, as one command keeps it for all its runs."""

_CONTEXT = multiprocessing.get_context("forkserver")
_PRELOADED = ("app", "compare", "export", "optimize", "report", "resume", "sweep")
_CONTEXT.set_forkserver_preload(
    [__name__, "agent_eval.agents.backends.servers", *(f"agent_eval.eval.cli.{name}" for name in _PRELOADED)]
)


def _read_at_import():
    prefixes = ("PYTHON", "LC_", "LANG", "COLUMNS", "FORCE_COLOR", "MPL")
    return {name: value for name, value in os.environ.items() if name.startswith(prefixes)}


def can_fork():
    """Not where a test has changed what Python or a library reads as it starts."""
    return _read_at_import() == _AT_THE_START | {"COLUMNS": "120"}


_AT_THE_START = _read_at_import()


def _main(arguments, environment, output):
    os.environ.clear()
    os.environ.update(environment)
    for descriptor, name in enumerate(("out", "err"), start=1):
        os.dup2(os.open(Path(output, name), os.O_WRONLY | os.O_CREAT), descriptor)
    sys.argv = arguments
    from agent_eval.eval.cli.entry import main

    sys.exit(main())


def run_forked(arguments):
    with tempfile.TemporaryDirectory() as output:
        process = _CONTEXT.Process(target=_main, args=(arguments, dict(os.environ), output))
        process.start()
        process.join(600)
        process.kill()
        texts = (Path(output, name).read_text() for name in ("out", "err"))
        return subprocess.CompletedProcess(arguments, process.exitcode, *texts)
