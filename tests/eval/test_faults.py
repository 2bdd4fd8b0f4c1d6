"""The real command against a real HTTP server: what servers do on the wire, and faults that other harnesses had."""

import json
import random
import threading
from collections import Counter
from pathlib import Path

import pytest

from agent_eval.agents.backends.connection import MAX_REPLY_BYTES
from agent_eval.eval import load_run
from support.play import cli
from support.recovery import outcome, steady_reply
from support.server import Answer, ScriptedServer, completion, refusal, text_of

SOON = {"retry_after_ms": "1"}
PASSING = [
    *(refusal(status, "busy", **SOON) for status in (408, 409, 429, 500, 502, 503)),
    Answer(None),
    Answer(b"<html><h1>502 Bad Gateway</h1></html>", 502, {"Content-Type": "text/html"}),
    Answer(b"<html>Please log in</html>", 200, {"Content-Type": "text/html"}),
    Answer(b'{"choices": [{"message": {"content": "<action>lo'),
    Answer(b'HTTP/1.1 200 OK\r\nContent-Length: 999\r\n\r\n{"choi', raw=True),
    Answer(b"SSH-2.0-OpenSSH\r\n\r\n", raw=True),
    Answer(b"not gzip", headers={"Content-Encoding": "gzip"}),
    Answer({"choices": []}),
    Answer({"error": {"message": "overloaded"}}),
    completion("look", delay_s=4),
]
DOOM = "--env deadly_corridor --skill 1 --concurrency 1"
DEMO = "--env alfworld_demo --concurrency 1"


def command(server, arguments, out="out"):
    done = cli("--model", "scripted", "--base-url", server.url, *arguments.split(), "--out", out)
    assert "Traceback" not in done.stderr
    return done


def steps(folder="out"):
    return [step for episode in load_run(folder).episodes() for step in episode.steps]


def test_with_a_fifth_of_requests_failing_the_result_is_that_of_a_clean_run(server):
    arguments = "--env alfworld_demo --repeats 4 --max-steps 12 --concurrency 24 --timeout-s 2 --retries 8"
    server.respond = steady_reply
    command(server, arguments, out="clean")
    draw, used, turn = random.Random(0), Counter(), threading.Lock()

    def flaky(request):
        with turn:
            if draw.random() >= 0.2:
                return steady_reply(request)
            used[kind := used.total() % len(PASSING)] += 1
            return PASSING[kind]

    server.respond = flaky
    assert command(server, arguments).returncode == 0
    assert len(used) == len(PASSING) and sum(step.retries for step in steps()) >= used.total() > 50
    assert outcome("out") == outcome("clean")


def test_reasoning_null_content_and_missing_usage_are_read_and_settings_are_sent(server):
    cached = {"prompt_tokens": 9, "completion_tokens": 1, "prompt_tokens_details": {"cached_tokens": 8}}
    server.queued = [
        refusal(400, "Unsupported parameter: 'max_tokens'. Use 'max_completion_tokens' instead."),
        completion("ATTACK", reasoning="one", usage=cached),
        completion(None, "length", reasoning_content="two"),
        completion("<think>three</think>NOOP"),
        Answer({"choices": [{"message": {"content": "four</think>TURN_LEFT"}}]}),
    ]
    done = command(server, f"{DOOM} --episodes 1 --max-steps 4 --no-thinking")
    read = [(step.action, step.reasoning) for step in steps()]
    assert read == [("ATTACK", "one"), (None, "two"), ("NOOP", "three"), ("TURN_LEFT", "four")]
    assert done.returncode == 0 and "max_completion_tokens" in done.stderr
    assert json.loads(Path("out/summary.json").read_text())["tokens"]["cached"] == 8
    sent = {"temperature": 0, "max_completion_tokens": 512, "chat_template_kwargs": {"enable_thinking": False}}
    assert sent.items() <= server.requests[-1].items()


