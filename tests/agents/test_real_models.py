"""Real small models, in process and behind a real server."""

import socket
import subprocess
import sys
from pathlib import Path

import pytest

from support.play import free_port, play, wait_for

SMOLLM = "HuggingFaceTB/SmolLM2-135M-Instruct"


def test_smolvlm_answers_the_default_template_with_actions():
    result = play(model="smolvlm", backend="transformers", env="deadly_corridor", episodes=1, max_steps=2)
    (episode,) = result.episodes()
    assert episode.rounds == 2 and all(step.action for step in episode.steps)
    assert result.manifest.model.details["image"]["do_image_splitting"] is False
    assert episode.steps[0].prompt_tokens < 300 and len(result.manifest.model.revision) == 40


@pytest.fixture
def served_smollm(tmp_path):
    port = free_port()
    command = [Path(sys.executable).with_name("transformers"), "serve", SMOLLM, "--host", "127.0.0.1", "--port", port]
    log = tmp_path / "serve.log"

    def listening():
        assert process.poll() is None, log.read_text()
        with socket.socket() as probe:
            return probe.connect_ex(("127.0.0.1", port)) == 0

    with log.open("w") as output:
        process = subprocess.Popen(
            [*map(str, command), "--device=cpu", "--dtype=float32"], stdout=output, stderr=output
        )
    try:
        wait_for(listening, timeout_s=300)
        yield f"http://127.0.0.1:{port}/v1"
    finally:
        process.terminate()
        process.wait()


def test_smollm_plays_the_same_in_process_and_through_transformers_serve(served_smollm):
    settings = {"model": "smollm", "env": "alfworld_demo", "episodes": 1, "max_steps": 3, "max_tokens": 16}
    plays = [
        next(play(**settings, **where, temperature=0).episodes())
        for where in ({"backend": "transformers", "device": "cpu"}, {"base_url": served_smollm})
    ]
    local, served = ([(step.reply, step.prompt_tokens, step.finish_reason) for step in p.steps] for p in plays)
    assert local == served and len(local) == 3 and all(reply for reply, _, _ in local)
