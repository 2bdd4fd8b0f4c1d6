"""Batches and reused prefixes change nothing beyond rounding, and a request's trouble stays its own."""

import asyncio
import threading
import time
from contextlib import contextmanager
from dataclasses import replace

import pytest
import torch

from agent_eval.agents.backends.in_process.chat import Chat
from agent_eval.agents.backends.in_process.device import Limits, limits_of
from agent_eval.agents.backends.in_process.packed import PackedRunner
from agent_eval.agents.backends.in_process.runner import Ask
from agent_eval.envs.errors import FatalModelError, ModelError, RefusedError, SettingError
from support.in_process import Reference, ask, opened, picture, request
from support.tiny_models import BATCHED, PLAIN, save_text_model

RULES = "These rules come first in every prompt, and they are longer than one block. "
CPU = limits_of(torch.device("cpu"))


def prompts(vision):
    """They share starts of several lengths. With images, two differ in nothing but pixels."""
    if not vision:
        return [(RULES, "a"), (RULES * 8, "b"), ("c",), (RULES * 8, "and more " * 9)]
    first, second, wide = picture(1), picture(2), picture(3, 640, 200)
    return [(RULES, first, RULES), (RULES, second, RULES), ("c",), (RULES, first, RULES, wide, second, "?")]


@contextmanager
def before_each_pass(hook):
    """Calls `hook` with the tokens of each forward pass of a tiny text model."""
    with torch.nn.modules.module.register_module_forward_pre_hook(
        lambda module, inputs: hook(inputs[0].flatten().tolist()) if isinstance(module, torch.nn.Embedding) else None
    ):
        yield


@pytest.mark.parametrize("name", [*BATCHED, *PLAIN])
def test_replies_and_scores_equal_those_without_batch_or_cache(name, tmp_path):
    folder = (BATCHED | PLAIN)[name](tmp_path / "model")
    splitting = name == "idefics3"
    reference = Reference(folder, splitting)
    free = [request(*parts, episode=str(n), max_tokens=3) for n, parts in enumerate(prompts(reference.vision))]
    scored = [request(*parts, decode="score") for parts in prompts(reference.vision)]

    async def mixed_waves():
        async with opened(folder, image_splitting=splitting) as backend:
            wave = [*free[:2], *scored[2:]], [*scored[:2], *free[2:]]
            replies = [reply for some in wave for reply in await asyncio.gather(*map(backend.complete, some))]
            return backend.info.details["path"], zip([*wave[0], *wave[1]], replies, strict=True)

    path, answered = asyncio.run(mixed_waves())
    assert path == "batched" if name in BATCHED else path.startswith("plain") and name in path
    cached = 0
    for asked, reply in answered:
        cached += reply.cached_tokens
        if asked in free:
            assert reply.text == reference.greedy(asked)
        else:
            assert reply.scores == pytest.approx(reference.scores(asked, "{}<|im_end|>"), abs=2e-3)
    assert (cached > 0) == (name in BATCHED)


@pytest.mark.parametrize(
    "limits",
    [replace(CPU, step_tokens=64), Limits(32, 4096, 16, 1024, 1, 2**30), Limits(32, 50, 16, 1024, 1, 2**30)],
    ids=["cpu, images cut by steps", "gpu", "gpu, images cut by steps"],
)
@pytest.mark.parametrize("vision", [False, True])
@torch.inference_mode()
def test_logits_equal_plain_ones_under_the_limits_of_each_device(vision, limits, tiny_model, tiny_qwen_vl):
    folder = tiny_qwen_vl if vision else tiny_model
    reference, own = Reference(folder), Reference(folder)
    runner, chat = PackedRunner(own.model, limits), Chat(own.processor, own.model)
    asked = [request(*parts, episode=str(n)) for n, parts in enumerate(prompts(reference.vision) * 2)]
    contexts = {runner.open(chat.encode(each.messages, None), each): each for each in asked}
    # The replies grow, outgrow their room, and have tokens taken back.
    for tokens in [(), (5,), (5, *range(60)), (5, 0, 9)]:
        waiting = dict.fromkeys(contexts, Ask(tokens))
        while waiting:
            for context, logits in runner.advance(waiting).items():
                if logits is not None:
                    expected = reference.logits(contexts[context], tokens)[-1]
                    torch.testing.assert_close(logits, expected, atol=1e-3, rtol=0)
                    del waiting[context]