def test_a_constraint_is_sent_as_a_schema_and_a_server_that_ignores_it_is_found_out(server):
    server.queued = [completion('{"action": "ATTACK"}'), completion("I would attack.")]
    done = command(server, f"{DOOM} --episodes 3 --max-steps 1 --decode constrained")
    schema = server.requests[0]["response_format"]["json_schema"]["schema"]
    assert len(schema["properties"]["action"]["enum"]) == 54
    assert done.returncode == 1 and "ignored the constraint" in done.stderr and len(server.requests) == 2


@pytest.mark.parametrize(
    ("answer", "fix"),
    [
        (refusal(401, "no"), "OPENAI_API_KEY"),
        (refusal(403, "no"), "OPENAI_API_KEY"),
        (refusal(404, "no"), "--base-url"),
        (refusal(429, "insufficient_quota"), "Add credit"),
        (refusal(400, "Unsupported value: 'temperature'"), "--omit temperature"),
        (refusal(400, "Unsupported parameter: 'seed'"), "--omit seed"),
        (refusal(400, "Unsupported parameter: 'stop'"), "--omit stop"),
        (refusal(400, "At most 1 image(s) may be provided in one prompt."), "Lower --history"),
    ],
)
def test_what_would_fail_again_is_asked_once_and_stops_the_run(answer, fix, server):
    server.respond = lambda _: answer
    done = command(server, f"{DEMO} --stop END")
    assert (done.returncode, len(server.requests)) == (1, 1)
    assert fix in done.stderr and ("agent-eval resume out" in done.stderr) == (answer.status != 400)


def test_a_wait_that_the_server_asks_for_is_kept_and_is_no_latency(server):
    server.queued = [refusal(429, "slow down", retry_after="2")]
    command(server, f"{DOOM} --episodes 1 --max-steps 1 --latency measured")
    (episode,) = load_run("out").episodes()
    assert episode.ended_at - episode.started_at - episode.steps[0].latency_tics / 35 > 1.9


@pytest.mark.parametrize(
    ("answers", "message"),
    [
        ([refusal(500, "<action>look</action>", **SOON)] * 6, "in 6 tries"),
        ([refusal(400, "maximum context length is 8 tokens, you sent 9")], 'you sent 9"}}). Lower --history (now 2)'),
        ([completion("a" * MAX_REPLY_BYTES)], "over the limit of 4 MiB"),
    ],
)
def test_a_failure_is_no_reply_has_no_score_and_is_counted_aloud(answers, message, server):
    server.queued = list(answers)
    done = command(server, f"{DEMO} --max-steps 1")
    assert done.returncode == 1 and "6 planned, 5 scored, 1 failed" in done.stderr and message in done.stderr
    failed = next(load_run("out").episodes())
    assert (failed.status, failed.success, failed.steps) == ("error", None, [])


@pytest.mark.parametrize("concurrency", [1, 8])
def test_a_server_that_stays_down_stops_the_run_early(concurrency, server):
    server.queued = [completion("look")] * 3
    server.respond = lambda _: refusal(503, "down", **SOON)
    done = command(server, f"--env alfworld_demo --repeats 50 --max-steps 1 --concurrency {concurrency}")
    summary = load_run("out").summary
    assert done.returncode == 1 and "stays down" in done.stderr and summary.failed <= 1 + concurrency
    server.respond = steady_reply
    assert cli("resume", "out").returncode == 0


def test_other_servers_take_over_from_one_that_stays_down(server):
    with ScriptedServer() as dying:
        dying.respond = lambda _: refusal(503, "down", retry_after_ms="100")
        done = command(server, f"--base-url {dying.url} --env alfworld_demo --repeats 9 --max-steps 1 --concurrency 8")
    assert done.returncode == 0 and "take over" in done.stderr and {step.server for step in steps()} == {0}


def test_each_game_is_played_once_a_repeat_with_its_own_seeds_and_every_round_is_counted(server):
    command(server, "--env alfworld_demo --repeats 2 --max-steps 3")
    episodes = list(load_run("out").episodes())
    assert len({(episode.task, episode.repeat) for episode in episodes}) == len(episodes) == 12
    assert sum(episode.rounds for episode in episodes) == len({request["seed"] for request in server.requests}) == 36


