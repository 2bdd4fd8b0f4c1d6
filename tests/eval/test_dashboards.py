import json
from pathlib import Path

import pytest

from agent_eval.eval import InputError
from support.play import cli, play
from support.server import refusal

DOOM = {"env": "deadly_corridor", "episodes": 1, "max_steps": 5}
RETURN = "bench/deadly_corridor/env_return/mean@1"


def test_checkpoints_line_up_on_one_tensorboard_curve():
    from tensorboard.backend.event_processing.event_accumulator import EventAccumulator
    from tensorboard.util.tensor_util import make_ndarray

    players = {200: "constant:MOVE_FORWARD", 100: "constant:NOOP"}
    runs = {step: play(model=model, **DOOM, tensorboard="logs", log_step=step) for step, model in players.items()}
    events = EventAccumulator("logs", purge_orphaned_data=False).Reload()
    assert set(events.Tags()["tensors"]) == set(runs[100].summary.metrics)
    curve = {event.step: float(make_ndarray(event.tensor_proto)) for event in events.Tensors(RETURN)}
    assert curve == pytest.approx({step: run.summary.metrics[RETURN] for step, run in runs.items()})
    assert curve[200] > curve[100]
    assert len(events.Tensors("bench/deadly_corridor/metrics/kills/mean@1")) == 2


def test_wandb_gets_the_metrics_at_the_step_and_no_key(server, monkeypatch, tmp_path):
    from wandb.proto.wandb_internal_pb2 import Record

    for name in ("CACHE", "CONFIG", "DATA"):
        monkeypatch.setenv(f"WANDB_{name}_DIR", str(tmp_path / "wandb-home"))
    monkeypatch.setenv("WANDB_MODE", "offline")
    monkeypatch.setenv("WANDB_ERROR_REPORTING", "false")
    where = ("--base-url", f"{server.url}?key=secret-in-query", "--wandb", "doom/mine", "--log-step", 300)
    done = cli("--model", "scripted", "--env", "deadly_corridor", "--episodes", 1, "--max-steps", 5, *where, "--json")
    assert done.returncode == 0 and "Warning" not in done.stderr
    (log,) = Path("wandb").glob("offline-run-*/*.wandb")
    # After a header of 7 bytes, each record has a checksum, its length and its kind.
    data, at, logged = log.read_bytes(), 7, {}
    while at < len(data):
        size = int.from_bytes(data[at + 4 : at + 6], "little")
        items = Record.FromString(data[at + 7 : at + 7 + size]).history.item
        logged |= {item.key or item.nested_key[0]: json.loads(item.value_json) for item in items}
        at += 7 + size
    assert logged["checkpoint_step"] == 300 and json.loads(done.stdout)["metrics"].items() <= logged.items()
    assert not any(b"secret-in" in file.read_bytes() for file in Path("wandb").rglob("*") if file.is_file())


def test_an_incomplete_run_sends_nothing(server, caplog):
    server.queued = [refusal(400, "odd")]
    play(model="scripted", base_url=server.url, **DOOM | {"episodes": 2}, tensorboard="logs")
    assert not Path("logs").exists() and "Nothing was sent to TensorBoard" in caplog.text


def test_a_step_with_no_dashboard_is_refused():
    with pytest.raises(InputError, match="--log-step has no meaning"):
        play(model="random", **DOOM, log_step=5)
