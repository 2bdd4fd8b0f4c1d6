"""An episode goes on from its last recorded step, and is never drawn twice."""

import asyncio
import itertools
import json
import random
import threading
from pathlib import Path

import pytest

from agent_eval.eval import AgentEvalError, load_run, resume
from agent_eval.eval.output.replay.replayer import Replayer
from agent_eval.eval.record import folder as storage
from agent_eval.eval.record.journal import read_journals
from support.play import flags, play, start_cli, wait_for
from support.recovery import outcome, steady_reply
from support.server import completion, refusal, text_of

DEMO = {"env": "alfworld_demo", "episodes": 1}
DOOM = {"env": "deadly_corridor", "episodes": 1, "max_steps": 4}
PLAYS, IN_FLIGHT, KILLS = 60, 4, 3


@pytest.fixture
def served(server):
    server.respond = steady_reply
    return {"model": "scripted", "base_url": server.url}


def fail_request(server, number, respond=steady_reply):
    server.requests.clear()
    server.respond = lambda request: refusal(400, "odd") if len(server.requests) == number else respond(request)


def wins_every_other_play(fails):
    """It ignores the seed. A win takes a few rounds, and a loss all of them."""
    winning = [step.action for step in next(play(model="expert", **DEMO).episodes()).steps]
    firsts, turn = itertools.cycle([winning[0], "inventory"]), threading.Lock()

    def respond(request):
        step, last = text_of(request).split("|")[:2]
        with turn:
            if fails(int(step)):
                return refusal(400, "maximum context length" if int(step) > 10 else "odd")
            return completion(next(firsts) if step == "0" else last if last == "inventory" else winning[int(step)])

    return respond


def two_lengths(served, plays):
    Path("prompt.jinja").write_text("{{ step }}|{{ history[-1].action if history }}|{{ observation }}")
    return served | DEMO | {"prompt": "prompt.jinja", "repeats": plays, "max_steps": 16, "concurrency": IN_FLIGHT}


def recorded_seeds(folder):
    episodes = [*load_run(folder).episodes(), *read_journals(Path(folder))]
    return {call.seed for episode in episodes for call in episode.all_calls()}


def test_kills_and_failures_do_not_move_the_score_and_no_recorded_step_is_asked_for_again(served, server):
    draw = random.Random(0)
    server.respond = wins_every_other_play(lambda _: draw.random() < 0.04)
    settings, on_record = two_lengths(served, PLAYS), set()
    for attempt in itertools.count():
        server.requests.clear()
        if attempt < KILLS:
            with start_cli(*(["resume", "out"] if attempt else [*flags(settings), "--out", "out"])) as harness:
                # Five refusals in a row, which the draw may give, stop a run by themselves.
                wait_for(lambda: len(server.requests) > 40 or harness.poll() is not None)
                harness.kill()
        else:
            summary = resume("out").summary
        assert not on_record & {request["seed"] for request in server.requests}
        assert on_record <= (on_record := recorded_seeds("out"))
        if attempt >= KILLS and summary.complete:
            break
    success = summary.splits["alfworld_demo"].success.mean
    # A kill loses the first replies in flight, of which at most every other one would have won.
    assert attempt > KILLS and abs(success - 0.5) * PLAYS <= KILLS * IN_FLIGHT / 2
    assert not Path("out/unfinished").exists()


def test_a_play_that_outgrows_the_context_window_never_gets_a_score(served, server):
    server.respond = wins_every_other_play(lambda step: step > 10)
    play(**two_lengths(served, 4), out="out")
    server.requests.clear()
    summary = resume("out").summary
    assert (summary.scored, summary.failed, len(server.requests)) == (2, 2, 2)


def test_a_reply_is_kept_though_its_step_was_not_finished(served, server):
    def respond(request):
        return completion('{"action": "look"}' if "response_format" in request else "<think>Hm.</think>")

    settings = served | DEMO | {"max_steps": 2, "decode": "constrained"}
    fail_request(server, 4, respond)
    (failed,) = play(**settings, out="out").episodes()
    assert [call.purpose for call in failed.all_calls()] == ["reason", "act", "reason"]
    (episode,) = resume("out").episodes()
    assert [[call.purpose for call in step.calls] for step in episode.steps] == [["reason", "act"]] * 2
    assert [step.prompt_tokens for step in episode.steps] == [20, 20] and len(server.requests) == 5


