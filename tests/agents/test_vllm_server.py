"""The launcher, against a stand-in for the `vllm` command. The real one needs a GPU."""

import json
import os
import signal
import sys
from pathlib import Path

import psutil
import pytest

from agent_eval.agents.backends.choice import choose_backend
from agent_eval.eval import AgentEvalError, RunConfig
from support.play import ROOT, play, start_cli, wait_for

pytestmark = pytest.mark.skipif(
    Path(sys.executable).with_name("vllm").exists(), reason="the real vllm would be started"
)
SETTINGS = {"model": "smolvlm", "env": "deadly_corridor", "backend": "vllm", "episodes": 1, "max_steps": 2}


@pytest.fixture(autouse=True)
def install(tmp_path, monkeypatch):
    monkeypatch.setenv("PATH", f"{tmp_path}{os.pathsep}{os.environ['PATH']}")

    def command(name, script):
        (tmp_path / name).write_text(f"#!/bin/sh\n{script}\n")
        (tmp_path / name).chmod(0o755)

    command("vllm", f'exec "{sys.executable}" "{ROOT}/tests/support/vllm_stand_in.py" "$@"')
    return command


def stand_in():
    return json.loads(Path("stand-in.json").read_text())


def all_stopped():
    statuses = {process.pid: process.info["status"] for process in psutil.process_iter(["status"])}
    return all(statuses.get(pid, "zombie") == "zombie" for pid in stand_in()["pids"])


def test_it_serves_the_pinned_commit_plays_and_stops():
    result = play(**SETTINGS, vllm_args="--tensor-parallel-size 2")
    assert [step.action for step in next(result.episodes()).steps] == ["ATTACK"] * 2
    commit, given = result.manifest.model.revision, " ".join(stand_in()["arguments"])
    assert len(commit) == 40 and given.startswith("serve HuggingFaceTB/SmolVLM-256M-Instruct ")
    for part in (f"--revision {commit}", "--generation-config vllm", '{"do_image_splitting": false}', "-size 2"):
        assert part in given
    wait_for(all_stopped)


def test_a_death_at_the_start_shows_the_log_without_the_key(monkeypatch):
    monkeypatch.setenv("STAND_IN", "dies at the start")
    with pytest.raises(AgentEvalError, match=r"(?s)vLLM has exited.*CUDA out of memory, with key \*\*\*.*status 1"):
        play(**SETTINGS)
    assert not Path("runs").exists()
    wait_for(all_stopped)


def test_a_death_while_playing_stops_the_run_and_shows_the_log(monkeypatch):
    monkeypatch.setenv("STAND_IN", "dies while playing")
    summary = play(**SETTINGS | {"episodes": 3}, concurrency=1, retries=2).summary
    assert (summary.scored, summary.failed) == (0, 1) and "The engine is dead" in next(iter(summary.errors))


@pytest.mark.parametrize("sent", [signal.SIGINT, signal.SIGKILL])
def test_it_does_not_outlive_the_harness(sent, monkeypatch):
    monkeypatch.setenv("STAND_IN", "never ready")
    with start_cli("--model", "smolvlm", "--env", "deadly_corridor", "--backend", "vllm") as harness:
        wait_for(Path("stand-in.json").exists)
        assert not all_stopped()
        harness.send_signal(sent)
        harness.communicate()
    assert harness.returncode == (130 if sent == signal.SIGINT else -sent)
    wait_for(all_stopped)


@pytest.mark.parametrize(
    ("driver", "visible", "chosen"),
    [("echo GPU 0: H100", "0", "vllm"), ("echo GPU 0: H100", "", "transformers"), ("exit 9", "0", "transformers")],
)
def test_auto_takes_vllm_only_with_a_gpu(driver, visible, chosen, install, monkeypatch):
    install("nvidia-smi", driver)
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", visible)
    assert choose_backend(RunConfig(model="qwen", env="deadly_corridor"))["backend"] == chosen
