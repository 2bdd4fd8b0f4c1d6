"""The commands, and turning errors into one message and an exit status."""

import contextlib
import logging
import os
import signal
import sys
from importlib import metadata
from typing import Annotated, Literal

from cyclopts import App, CycloptsError, Parameter
from cyclopts.exceptions import RepeatArgumentError
from pydantic import ValidationError

from ...envs import built_in
from ...envs.errors import AgentEvalError, InputError, did_you_mean, first_problem
from ...envs.settings import flag
from ...envs.terminal import complain, stderr
from .. import api
from ..config import RunConfig
from .flags import Switch
from .results import report_run

app = App(
    name="agent-eval",
    help=f"Evaluate a language or vision-language model as an agent in {built_in.TITLE}.",
    help_format="plaintext",
    version=lambda: metadata.version("agent-eval"),
    default_parameter=Parameter(negative_iterable=(), negative_none=()),
    result_action="return_value",
    suppress_keyboard_interrupt=False,
)


@app.default
@app.command
def run(*, config: Annotated[RunConfig, Parameter(name="*")], dry_run: Switch = False, json: Switch = False) -> int:
    """Play episodes and record them. This is the default command.

    Args:
        dry_run: Check the settings, and give the requests, tokens and cost to expect. The model is asked nothing.
        json: Print the summary as JSON, and nothing else, on standard output.
    """
    if dry_run:
        from .dry_run import print_run

        return print_run(config, as_json=json)
    with contextlib.redirect_stdout(sys.stderr):  # A user's policy may print.
        result = api.run(config, progress=True)
    return report_run(result, as_json=json)


@app.command
def completion(shell: Literal["bash", "zsh", "fish"], /) -> int:
    """Print a script that completes commands and flags in a shell.

    Load it in the shell's start-up file, as with: source <(agent-eval completion bash)

    Args:
        shell: The shell that will read the script.
    """
    print(app.generate_completion(shell=shell))
    return 0


# A command's module is imported only when it is called.
for _name in (
    *("resume", "sweep", "optimize", "compare", "table", "score", "report", "replay", "parse", "prompts", "runs"),
    *("export", "fetch", "fit_latency", "doctor"),
):
    app.command(f"{__package__}.{_name}:{_name}", name=_name.replace("_", "-"))
for _name, _place in built_in.COMMANDS.items():
    app.command(f"{built_in.__package__}.{_place}", name=_name)
for _name in ("serve", "play"):
    app.command(f"{__package__}.serve:{_name}", name=_name)
app.command(f"{__package__}.names:list_names", name="list")


class _Notices(logging.Handler):
    """Says each thing once, however many arms of a sweep it holds for."""

    def __init__(self) -> None:
        super().__init__()
        self._said: set[str] = set()

    def emit(self, record: logging.LogRecord) -> None:
        if record.getMessage() in self._said:
            return
        self._said.add(record.getMessage())
        warning = record.levelno >= logging.WARNING
        complain("Warning: " * warning + record.getMessage(), "yellow" * warning)


def _explain(error: ValidationError) -> str:
    name, fault = first_problem(error)
    example = f", as in: agent-eval --model smolvlm --env {built_in.FIRST_ENV}" * (fault == "is required")
    return f"{flag(name)} {fault}{example}."


def _misuse(error: CycloptsError) -> str:
    first, command = sys.argv[1], " ".join(error.command_chain or ["run"])
    if not (error.command_chain or first.startswith("-")):
        hint = did_you_mean(first, [name for name in app if not name.startswith("-")])
        return f"Unknown command {first!r:.80}.{hint} See agent-eval --help."
    if isinstance(error.__cause__, ValidationError):
        return _explain(error.__cause__)
    if isinstance(error, RepeatArgumentError) and command == "run":
        return f"{error} To compare several values, give the same flags to: agent-eval sweep"
    return f"{error} See agent-eval {command} --help."


def _fail(message: str, status: int) -> int:
    complain(f"Error: {message}", "red")
    return status


def main() -> int:
    """Exit status: 0 every episode was played, 1 the run is incomplete, 2 bad usage or input, 130 interrupted."""
    notices = logging.getLogger("agent_eval")
    notices.addHandler(_Notices())
    notices.setLevel(logging.INFO)
    notices.propagate = False
    for interrupt in (signal.SIGINT, signal.SIGTERM):
        signal.signal(interrupt, signal.default_int_handler)
    if signal.getsignal(signal.SIGHUP) == signal.SIG_DFL:  # Under nohup it is ignored.
        signal.signal(signal.SIGHUP, signal.default_int_handler)
    try:
        return app(sys.argv[1:] or ["--help"], exit_on_error=False, print_error=False) or 0
    except CycloptsError as error:
        return _fail(_misuse(error), 2)
    except ValidationError as error:
        return _fail(_explain(error), 2)
    except InputError as error:
        return _fail(str(error), 2)
    except (AgentEvalError, OSError) as error:
        return _fail(str(error), 1)
    except KeyboardInterrupt:
        stderr.print("Interrupted.")
        os._exit(130)  # An ordinary exit would wait for a thread that is still loading a model.