def test_two_prompts_meet_the_same_seeds_and_get_a_paired_test(server):
    server.respond = lambda request: completion("MOVE_FORWARD" if "latency" in text_of(request) else "NOOP")
    arguments = (
        "--env deadly_corridor --episodes 12 --skill 1 --frame-skip 20 --max-steps 9 --prompt base --prompt mixed"
    )
    done = cli("sweep", "--model", "scripted", "--base-url", server.url, *arguments.split(), "--json")
    (contrast,) = json.loads(done.stdout)["contrasts"]
    assert contrast["paired"] == 12 and contrast["verdict"].startswith("Better")
    arms = [list(load_run(arm["folder"]).episodes()) for arm in json.loads(done.stdout)["arms"]]
    before, after = ({(e.task, at): step.seed for e in arm for at, step in enumerate(e.steps)} for arm in arms)
    shared = before.keys() & after.keys()
    assert all(before[key] == after[key] for key in shared) and len({before[key] for key in shared}) == len(shared) > 36
    assert {request["seed"] for request in server.requests} == {*before.values(), *after.values()}


def test_doom_runs_headless_to_its_last_step_and_the_video_is_of_the_scored_episode(server):
    assert command(server, "--env deadly_corridor --episodes 1").returncode == 0
    (episode,) = load_run("out").episodes()
    assert episode.ending == "death" and episode.rounds == len(server.requests) and episode.steps[-1].reward < 0
    assert cli("replay", "out", "--video", "true.gif", "--tics", "0:2").returncode == 0
    episode.steps[1].action = "MOVE_BACKWARD"
    Path("out/episodes.jsonl").write_text(episode.model_dump_json() + "\n")
    assert cli("replay", "out", "--video", "false.gif", "--tics", "0:2").returncode == 1
    assert [file.name for file in Path().glob("*.gif")] == ["true.gif"]


def test_an_empty_data_folder_is_named_and_scores_nothing(server, tmp_path):
    done = command(server, "--env alfworld")
    assert done.returncode == 2 and str(tmp_path / "alfworld") in done.stderr and "unzip it" in done.stderr
    assert not Path("out").exists()


def test_the_expert_wins_every_real_game(real_games, monkeypatch):
    monkeypatch.setenv("ALFWORLD_DATA", str(real_games["0.4"]))
    splits = json.loads(cli("--model", "expert", "--env", "alfworld", "--json").stdout)["splits"].values()
    assert [(split["scored"], split["success"]["mean"]) for split in splits] == [(140, 1), (134, 1), (121, 1)]


@pytest.mark.parametrize(("wording", "used", "unused"), [("0.4", "move ", " in/on "), ("old", " in/on ", "move ")])
def test_few_shot_examples_follow_the_games_wording(wording, used, unused, real_games, server, monkeypatch):
    monkeypatch.setenv("ALFWORLD_DATA", str(real_games[wording]))
    command(server, "--env alfworld_unseen --episodes 1 --max-steps 1 --prompt react")
    assert used in text_of(server.requests[0]) and unused not in text_of(server.requests[0])


def test_a_key_that_the_server_echoes_reaches_no_record_log_or_page(server, monkeypatch):
    monkeypatch.setenv("OPENAI_API_KEY", key := "sk-secret-0123456789abcdef")
    server.queued = [completion(f"look {key}"), refusal(400, f"bad {key}")]
    said = [
        command(server, f"{DEMO} --max-steps 1 --watch --cache out/cache --api-key-env OPENAI_API_KEY"),
        cli("report", "out"),
    ]
    written = [file.read_text() for file in Path("out").rglob("*.*")]
    assert steps()[0].reply == "look ***" and len(written) > 5
    assert key not in "".join([*written, *(done.stdout + done.stderr for done in said)])
