"""The clock and the modes, without a game."""

import itertools
import random
from statistics import fmean, stdev

import pytest
from hypothesis import given, strategies as st

from agent_eval.envs.latency.clock import ActionClock, dropped_frames
from agent_eval.envs.latency.delays import Delays
from agent_eval.envs.latency.modes import parse_latency, to_tics

LATENCIES = st.lists(st.integers(0, 20), min_size=1, max_size=12)
SKIPS = st.integers(1, 6)
CAPACITIES = st.sampled_from([1, "unlimited"])


def plain_model(latencies, frame_skip, capacity):
    """The rules, one tic at a time. Decision i's action is i, and the episode ends at the frame after the last."""
    waiting, held, timeline, shown, applied, dropped = [], None, [], [], {}, 0

    def take_effect():
        nonlocal held
        while waiting and waiting[0][0] <= tic:
            held = waiting.pop(0)[1]
            applied[held] = tic

    for tic in itertools.count():
        take_effect()
        if tic % frame_skip == 0:
            if capacity == 1 and waiting:
                dropped += 1
            elif len(shown) == len(latencies):
                return timeline, shown, applied, dropped
            else:
                waiting.append((tic + latencies[len(shown)], len(shown)))
                shown.append(tic)
                take_effect()
        timeline.append(held)


@given(LATENCIES, SKIPS, CAPACITIES)
def test_the_clock_agrees_with_a_plain_model(latencies, frame_skip, capacity):
    clock = ActionClock(frame_skip, capacity, None)
    timeline, shown, applied, dropped = [], [], {}, 0
    for action, latency in enumerate(latencies):
        shown.append(clock.tic)
        applied[action] = clock.submit(action, latency)
        tics = list(clock.advance())
        timeline += tics
        dropped += dropped_frames(len(tics), frame_skip)
    applied = {action: tic for action, tic in applied.items() if tic <= clock.tic}
    assert (timeline, shown, applied, dropped) == plain_model(latencies, frame_skip, capacity)


@given(LATENCIES, SKIPS, CAPACITIES)
def test_answers_that_come_while_the_clock_runs_give_the_same_play(latencies, frame_skip, capacity):
    expected, expected_shown, _, _ = plain_model(latencies, frame_skip, capacity)
    clock = ActionClock(frame_skip, capacity, None)
    timeline, shown, answered = [], [0], 0
    while clock.tic < len(expected):
        while answered < len(shown) and shown[answered] + latencies[answered] <= clock.tic + 1:
            clock.submit(answered, latencies[answered])
            answered += 1
        timeline.append(next(clock.advance()))
        shown += [clock.tic] * clock.showing
    assert (timeline, shown[:-1]) == (expected, expected_shown)


@given(st.integers(0, 20), SKIPS, CAPACITIES)
def test_the_forecast_is_what_then_happens(latency, frame_skip, capacity):
    clock = ActionClock(frame_skip, capacity, None)
    timeline, forecasts = [], {}
    for action in range(30):
        forecasts[clock.tic] = clock.forecast(latency)
        clock.submit(action, latency)
        timeline += (tics := list(clock.advance()))
        assert len(tics) == clock.tics_between_frames(latency)
    assert all(timeline[tic : tic + latency] == forecast for tic, forecast in list(forecasts.items())[:10])


def test_300_ms_takes_effect_at_tic_11_and_the_next_frame_is_that_of_tic_12():
    clock = ActionClock(4, 1, "idle")
    assert clock.submit("act", to_tics(0.3)) == 11
    assert list(clock.advance()) == ["idle"] * 11 + ["act"]


@pytest.mark.parametrize(
    ("given", "tics"), [(2, 2), (" 0 ", 0), ("28.571428571428573ms", 1), ("29 MS", 2), ("100ms", 4), ("200ms", 7)]
)
def test_milliseconds_round_up(given, tics):
    assert parse_latency(given).draw(random.Random()) == tics


@pytest.mark.parametrize(
    ("given", "message"),
    [
        *((text, "should be tics") for text in ("-1", "fast", "1s", "0,2", "mixed:", "normal:3", "recorded:", "nan")),
        ("1.5", "whole tics"),
        ("uniform:6,0", "lower bound first"),
        ("uniform:50,200ms", "every value"),
        ("2101", "at most 2100"),
    ],
)
def test_a_bad_latency_says_what_is_wrong(given, message):
    with pytest.raises(ValueError, match=message):
        parse_latency(given)


def draws(spec, task="0", repeat=0, count=4000):
    episode = Delays(parse_latency(spec)).episode(task, repeat)
    return [episode.expect(tic=1000 * index) for index in range(count)]


def test_draws_follow_their_distribution():
    assert set(draws("uniform:0,6")) == set(range(7))
    assert set(draws("Uniform: 30ms, 100ms")) == {2, 3, 4}
    assert (fmean(draws("normal:6,2")), stdev(draws("normal:6,2"))) == pytest.approx((6, 2), abs=0.1)
    assert min(draws("normal:0,3")) == 0
    episodes = [set(draws("mixed:0,2,4", str(task), count=5)) for task in range(30)]
    assert all(len(latencies) == 1 for latencies in episodes) and set.union(*episodes) == {0, 2, 4}


def test_draws_are_seeded_by_task_and_repeat():
    assert draws("uniform:0,6") == draws("uniform:0,6") != draws("uniform:0,6", "1") != draws("uniform:0,6", "1", 1)


def test_the_estimate_follows_recent_times_across_episodes():
    delays = Delays(parse_latency("measured"))
    first = delays.episode("0", 0)
    assert (first.expect(0), first.settle(0, 0.3), first.expect(12)) == (0, 11, 11)
    for _ in range(8):
        first.settle(0, 0.1)
    assert delays.episode("1", 0).expect(0) == 4
