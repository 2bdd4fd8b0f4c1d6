import os
import shutil
from pathlib import Path

from support.play import play
from support.server import Answer, completion, refusal

DOOM = {"model": "scripted", "env": "deadly_corridor", "episodes": 1, "max_steps": 2, "cache": "cache"}


def replies(result):
    return {(e.task, e.repeat): [(step.reply, step.action) for step in e.steps] for e in result.episodes()}


def test_a_second_run_asks_nothing_and_another_repeat_is_asked_afresh(server):
    server.respond = lambda _: completion(f"{len(server.requests)}. <action>ATTACK</action>")
    first, second = (play(**DOOM, base_url=server.url, parser=parser) for parser in ("lenient", "strict"))
    assert (first.summary.cache_hits, second.summary.cache_hits, len(server.requests)) == (0, 2, 2)
    assert replies(first) == replies(second)
    more = play(**DOOM, base_url=server.url, repeats=2)
    assert (more.summary.cache_hits, len(server.requests)) == (2, 4)
    assert replies(more)["0", 0] == replies(first)["0", 0] != replies(more)["0", 1]


def test_whatever_shapes_a_reply_is_in_the_key(server):
    server.pages["/v1/models"] = Answer(b"", 404)
    server.respond = lambda _: completion('{"action": "ATTACK"}')
    changes = [
        *({}, {"model": "other"}, {"base_url": f"{server.url}?v=2"}, {"prompt": "base"}, {"hud": False}),
        *({"temperature": 1}, {"max_tokens": 9}, {"top_p": 0.5}, {"stop": ["x"]}, {"thinking": False}),
        *({"omit": ["seed"]}, {"decode": "constrained"}, {"seed": 1}, {"image_format": "jpeg"}),
    ]
    for change in changes:
        assert play(**DOOM | {"base_url": server.url, "max_steps": 1} | change).summary.cache_hits == 0, change
    assert len(server.requests) == len(changes)


def test_failures_are_not_kept_and_a_damaged_entry_is_asked_again(server):
    server.queued = [refusal(400, "odd")]
    assert not play(**DOOM, base_url=server.url).summary.complete
    assert play(**DOOM, base_url=server.url).summary.cache_hits == 0
    next(Path("cache").rglob("*.json")).write_text('{"text": ')
    assert play(**DOOM, base_url=server.url).summary.cache_hits == 1


def test_it_is_off_when_the_model_is_timed(server, caplog):
    result = play(**DOOM, base_url=server.url, latency="measured")
    assert result.manifest.config.cache is None and not Path("cache").exists() and "cache is off" in caplog.text


def test_new_weights_in_the_same_folder_are_another_model(tiny_qwen):
    shutil.copytree(tiny_qwen, "model")
    settings = DOOM | {"model": "model", "env": "alfworld_demo", "backend": "transformers", "max_tokens": 2}
    assert [play(**settings).summary.cache_hits for _ in range(2)] == [0, 2]
    os.utime("model/model.safetensors")
    assert play(**settings).summary.cache_hits == 0
