"""Sending a run's metrics to TensorBoard or Weights & Biases."""

import hashlib
import logging
from typing import Any

from ...envs.errors import InputError, require_extra
from ..analysis.runs import Run
from ..config import RunConfig

logger = logging.getLogger(__name__)

_STEP = "checkpoint_step"


def check_dashboards(config: RunConfig) -> None:
    if config.tensorboard:
        require_extra("tensorboard", "--tensorboard")
        if config.tensorboard.is_file():
            raise InputError(f"--tensorboard needs a folder, but {config.tensorboard} is a file. Name a log folder.")
    if config.wandb:
        require_extra("wandb", "--wandb")
    if config.log_step is not None and not (config.tensorboard or config.wandb):
        raise InputError("--log-step has no meaning without --tensorboard or --wandb. Add one, or leave it out.")


def send_metrics(run: Run) -> None:
    """An incomplete run sends nothing, since a curve would not show the missing episodes."""
    config = run.manifest.config
    for name, wanted, send in (("TensorBoard", config.tensorboard, _tensorboard), ("W&B", config.wandb, _wandb)):
        if not wanted:
            continue
        if not run.summary.complete:
            logger.warning("Nothing was sent to %s, because the run is incomplete.", name)
            continue
        try:
            send(config, run.summary.metrics)
        except Exception as error:  # The run is whole on disk, and a dashboard's failure must not hide it.
            logger.warning("%s did not take the metrics (%s). They are in summary.json.", name, error)


def _tensorboard(config: RunConfig, metrics: dict[str, float]) -> None:
    from tensorboard.summary import Writer

    writer = Writer(str(config.tensorboard))
    for key, value in metrics.items():
        writer.add_scalar(key, value, step=config.log_step or 0)
    writer.close()


def _wandb(config: RunConfig, metrics: dict[str, float]) -> None:
    import wandb

    project, _, name = str(config.wandb).partition("/")
    # Evaluations with one name are points of one W&B run. W&B's own step must rise, so ours is an axis of its own.
    run_id = hashlib.sha256(name.encode()).hexdigest()[:16] if name else None
    options: dict[str, Any] = {"name": name, "id": run_id, "resume": "allow"} if name else {}
    settings = wandb.Settings(silent=True, console="off", disable_git=True, x_disable_meta=True, x_disable_stats=True)
    with wandb.init(project=project, reinit="create_new", settings=settings, **options) as session:
        session.config.update(config.model_dump(mode="json"), allow_val_change=True)
        session.define_metric("*", step_metric=_STEP)
        session.log({**metrics, _STEP: config.log_step or 0})
