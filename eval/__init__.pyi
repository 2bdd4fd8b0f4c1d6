from .analysis.benchmark import BenchmarkResult as BenchmarkResult, score as score
from .analysis.comparison import Comparison as Comparison, compare as compare
from .analysis.runs import Run as Run, load_run as load_run
from .api import (
    AgentEvalError as AgentEvalError,
    InputError as InputError,
    resume as resume,
    run as run,
    run_async as run_async,
)
from .config import RunConfig as RunConfig
from .output.data_frames import data_frame as data_frame
from .play.rollout import Rollout as Rollout
from .play.rollouts import (
    Rollouts as Rollouts,
    SyncRollouts as SyncRollouts,
    open_rollouts as open_rollouts,
    open_sync_rollouts as open_sync_rollouts,
)
from .record.studies import Search as Search
from .studies.search import optimize as optimize
from .studies.sweeps import Sweep as Sweep, sweep as sweep
