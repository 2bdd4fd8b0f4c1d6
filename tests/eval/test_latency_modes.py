"""Every mode through the whole harness.

A scripted delay is a floor on the time that a busy machine measures, so no test here puts a ceiling on it.
"""

import itertools
import json
import math
import re
import threading
from pathlib import Path

import pytest

from agent_eval.eval import InputError
from support.plain_doom import replayed_return
from support.play import cli, play
from support.server import completion, refusal

MOVES = ["MOVE_FORWARD", "MOVE_FORWARD + MOVE_LEFT", "TURN_RIGHT + MOVE_FORWARD", "TURN_LEFT + ATTACK"]


@pytest.fixture
def ask(server):
    def run(delay_s=0.0, **settings):
        moves = itertools.cycle(MOVES)
        server.respond = lambda _: completion(next(moves), delay_s=delay_s)
        defaults = {"prompt": "mixed", "episodes": 1, "max_steps": 6, "skill": 1}
        return play(model="scripted", base_url=server.url, env="deadly_corridor", **defaults | settings)

    return run


def told(server):
    return [int(re.search(r"latency is (\d+) raw", json.dumps(request))[1]) for request in server.requests]


def delays(episode):
    return [step.tic_applied - step.tic_observed for step in episode.steps]


@pytest.mark.parametrize("capacity", [1, "unlimited"])
@pytest.mark.parametrize("latency", ["100ms", "mixed:3,9", "uniform:0,14", "normal:5,3"])
def test_the_model_is_told_the_drawn_latency_that_applies_and_the_record_replays(latency, capacity, ask, server):
    (episode,) = ask(latency=latency, capacity=capacity, max_steps=15).episodes()
    assert told(server) == delays(episode) == [step.told_latency_tics for step in episode.steps]
    assert (len(set(delays(episode))) > 1) == latency.startswith(("uniform", "normal"))
    assert episode.dropped_frames + episode.rounds == math.ceil(episode.tics / 4)
    assert replayed_return(episode, skill=1) == pytest.approx(episode.return_)


def test_the_told_latency_can_differ_from_the_true_one(ask, server):
    (episode,) = ask(latency=6, told_latency="50ms").episodes()
    assert (set(told(server)), set(delays(episode))) == ({2}, {6})


@pytest.mark.parametrize("capacity", [None, "unlimited"])
@pytest.mark.parametrize("mode", ["measured", "realtime"])
def test_timed_modes_record_the_servers_delay_and_replay(mode, capacity, ask, server):
    result = ask(0.29, latency=mode, capacity=capacity)
    (episode,) = result.episodes()
    assert result.manifest.config.concurrency == 1 and episode.rounds == 6
    assert all(11 <= step.latency_tics == math.ceil(step.model_s * 35) for step in episode.steps)
    observed = [step.tic_observed for step in episode.steps]
    if capacity is None:
        assert observed[1:] == [math.ceil(step.tic_applied / 4) * 4 for step in episode.steps[:-1]]
        assert told(server)[:2] == [0, episode.steps[0].latency_tics]
        assert result.summary.splits["deadly_corridor"].latency.dropped_frames == episode.tics // 4 - 6 >= 12
    else:
        assert observed == [0, 4, 8, 12, 16, 20] and episode.dropped_frames == 0
    if mode == "realtime":
        assert episode.ended_at - episode.started_at >= episode.tics / 35 and episode.max_lag_s > 0
        assert (max(step.in_flight for step in episode.steps) > 1) == (capacity == "unlimited")
    assert replayed_return(episode, skill=1) == pytest.approx(episode.return_)


def test_in_realtime_the_game_ends_while_the_model_thinks(ask):
    (episode,) = ask(4.5, latency="realtime", skill=5, seed=1).episodes()
    assert (episode.ending, episode.rounds) == ("death", 1) and episode.steps[0].tic_applied > episode.tics
    assert replayed_return(episode, skill=5) == pytest.approx(episode.return_)


def test_a_wait_to_retry_is_not_latency_and_spoils_a_realtime_episode(ask, server):
    server.queued = [refusal(503, "busy", retry_after="2")]
    (episode,) = ask(latency="measured", max_steps=1).episodes()
    assert episode.ended_at - episode.started_at - episode.steps[0].latency_tics / 35 > 2
    server.queued = [refusal(503, "busy", retry_after="1")]
    spoilt, clean = ask(latency="realtime", max_steps=1, episodes=2).episodes()
    assert (spoilt.status, clean.status) == ("error", "ok") and "--latency measured" in spoilt.error


def test_episodes_that_share_the_model_are_reported(server):
    both_there = threading.Barrier(2, timeout=60)
    server.respond = lambda _: (both_there.wait(), completion("NOOP"))[1]
    settings = {"latency": "measured", "episodes": 2, "max_steps": 1, "concurrency": 2}
    result = play(model="scripted", base_url=server.url, env="deadly_corridor", **settings)
    split = result.summary.splits["deadly_corridor"]
    assert split.latency.most_in_flight == 2 and "2 requests shared the model" in split.notes[-1]


def test_baselines_and_later_runs_draw_from_recorded_times(ask):
    timed = ask(0.1, latency="measured", baselines=True, out="timed")
    times = set(delays(next(timed.episodes())))
    later = play(model="random", env="deadly_corridor", latency="recorded:timed", capacity=1, episodes=1, out="later")
    assert set(delays(next(later.episodes()))) <= times == set(map(int, later.manifest.latency_pool))
    expert = json.loads(Path("timed/baselines/expert/run.json").read_text())
    assert (expert["latency_pool"], expert["config"]["capacity"]) == (later.manifest.latency_pool, 1)
    with pytest.raises(InputError, match="no recorded times"):
        play(model="random", env="deadly_corridor", latency="recorded:later")


def test_results_are_broken_down_by_latency():
    settings = ("--model", "constant:MOVE_FORWARD", "--env", "deadly_corridor", "--episodes", 8, "--capacity", 1)
    done = cli(*settings, "--latency", "mixed:0,6", "--out", "out")
    episodes = [json.loads(line) for line in Path("out/episodes.jsonl").read_text().splitlines()]
    split = json.loads(Path("out/summary.json").read_text())["splits"]["deadly_corridor"]
    assert list(split["by_latency"]) == ["0", "6"]
    for tics, score in split["by_latency"].items():
        returns = [episode["return"] for episode in episodes if episode["latency_tics"] == int(tics)]
        assert score["return"]["mean"] == pytest.approx(sum(returns) / len(returns))
    assert "Mean latency" in done.stdout and f"{split['latency']['dropped_frames']} frames dropped" in done.stdout


def test_a_local_model_is_not_charged_for_our_queue():
    with pytest.raises(InputError, match="needs --capacity 1"):
        play(model="smolvlm", backend="transformers", env="deadly_corridor", latency="realtime", capacity="unlimited")
