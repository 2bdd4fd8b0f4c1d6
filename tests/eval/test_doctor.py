import os
from pathlib import Path

from support.games import write_game
from support.play import cli
from support.server import Answer


def lines(done):
    return {line[7:].partition(": ")[0]: line for line in done.stdout.splitlines()}


def test_what_works_is_ok_and_what_is_optional_is_no_failure(server):
    server.pages["/openai/models"] = Answer({"data": [{"id": "gpt-4o"}]})
    azure = f"{server.root}/openai/deployments/mine"
    done = cli("doctor", "--base-url", f"{server.url}?key=secret-in-query", "--base-url", azure, "--model", "scripted")
    found = lines(done)
    assert done.returncode == 0 and not server.requests and "secret-in" not in done.stdout
    assert all(found[name].startswith("ok") for name in ("Doom", "Extra transformers", azure, f"{server.url}?key=***"))
    assert found["ALFWorld's games"].startswith("absent") and "agent-eval data" in found["ALFWorld's games"]


def test_each_failure_comes_with_its_fix(server, monkeypatch):
    for module in ("vizdoom", "torch", "ray", "wandb", "textworld", "transformers"):
        Path(f"{module}.py").write_text("raise ImportError('libfoo.so is missing')")
    Path("nvidia-smi").write_text("#!/bin/sh\necho 'GPU 0: Test (UUID: 1)'")
    Path("nvidia-smi").chmod(0o755)
    monkeypatch.setenv("PYTHONPATH", str(Path.cwd()))
    monkeypatch.setenv("PATH", f"{Path.cwd()}:{os.environ['PATH']}")
    monkeypatch.delenv("CUDA_VISIBLE_DEVICES", raising=False)
    write_game(games := Path(os.environ["ALFWORLD_DATA"]), "valid_seen/pick_and_place_simple-Key-None-Shelf-1/trial_1")
    (games / "train_hard.jsonl").touch()
    done = cli(
        "doctor", "--model", "other", *(f"--base-url={u}" for u in (server.url, server.root, "http://127.0.0.1:1"))
    )
    fixes = {
        "Doom": "--force-reinstall vizdoom",
        "ALFWorld's games": "unzip it into",
        "Extra ray": "pip install '.[ray]'",
        "NVIDIA GPU": "torch cannot use GPU 0: Test.",
        server.url: "Pass --model scripted",
        server.root: "ends in /v1",
        "http://127.0.0.1:1": "Start it",
    }
    assert done.returncode == 1 and "Traceback" not in done.stderr
    for subject, fix in fixes.items():
        assert lines(done)[subject].startswith("failed") and fix in lines(done)[subject]
