import asyncio
import base64
import json
import threading
from pathlib import Path

import pytest

from agent_eval.eval import InputError, RunConfig, load_run, run, run_async
from support.play import cli, play
from support.server import completion

SHORT = {"env": "deadly_corridor", "episodes": 2, "max_steps": 3}


def test_results_do_not_depend_on_concurrency_and_seeds_are_distinct():
    def episodes(concurrency):
        result = play(model="random", **SHORT, repeats=2, concurrency=concurrency)
        return {(e.task, e.repeat): (e.return_, e.steps) for e in result.episodes()}

    alone = episodes(1)
    assert alone == episodes(3) and set(alone) == {("0", 0), ("0", 1), ("1", 0), ("1", 1)}
    assert len({step.seed for _, steps in alone.values() for step in steps}) == 12


def test_episodes_are_in_flight_together(server):
    all_there = threading.Barrier(3, timeout=60)
    server.respond = lambda _: (all_there.wait(), completion("NOOP"))[1]
    settings = {"episodes": 3, "max_steps": 1, "concurrency": 3, "retries": 0}
    assert play(model="scripted", base_url=server.url, env="deadly_corridor", **settings).summary.complete


def test_the_folder_holds_the_resolved_settings_and_what_was_sent(server):
    result = play(model="scripted", base_url=server.url, **SHORT | {"episodes": 1}, prompt="reasoning", out="out")
    manifest = json.loads(Path("out/run.json").read_text())
    resolved = {"skill": 5, "hud": True, "resolution": "320x240", "max_tokens": 512, "backend": "openai"}
    assert manifest["format_version"] == 6 and resolved.items() <= manifest["config"].items()
    assert "<think>" in manifest["template"]["source"] and "default" in manifest["template"]["parents"]
    assert {"agent-eval", "vizdoom"} <= set(manifest["versions"])
    (line,) = map(json.loads, Path("out/episodes.jsonl").read_text().splitlines())
    assert (line["task"], line["split"], line["status"], line["rounds"]) == ("0", "deadly_corridor", "ok", 3)
    assert line["return"] == sum(step["reward"] for step in line["steps"]) > 0
    sent = server.requests[2]["messages"][0]["content"][1]["image_url"]["url"].partition(",")[2]
    assert Path("out", line["steps"][2]["frame"]).read_bytes() == base64.b64decode(sent)
    assert json.loads(Path("out/summary.json").read_text()) == load_run("out").summary.model_dump()
    assert load_run("out") == result


@pytest.mark.parametrize("frames", [True, False])
def test_any_request_can_be_shown_again_after_its_template_is_gone(frames, server):
    Path("mine.jinja").write_text('{% extends "frames" %}{% block goal %}Run {{ step }}.{% endblock %}')
    play(model="scripted", base_url=server.url, **SHORT, prompt="mine.jinja", frames=frames, concurrency=1, out="out")
    Path("mine.jinja").unlink()
    assert Path("out/frames").exists() == frames
    shown = cli("prompts", "--run", "out", "--task", "1", "--step", "2", "--json")
    assert json.loads(shown.stdout) == server.requests[-1]["messages"]


def test_the_api_works_inside_a_running_event_loop():
    config = RunConfig(model="random", **SHORT)

    async def notebook_cell():
        return run(config), await run_async(config)

    blocking, awaited = asyncio.run(notebook_cell())
    assert blocking.summary.complete and blocking.summary.splits == awaited.summary.splits
    assert blocking.folder != awaited.folder


def test_a_torn_last_line_is_passed_over_and_other_damage_is_named():
    folder = play(model="random", **SHORT).folder
    file = folder / "episodes.jsonl"
    first, second = file.read_bytes().splitlines(keepends=True)
    file.write_bytes(first + second[:50])
    assert (load_run(folder).summary.scored, load_run(folder).summary.complete) == (1, False)
    file.write_bytes(first[:50] + b"\n" + second)
    with pytest.raises(InputError, match="line 1, is damaged"):
        load_run(folder)
    (folder / "run.json").write_text('{"format_version": 99}')
    with pytest.raises(InputError, match="newer agent-eval"):
        load_run(folder)
