import time

import pytest

from agent_eval.eval import InputError, resume, sweep
from support.play import cli, flags, play
from support.recovery import outcome, steady_reply
from support.server import Answer, completion, refusal

EPISODE_TOKENS = 3 * 12


@pytest.fixture
def demo(server):
    server.respond = steady_reply
    return {"model": "scripted", "base_url": server.url, "env": "alfworld_demo", "max_steps": 3}


def test_the_token_limit_stops_a_run_that_then_resumes(demo, server):
    limit = 3 * EPISODE_TOKENS + 1
    stopped = cli(*flags(demo), "--token-limit", limit, "--out", "out")
    assert stopped.returncode == 1 and f"reached --token-limit {limit}" in stopped.stderr
    assert "3 scored, 1 failed, 2 not played" in stopped.stderr and len(server.requests) == 10
    assert "agent-eval resume out --token-limit 240" in stopped.stderr
    with pytest.raises(InputError, match="has used 120 tokens, and its limit is 109"):
        resume("out")
    assert resume("out", token_limit=240).summary.paid_tokens == 6 * EPISODE_TOKENS
    assert outcome("out") == outcome(play(**demo).folder)


def test_a_limit_that_is_just_enough_costs_no_episode(demo):
    assert play(**demo, token_limit=6 * EPISODE_TOKENS).summary.complete


def test_the_limit_of_a_sweep_is_for_all_its_arms(demo, server):
    demo, grid = demo | {"out": "out"}, {"axes": {"history": [0, 1]}}
    stopped = sweep(base=demo | {"token_limit": 8 * EPISODE_TOKENS}, **grid)
    assert [run.summary.scored for run in stopped.runs.values()] == [6, 2]
    assert not sweep(base=demo | {"token_limit": 11 * EPISODE_TOKENS}, **grid).complete
    assert sweep(base=demo, **grid).complete and len(server.requests) == 12 * 3


def test_a_limit_is_not_ignored_where_the_server_counts_nothing(demo, server):
    server.respond = lambda _: Answer({"choices": [{"message": {"content": "look"}}]})
    summary = play(**demo, token_limit=10**6, out="out").summary
    assert len(server.requests) == 1 and "counts no tokens" in next(iter(summary.errors))
    assert cli("resume", "out", "--token-limit", "none").returncode == 0


def test_cost_follows_the_prices_and_leaves_out_cache_hits(demo, server):
    usage = {"prompt_tokens": 1000, "completion_tokens": 100, "prompt_tokens_details": {"cached_tokens": 400}}
    server.respond = lambda _: completion("look", usage=usage)
    priced = demo | {"episodes": 1, "prompt_price": 2, "reply_price": 10}
    assert play(**demo).summary.token_cost is None
    assert "cost 0.0090" in cli(*flags(priced)).stdout
    assert play(**priced, cached_price=0.5, cache="cache").summary.token_cost == pytest.approx(3 * 0.0024)
    assert play(**priced, cache="cache").summary.token_cost == 0
    with pytest.raises(InputError, match="both --prompt-price and --reply-price"):
        play(**demo, prompt_price=2)


def test_requests_and_further_tries_keep_to_the_rate_and_the_wait_is_not_the_models(demo, server):
    arrivals = []

    def busy_at_first(request):
        arrivals.append(time.monotonic())
        return refusal(503, "busy", retry_after_ms="1") if len(arrivals) == 1 else steady_reply(request)

    server.respond = busy_at_first
    episodes = list(play(**demo | {"max_steps": 1}, requests_per_minute=120).episodes())
    assert len(arrivals) == 7 and arrivals[-1] - arrivals[0] > 5 * 0.5
    last = max(episodes, key=lambda episode: episode.ended_at)
    assert last.ended_at - last.started_at - last.steps[0].model_s > 1


def test_an_arm_that_is_stopped_gives_its_room_to_the_next(demo, server):
    server.queued = [completion("look")] * 4 + [refusal(404, "gone")]
    result = sweep(base=demo | {"token_limit": 9 * EPISODE_TOKENS}, axes={"history": [0, 1]})
    assert [run.summary.complete for run in result.runs.values()] == [False, True]
