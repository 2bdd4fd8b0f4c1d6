"""Real small models, in process and behind a real server."""

import socket
import subprocess
import sys
from pathlib import Path

import pytest
import torch

from support.in_process import SMOLLM, Reference, ask, picture, request
from support.play import free_port, play, wait_for

RULES = "You play a game, one action at a time. " * 4


def test_smolvlm_answers_the_default_template_with_actions():
    result = play(model="smolvlm", backend="transformers", env="deadly_corridor", episodes=1, max_steps=2)
    (episode,) = result.episodes()
    assert episode.rounds == 2 and all(step.action for step in episode.steps)
    assert result.manifest.model.details["image"]["do_image_splitting"] is False
    assert episode.steps[0].prompt_tokens < 300 and len(result.manifest.model.revision) == 40


def test_smollm_scores_and_writes_as_it_does_without_batch_or_cache():
    scored = request(RULES, "Which cabinet?", decode="score", tagged=True)
    free = request(RULES, "Say hello.", max_tokens=3)
    written, chosen = ask(SMOLLM, [free, scored])
    reference = Reference(SMOLLM)
    assert chosen.cached_tokens > 0 and written.text == reference.greedy(free)
    assert chosen.scores == pytest.approx(reference.scores(scored, "<action>{}</action>"), abs=1e-3)


def test_smolvlm_scores_as_it_does_without_batch_or_cache():
    model = "HuggingFaceTB/SmolVLM-256M-Instruct"
    scored = request(RULES, picture(1), "Act.", actions=("MOVE_FORWARD", "MOVE_FORWARD + ATTACK"), decode="score")
    _, chosen = ask(model, [request(RULES, "Say hello."), scored])
    assert chosen.cached_tokens > 0
    assert chosen.scores == pytest.approx(Reference(model).scores(scored, " {}<end_of_utterance>"), abs=1e-3)


@pytest.mark.skipif(not torch.cpu._is_avx512_bf16_supported(), reason="This CPU has no bfloat16 arithmetic")
def test_in_bfloat16_on_a_cpu_neither_batch_nor_cache_changes_a_bit():
    settings = {"decode": "score", "reasoning": True, "tagged": True, "temperature": 1, "max_tokens": 4}
    asked = [request(RULES, "Go on. " * (9 * n + 1), seed=n, episode=str(n), **settings) for n in range(3)]
    alone = ask(SMOLLM, *([each] for each in asked), dtype=None)
    together = ask(SMOLLM, asked[::-1], dtype=None)[::-1]
    assert [(r.text, r.scores) for r in alone] == [(r.text, r.scores) for r in together]
    assert alone[0].cached_tokens == 0 < together[0].cached_tokens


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
        for where in ({"backend": "transformers", "device": "cpu", "dtype": "float32"}, {"base_url": served_smollm})
    ]
    local, served = ([(step.reply, step.prompt_tokens, step.finish_reason) for step in p.steps] for p in plays)
    assert local == served and len(local) == 3 and all(reply for reply, _, _ in local)
