"""Errors, by whose fault they are. A message names the cause and the fix.

AgentEvalError
├── InputError               the user's settings, files or installation
├── StorageError             the run folder cannot be written; the run stops
├── WorldError               the game; the episode has no score
│   ├── CrashError           its process died, hung or raised; the episode goes on in a new one
│   └── ContractError        its code has a slip, which is also an InputError; the run stops
└── ModelError               the server or the model's runtime; the episode has no score
    ├── TransientError       as above, unless another try gets a reply
    ├── RefusedError         as above, and the same request would fail again; five in a row stop the run
    └── FatalModelError      as above, and every later request would fail too; the run stops
        └── SettingError     as above, and so would a resumed run
"""

import difflib
import importlib.util
import traceback
from collections.abc import Iterable
from typing import Any

from .user_code import is_library


class AgentEvalError(Exception):
    """The base of every error that agent-eval raises on purpose."""

    repeats = False
    """Whether the run would meet it again if it were resumed as it is."""


class InputError(AgentEvalError):
    """A setting, a file or the installation is wrong."""

    repeats = True


class StorageError(AgentEvalError):
    """The disk is full, or gone."""


class WorldError(AgentEvalError):
    """The game cannot be played."""


class CrashError(WorldError):
    """The game or its worker process failed in a way that a fresh one may not."""


class ContractError(WorldError, InputError):
    """The user's world gives a value of the wrong kind, as it would in every episode."""


class ModelError(AgentEvalError):
    """A request to the model got no reply."""

    billed_tokens = 0
    """What the server counted for it all the same."""


class TransientError(ModelError):
    """A failure that another try may not meet."""

    def __init__(self, message: str, retry_after_s: float | None = None) -> None:
        super().__init__(message)
        self.retry_after_s = retry_after_s


class RefusedError(ModelError):
    """The request itself is at fault."""

    repeats = True


class FatalModelError(ModelError):
    """No request to the model can get a reply until the user changes something."""


class SettingError(FatalModelError):
    """What has to change is the run's own settings or code."""

    repeats = True


def first_of(failures: BaseException) -> BaseException:
    """Of the errors that a task group has gathered."""
    return first_of(failures.exceptions[0]) if isinstance(failures, BaseExceptionGroup) else failures


def did_you_mean(given: str, known: Iterable[str]) -> str:
    """A sentence with the nearest known name and a space before it, or nothing."""
    by_lower = {name.lower(): name for name in known}
    close = difflib.get_close_matches(given.lower(), by_lower, n=1)
    return f" Did you mean {by_lower[close[0]]!r}?" if close else ""


def first_problem(error: Any) -> tuple[str, str]:
    """The field at fault in Pydantic's `ValidationError`, and words that can follow its name."""
    problem = error.errors()[0]
    words = problem["msg"].removeprefix("Input ").removeprefix("Value error, ")
    return "".join(map(str, problem["loc"][:1])), "is required" if problem["type"] == "missing" else words


def where_and_what(error: BaseException) -> str:
    """One sentence on an exception of the user's own code."""
    frames = [f for f in traceback.extract_tb(error.__traceback__)[1:] if "importlib" not in f.filename]
    frames = [frame for frame in frames if not is_library(frame.filename)] or frames
    place = f" ({frames[-1].filename}, line {frames[-1].lineno})" if frames else ""
    return f"{type(error).__name__}: {error}{place}."


def place_of(function: object) -> str:
    """Where the user's function begins, in brackets and with a space before them."""
    code = getattr(function, "__code__", None)
    return f" ({code.co_filename}, line {code.co_firstlineno})" if code else ""


EXTRAS = {
    "transformers": ("transformers", "torch", "torchvision", "accelerate"),
    "alfworld": ("alfworld", "textworld", "fast_downward"),
    "arcade": ("ale_py", "flappy_bird_gymnasium"),
    "optimize": ("gepa",),
    "pandas": ("pandas",),
    "ray": ("ray",),
    "serve": ("mcp", "openenv"),
    "tensorboard": ("tensorboard",),
    "wandb": ("wandb",),
    "video": ("imageio_ffmpeg",),
}
"""The modules that each brings. vLLM is a command, and may be in another environment."""


def install_hint(extra: str) -> str:
    return f"In your clone of agent-eval, run: pip install '.[{extra}]'"


def require_extra(extra: str, purpose: str, *modules: str) -> None:
    """Raise with the install command unless the extra's modules, or those given, are there. Imports none."""
    for module in modules or EXTRAS[extra]:
        if importlib.util.find_spec(module) is None:
            raise InputError(f"{purpose} needs the {module} package, which is not installed. {install_hint(extra)}")