def test_a_torn_line_of_a_journal_costs_only_that_line(served, server):
    settings = served | DEMO | {"max_steps": 4}
    play(**settings, out="clean")
    server.requests.clear()
    server.respond = lambda request: steady_reply(request, delay_s=60 if len(server.requests) == 4 else 0)
    with start_cli(*flags(settings), "--out", "out") as harness:
        wait_for(lambda: len(server.requests) == 4)
        harness.kill()
    assert load_run("out").summary.paid_tokens == 3 * 12
    (journal,) = Path("out/unfinished").iterdir()
    journal.write_bytes(journal.read_bytes()[:-20])
    assert outcome(resume("out").folder) == outcome("clean") and len(server.requests) == 5


@pytest.mark.parametrize(("latency", "restarts"), [("measured", 0), ("realtime", 1)])
def test_only_a_realtime_episode_is_begun_again_and_is_counted(latency, restarts, served, server):
    fail_request(server, 3)
    play(**served, **DOOM, latency=latency, out="out")
    result = resume("out")
    (episode,) = result.episodes()
    assert (episode.status, episode.restarts, len(server.requests)) == ("ok", restarts, 5 + 2 * restarts)
    assert result.summary.paid_tokens == (4 + 2 * restarts) * 12


@pytest.mark.parametrize(
    ("change", "restarts", "asked"), [({"observation": "Another room."}, 1, 3), ({"finish_reason": "SAFETY"}, 0, 2)]
)
def test_a_step_that_the_game_does_not_repeat_or_that_was_no_play_is_not_kept(change, restarts, asked, served, server):
    fail_request(server, 3)
    play(**served, **DEMO, max_steps=3, out="out")
    line = json.loads(Path("out/episodes.jsonl").read_text())
    line["steps"][1] |= change
    Path("out/episodes.jsonl").write_text(json.dumps(line) + "\n")
    (episode,) = resume("out").episodes()
    assert (episode.status, episode.restarts, len(server.requests) - 3) == ("ok", restarts, asked)


def test_a_run_whose_folder_is_renamed_stops_and_resumes_under_the_new_name(served, server):
    play(**served, **DOOM, out="clean")

    def rename(request):
        if len(server.requests) == 4 + 2:
            Path("out").rename("moved")
        return steady_reply(request)

    server.respond = rename
    with pytest.raises(AgentEvalError, match="was moved or removed"):
        play(**served, **DOOM, out="out")
    assert not Path("out").exists() and outcome(resume("moved").folder) == outcome("clean")


def test_a_complete_run_that_cannot_be_locked_resumes_to_its_summary():
    """Root may write to a read-only folder, so a folder stands where the lock's file would be made."""
    summary = play(model="random", **DEMO, max_steps=1, out="out").summary
    Path("out/.lock").unlink(missing_ok=True)
    Path("out/.lock").mkdir()
    with pytest.raises(OSError), storage.locked(Path("out")):
        pass
    assert resume("out").summary == summary


def test_a_resumed_run_says_that_it_mixes_two_versions_of_the_parser(served, server, caplog):
    fail_request(server, 2)
    play(**served, **DEMO, max_steps=2, out="out")
    manifest = json.loads(Path("out/run.json").read_text())
    now = manifest["versions"].pop("parser")
    Path("out/run.json").write_text(json.dumps(manifest | {"format_version": 2}))
    resumed = resume("out").manifest
    assert (resumed.versions["parser"], resumed.later_versions) == ("1", [{"parser": now}])
    assert f"parser {now} (was 1)" in caplog.text


@pytest.mark.parametrize("latency", ["measured", "realtime"])
def test_expert_labels_are_for_the_true_delay(latency, served, server):
    server.respond = lambda _: completion("MOVE_FORWARD", delay_s=0.35 * (len(server.requests) % 2))
    result = play(**served, **DOOM | {"max_steps": 6}, latency=latency, expert_labels=True)
    (episode,) = result.episodes()
    assert any(step.told_latency_tics != step.delay_tics for step in episode.steps)
    assert [step.expert_action for step in episode.steps] == replayed_labels(result, episode)


def replayed_labels(result, episode):
    async def labels():
        async with Replayer(result) as replayer:
            return [moment.expert_action for moment in await replayer.play(episode, ask_expert=True)]

    return asyncio.run(labels())
