"""The public Python API. The names in `__all__` are kept from release to release; every other module is internal."""

from importlib import import_module
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from ..envs.errors import AgentEvalError, InputError
    from .analysis.benchmark import BenchmarkResult, score
    from .analysis.comparison import compare
    from .analysis.comparison.result import Comparison
    from .analysis.runs import Run, load_run
    from .api import resume, run, run_async
    from .config import RunConfig
    from .play.rollout import Rollout
    from .play.rollouts import Rollouts, SyncRollouts, open_rollouts, open_sync_rollouts
    from .record.studies import Search
    from .studies.search import optimize
    from .studies.sweeps import Sweep, sweep

__all__ = [
    "AgentEvalError",
    "BenchmarkResult",
    "Comparison",
    "InputError",
    "Rollout",
    "Rollouts",
    "Run",
    "RunConfig",
    "Search",
    "Sweep",
    "SyncRollouts",
    "compare",
    "load_run",
    "open_rollouts",
    "open_sync_rollouts",
    "optimize",
    "resume",
    "run",
    "run_async",
    "score",
    "sweep",
]

_MODULES = {
    "..envs.errors": ("AgentEvalError", "InputError"),
    ".analysis.benchmark": ("BenchmarkResult", "score"),
    ".analysis.comparison": ("Comparison", "compare"),
    ".analysis.runs": ("Run", "load_run"),
    ".api": ("resume", "run", "run_async"),
    ".config": ("RunConfig",),
    ".play.rollout": ("Rollout",),
    ".play.rollouts": ("Rollouts", "SyncRollouts", "open_rollouts", "open_sync_rollouts"),
    ".record.studies": ("Search",),
    ".studies.search": ("optimize",),
    ".studies.sweeps": ("Sweep", "sweep"),
}


def __getattr__(name: str) -> object:
    """Each name is imported when it is first used, so that a command waits only for what it needs."""
    for module, names in _MODULES.items():
        if name in names:
            return getattr(import_module(module, __name__), name)
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")


def __dir__() -> list[str]:
    return __all__
