"""The transformers back end on an NVIDIA GPU, against plain transformers on the CPU. Nothing here is downloaded."""

from pathlib import Path

import peft
import pytest
import torch

from support.in_process import Reference, ask, picture, request
from support.play import play
from support.tiny_models import BATCHED, PLAIN, save_adapter, save_text_model

pytestmark = pytest.mark.skipif(not torch.cuda.is_available(), reason="there is no CUDA device")
RULES = "These rules come first in every prompt. " * 3


@pytest.mark.parametrize("adapted", [False, True], ids=["whole", "adapter"])
@pytest.mark.parametrize("name", [*BATCHED, *PLAIN])
def test_replies_and_scores_equal_those_of_the_cpu_in_a_batch_and_alone(name, adapted, monkeypatch):
    # By default a float32 convolution, such as a vision tower's first layer, keeps only ten bits of each number.
    monkeypatch.setattr(torch.backends.cudnn, "allow_tf32", False)
    base = (BATCHED | PLAIN)[name](Path("base"))
    lora = peft.LoraConfig(r=4, target_modules=["q_proj", "v_proj"])
    adapter = save_adapter(Path("adapter"), base, lora) if adapted else None
    reference = Reference(base, adapter=adapter)
    middles = [picture(1), picture(2), picture(3, 640, 200)] if reference.vision else ["a", "b", RULES * 9]
    free = [request(RULES, middle, "?", max_tokens=4, episode=str(n)) for n, middle in enumerate(middles)]
    scored = [request(RULES, middle, "!", decode="score") for middle in middles]
    both = free + scored
    replies = ask(adapter or base, both, *([each] for each in both), device="cuda")
    for asked, reply in zip(both * 2, replies, strict=True):
        assert not isinstance(reply, Exception), reply
        if asked in free:
            assert reply.text == reference.greedy(asked)
        else:
            assert reply.scores == pytest.approx(reference.scores(asked, "{}<|im_end|>"), abs=2e-3)


def test_a_sampled_reply_depends_on_its_seed_and_not_on_its_company(tiny_qwen):
    asked = [request(RULES, seed=seed, temperature=1, top_p=0.9, max_tokens=12) for seed in range(6)]
    texts = [reply.text for reply in ask(tiny_qwen, *([each] for each in asked), asked, device="cuda")]
    assert texts[:6] == texts[6:] and len(set(texts)) == 6


@pytest.mark.parametrize("dtype", ["bfloat16", "float16"])
@pytest.mark.parametrize("decode", ["free", "constrained", "score"])
@pytest.mark.parametrize("env", ["deadly_corridor", "alfworld_demo"])
def test_both_worlds_are_played_on_the_gpu_by_default(env, decode, dtype, tiny_qwen_vl):
    Path("short.jinja").write_text("{{ image }}" if env == "deadly_corridor" else "{{ observation }}")
    settings = {"backend": "transformers", "prompt": "short.jinja", "episodes": 2, "max_steps": 2, "max_tokens": 4}
    result = play(model=str(tiny_qwen_vl), env=env, decode=decode, dtype=dtype, **settings)
    assert result.summary.scored == 2, result.summary.errors
    assert (result.manifest.model.details["device"], result.manifest.model.details["dtype"]) == ("cuda", dtype)


def test_a_full_gpu_splits_the_batch(caplog):
    """The keys and values of a request take 32 MiB, and there is room for fewer than eight."""
    wide = {"num_attention_heads": 8, "num_key_value_heads": 8, "head_dim": 256, "initializer_range": 0.05}
    model = save_text_model(Path("model"), "llama", **wide)
    asked = [request(f"{n:02}", RULES * 8, max_tokens=30, episode=str(n)) for n in range(16)]
    expected = [reply.text for reply in ask(model, asked, device="cuda")]
    torch.cuda.empty_cache()
    limit = torch.cuda.memory_reserved() + 2**28
    torch.cuda.set_per_process_memory_fraction(limit / torch.cuda.mem_get_info()[1])
    try:
        replies = ask(model, asked, device="cuda")
    finally:
        torch.cuda.set_per_process_memory_fraction(1.0)
    assert [getattr(reply, "text", reply) for reply in replies] == expected
    assert "a batch now holds at most" in caplog.text
