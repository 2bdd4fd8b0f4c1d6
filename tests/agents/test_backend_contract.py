"""What a model handle relies on, for every back end."""

import os
import sys
from pathlib import Path

import pytest

from agent_eval.agents.core import OWN_ENDINGS, Reply
from agent_eval.envs.errors import ModelError
from support.asking import ask_backend
from support.play import ROOT
from support.server import ScriptedServer, completion, refusal, text_of

TOO_LONG = "word " * 40_000


def with_a_window(request):
    return refusal(400, "maximum context length is 8192") if len(text_of(request)) > 8192 else completion("look")


@pytest.fixture(params=["openai", "two servers", "vllm", "transformers"])
def backend(request, server, tmp_path, monkeypatch):
    server.respond = with_a_window
    if request.param == "openai":
        yield {"model": "scripted", "backend": "openai", "base_url": server.url}
    elif request.param == "two servers":
        with ScriptedServer() as other:
            yield {"model": "scripted", "backend": "openai", "base_url": [server.url, other.url]}
    else:
        if request.param == "vllm" and Path(sys.executable).with_name("vllm").exists():
            pytest.skip("the real vllm would be started")
        (tmp_path / "vllm").write_text(
            f'#!/bin/sh\nexec "{sys.executable}" "{ROOT}/tests/support/vllm_stand_in.py" "$@"'
        )
        (tmp_path / "vllm").chmod(0o755)
        monkeypatch.setenv("PATH", f"{tmp_path}{os.pathsep}{os.environ['PATH']}")
        yield {"model": str(request.getfixturevalue("tiny_qwen")), "backend": request.param}


def test_a_back_end_replies_alike_each_time_and_raises_for_a_failure_and_then_goes_on(backend):
    info, (first, failure, again) = ask_backend("Play.", TOO_LONG, "Play.", max_tokens=4, **backend)
    assert info.id and info.backend == backend["backend"] and not info.privileged
    assert isinstance(first, Reply) and first.finish_reason in OWN_ENDINGS and first.text == again.text
    assert first.prompt_tokens > 0 and 0 < first.completion_tokens <= 4 and first.model_s > 0
    assert (first.action, first.retries, first.from_cache) == (None, 0, False)
    assert isinstance(failure, ModelError) and "Lower --history (now 2)" in str(failure)