def test_a_prefix_is_reused_up_to_the_first_image_that_differs(tiny_qwen_vl):
    waves = [[request(RULES, picture(seed), RULES)] for seed in (1, 1, 2)]
    first, same, other = ask(tiny_qwen_vl, *waves)
    image_start = len(f"?user\n{RULES}?")
    assert (first.cached_tokens, same.cached_tokens) == (0, (first.prompt_tokens - 1) // 32 * 32)
    assert other.cached_tokens == image_start // 32 * 32 and same.text == first.text != other.text


def test_requests_in_flight_share_passes_and_read_their_common_start_once(tiny_model):
    passes = []
    with before_each_pass(passes.append):
        replies = ask(tiny_model, [request(RULES * 4, str(n), max_tokens=30, episode=str(n)) for n in range(8)])
    written = sum(reply.completion_tokens for reply in replies)
    assert written > 150 and len(passes) < written / 2
    assert [reply.cached_tokens for reply in replies] == [0] + [288] * 7
    assert sum(map(len, passes)) == sum(r.prompt_tokens - r.cached_tokens + r.completion_tokens - 1 for r in replies)


def test_cudnn_attention_is_off_only_while_the_model_is_loaded(tiny_model):
    enabled, during = torch.backends.cuda.cudnn_sdp_enabled, set()
    with before_each_pass(lambda _: during.add(enabled())):
        ask(tiny_model, [request("a")])
    assert during == {False} and enabled()


def test_old_prefixes_are_forgotten(tiny_model):
    first, *others = (request(f"{n:03}{RULES}", max_tokens=1, episode=str(n)) for n in range(129))
    replies = ask(tiny_model, [first], [first], others, [first])
    assert replies[1].cached_tokens > 0 and replies[-1].cached_tokens == 0


def test_a_sampled_reply_depends_on_its_seed_and_not_on_its_company(tiny_model):
    asked = [request(RULES, "ab"[seed % 2], seed=seed, temperature=1, top_p=0.9, max_tokens=12) for seed in range(6)]
    texts = [reply.text for reply in ask(tiny_model, *([each] for each in asked), asked[::-1])]
    assert texts[:6] == texts[:5:-1] and len(set(texts)) == 6


def test_a_failure_stays_with_its_request(tiny_model):
    (tilde,) = Reference(tiny_model).tokens("~")

    def fail_on_tildes(tokens):
        if tokens.count(tilde) >= 9:
            raise RuntimeError("a kernel failed")

    good = request(RULES, max_tokens=20)
    with before_each_pass(fail_on_tildes):
        alone, before, long, broken, after = ask(
            tiny_model, [good], [good, request("x" * 3000), request("~" * 9), good]
        )
    assert before.text == after.text == alone.text
    assert (
        (type(long), type(broken)) == (RefusedError, ModelError)
        and "of 2048" in str(long)
        and "a kernel failed" in str(broken)
    )


def test_a_chat_template_that_refuses_fails_only_that_request(tmp_path):
    template = save_text_model(tmp_path / "model", "qwen2") / "chat_template.jinja"
    refusal = "{% if messages[0].content == 'no' %}{{ raise_exception('Roles must alternate') }}{% endif %}"
    template.write_text(refusal + template.read_text())
    refused, answered = ask(template.parent, [request("no"), request("yes")])
    assert type(refused) is SettingError and "Roles must alternate" in str(refused) and answered.completion_tokens


def test_a_cancelled_request_leaves_the_batch(tiny_model):
    passes, started, cancelled = [], threading.Event(), threading.Event()

    def hold(tokens):
        passes.append(tokens)
        started.set()
        cancelled.wait()

    async def cancel_one():
        async with opened(tiny_model) as backend:
            doomed = asyncio.ensure_future(backend.complete(request(RULES, max_tokens=1000)))
            await asyncio.to_thread(started.wait)
            doomed.cancel()
            await asyncio.wait([doomed])
            cancelled.set()
            return await backend.complete(request("stay"))

    with before_each_pass(hold):
        reply = asyncio.run(cancel_one())
    assert reply.text == Reference(tiny_model).greedy(request("stay"))
    assert sum(map(len, passes[1:])) == reply.prompt_tokens + reply.completion_tokens - 1


def test_time_in_the_queue_is_not_the_models(tiny_model):
    passes = []

    def slow_once(tokens):
        passes.append(tokens)
        time.sleep(0.5 * (len(passes) == 1))

    async def both():
        async with opened(tiny_model) as backend:
            started = time.perf_counter()
            # The first fills a whole step, so the second has no part in that one.
            replies = await asyncio.gather(*map(backend.complete, [request(RULES * 8), request("b")]))
            return *replies, time.perf_counter() - started

    with before_each_pass(slow_once):
        first, second, elapsed_s = asyncio.run(both())
    assert first.model_s >= 0.5 and 0 < second.model_s <= elapsed_s - 0.5


@pytest.mark.parametrize("fault", ["while reading", "while writing", "always"])
def test_running_out_of_memory_splits_the_batch_before_it_is_fatal(fault, tiny_model, caplog):
    def allocate(tokens):
        if {"while reading": len(tokens) > 100, "while writing": 2 < len(tokens) < 7, "always": True}[fault]:
            raise torch.OutOfMemoryError

    asked = [request(str(n), RULES * 2, seed=n, temperature=1, max_tokens=20) for n in range(6)]
    expected = [reply.text for reply in ask(tiny_model, asked)]
    with before_each_pass(allocate):
        replies = ask(tiny_model, asked)
    if fault == "always":
        assert all(type(reply) is FatalModelError and "out of memory" in str(reply) for reply in replies)
    else:
        assert [reply.text for reply in replies] == expected
    assert fault != "while writing" or "a batch now holds at most" in caplog.text
