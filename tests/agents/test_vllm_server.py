"""The launcher, against a stand-in for the `vllm` command."""

import asyncio
import json
import os
import signal
import sys
from pathlib import Path

import psutil
import pytest

from agent_eval.agents.backends.choice import choose_backend
from agent_eval.agents.backends.vllm_server import served_versions
from agent_eval.eval import AgentEvalError, InputError, RunConfig, optimize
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
    assert list(result.manifest.model.details) == ["arguments"] and not stand_in()["chat_template"]
    assert result.manifest.versions["vllm"] == "0.32.0" and "torch" not in result.manifest.versions
    wait_for(all_stopped)


@pytest.mark.parametrize(("beside", "others"), [("0.32.0+cpu", {"torch": "1", "transformers": "2"}), ("0.31.0", {})])
def test_other_versions_come_from_the_environment_that_has_the_same_vllm(beside, others, tmp_path):
    (tmp_path / "python3").symlink_to(sys.executable)
    for name, version in {"vllm": beside, "torch": "1", "transformers": "2"}.items():
        (folder := tmp_path / f"{name}-{version}.dist-info").mkdir()
        (folder / "METADATA").write_text(f"Name: {name}\nVersion: {version}\n")
    assert asyncio.run(served_versions(str(tmp_path / "vllm"), "0.32.0")) == {"vllm": "0.32.0", **others}


def write_adapter(layer="model.text_model.layers.0.self_attn.q_proj", **changes):
    """The launcher reads only its configuration and the names of its weights."""
    (folder := Path("adapter").absolute()).mkdir()
    config = {"peft_type": "LORA", "r": 24, "base_model_name_or_path": "HuggingFaceTB/SmolVLM-256M-Instruct"}
    (folder / "adapter_config.json").write_text(json.dumps(config | changes))
    header = json.dumps({f"base_model.model.{layer}.lora_A.weight": {}}).encode()
    (folder / "adapter_model.safetensors").write_bytes(len(header).to_bytes(8, "little") + header)
    return folder


def test_an_adapter_is_played_by_its_own_name_with_its_template_and_a_fixed_date():
    from transformers.utils.chat_template_utils import render_jinja_template

    adapter = write_adapter()
    (adapter / "chat_template.jinja").write_text("Today is {{ strftime_now('%d %B %Y') }}.")
    result = play(**SETTINGS | {"model": "adapter"})
    assert [step.action for step in next(result.episodes()).steps] == ["TURN_LEFT"] * 2
    model, given = result.manifest.model, " ".join(stand_in()["arguments"])
    assert (model.id, model.details["base"]) == (str(adapter), "HuggingFaceTB/SmolVLM-256M-Instruct")
    assert result.manifest.fingerprint == f"{model.revision}+{model.details['adapter']['sha256']}"
    assert "--enable-lora " in given and "--max-lora-rank 32 " in given
    assert render_jinja_template([[]], chat_template=stand_in()["chat_template"])[0] == ["Today is 01 January 2026."]
    assert model.details["chat_template_date"] == "2026-01-01" and "--chat-template" not in model.details["arguments"]


def test_an_adapter_that_changes_nothing_is_not_scored(monkeypatch):
    monkeypatch.setenv("STAND_IN", "matches no layer")
    with pytest.raises(InputError, match="exactly the log-probabilities of its base"):
        play(**SETTINGS | {"model": str(write_adapter())})
    wait_for(all_stopped)


@pytest.mark.parametrize(
    ("changes", "vllm_args", "message"),
    [
        ({"peft_type": "IA3"}, None, "applies only LoRA.*--backend transformers"),
        ({"rank_pattern": {"q_proj": 1024}}, None, "has rank 1024"),
        ({"layer": "model.vision_model.encoder.layers.0.mlp.fc1"}, None, "also changes the vision tower"),
        ({}, "--seed '1", "Check its quotes"),
    ],
)
def test_what_cannot_be_served_is_refused_before_the_start(changes, vllm_args, message):
    with pytest.raises(InputError, match=message):
        play(**SETTINGS | {"model": str(write_adapter(**changes))}, vllm_args=vllm_args)
    assert not Path("stand-in.json").exists()


def test_a_death_at_the_start_gives_its_cause_without_the_key(monkeypatch):
    monkeypatch.setenv("STAND_IN", "dies at the start")
    with pytest.raises(AgentEvalError, match=r"exited: .*out of memory, with key \*\*\*\n.*--max-num-seqs") as raised:
        play(**SETTINGS)
    _, _, last = str(raised.value).splitlines()
    assert "See root cause above" in Path(last.removeprefix("Its whole log is ")).read_text()
    assert not Path("runs").exists()
    wait_for(all_stopped)


def test_a_death_while_playing_stops_the_run_and_gives_its_cause(monkeypatch):
    monkeypatch.setenv("STAND_IN", "dies while playing")
    summary = play(**SETTINGS | {"episodes": 3}, concurrency=1, retries=2).summary
    assert (summary.scored, summary.failed) == (0, 1) and "EngineDeadError" in next(iter(summary.errors))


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
    assert choose_backend(RunConfig(model="smolvlm", env="deadly_corridor"))["backend"] == chosen


@pytest.mark.parametrize(
    ("settings", "tools", "chosen"),
    [
        ({"decode": "constrained"}, False, "vllm"),
        ({"decode": "score"}, False, "transformers"),
        ({"device": "cuda:1"}, False, "transformers"),
        ({}, True, "transformers"),
        ({"vllm_args": "--enable-auto-tool-choice"}, True, "vllm"),
    ],
)
def test_auto_takes_a_back_end_that_can_do_the_run(settings, tools, chosen, install, monkeypatch):
    install("nvidia-smi", "echo 'GPU 0: Test (UUID: 1)'")
    monkeypatch.delenv("CUDA_VISIBLE_DEVICES", raising=False)
    assert choose_backend(RunConfig(model="smolvlm", env="basic", **settings), tools)["backend"] == chosen


def test_vllm_finds_the_programs_of_its_own_environment(install, tmp_path):
    (own := tmp_path / "venv" / "bin").mkdir(parents=True)
    install("venv/bin/ninja", "touch ninja-ran")
    install("venv/bin/vllm", f'ninja; exec "{sys.executable}" "{ROOT}/tests/support/vllm_stand_in.py" "$@"')
    (tmp_path / "vllm").unlink()
    (tmp_path / "vllm").symlink_to(own / "vllm")
    assert play(**SETTINGS).summary.complete and Path("ninja-ran").exists()


def test_a_search_starts_no_second_vllm():
    with pytest.raises(InputError, match="--proposer-url"):
        optimize(RunConfig(**SETTINGS | {"episodes": None}), proposer="smollm")
