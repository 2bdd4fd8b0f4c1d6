"""What the summary holds beside the scores, and how it is printed."""

import json
from pathlib import Path

import pytest

from agent_eval.eval import load_run
from agent_eval.eval.cli.results import report_run
from support.play import play
from support.records import FAILED, UNPLAYED, write_run


@pytest.fixture
def shown(capsys):
    def show(results, **settings):
        report_run(load_run(write_run("out", results, **settings)), as_json=False)
        return json.loads(Path("out/summary.json").read_text()), " ".join(capsys.readouterr().out.split())

    return show


def test_a_return_that_is_the_success_is_printed_once(shown):
    summary, text = shown([1] + [0] * 133)
    assert summary["splits"]["alfworld_seen"]["return"] == summary["splits"]["alfworld_seen"]["success"]
    assert "0.7% [0.0%, 4.1%]" in text and "Return" not in text and "worst" not in text


def test_a_real_doom_player_that_never_wins_is_not_sure_to_never_win():
    (split,) = play(model="constant:NOOP", env="deadly_corridor", episodes=2, frames=False).summary.splits.values()
    assert split.return_.low == -116 and split.return_.high == pytest.approx(-116 + 2406 * split.success.high, abs=1)
    assert split.calls is None


def test_calls_and_reasoning_tokens_are_counted(shown):
    summary, text = shown([0, 1], rounds=3, step=lambda _: {"reasoning_tokens": 2}, restarts=2)
    assert summary["tokens"] == {"prompt": 60, "completion": 18, "cached": None, "reasoning": 12}
    assert (summary["calls"], summary["restarted"]) == (6, 2)
    assert "begun again: 2" in text and "6 calls, 60 tokens in, 18 out" in text


def test_an_ordinary_run_has_no_notes_and_no_reasoning_count(shown):
    summary, text = shown([0], step=lambda _: {"provider": "One", "finish_reason": "STOP"})
    assert "reasoning" not in summary["tokens"] and "begun again" not in text and "Providers: One" in text
    assert summary["notes"] == summary["splits"]["alfworld_seen"]["notes"] == []


@pytest.mark.parametrize(
    ("settings", "note"),
    [
        ({"step": lambda index: {"provider": "AB"[index]}}, "2 providers served this run"),
        ({"step": lambda index: {"finish_reason": ("length", "stop")[index]}}, "50% of its replies were cut off"),
        (
            {"step": lambda index: {"finish_reason": ("abort", None)[index]}},
            "1 of the scored steps (finish_reason abort)",
        ),
        (
            {"recorded": {"versions": {"parser": "1"}, "later_versions": [{"numpy": "9"}, {"parser": "2"}]}},
            "version 1 of the parser and was resumed with 2",
        ),
    ],
)
def test_what_may_have_changed_the_score_is_noted(shown, settings, note):
    summary, text = shown([0], **settings)
    (only,) = summary["notes"] + summary["splits"]["alfworld_seen"]["notes"]
    assert note in only and only in text


@pytest.mark.parametrize(
    ("recorded", "returns"),
    [({}, {"worst": (2200 - 3 * 116) / 5, "best": (2200 + 3 * 2290) / 5}), ({"return_range": None}, None)],
)
def test_an_incomplete_run_gives_the_worst_and_best_that_it_can_come_to(shown, recorded, returns):
    summary, text = shown([2280, -80, FAILED, UNPLAYED, UNPLAYED], env="deadly_corridor", recorded=recorded)
    split = summary["splits"]["deadly_corridor"]
    assert (split["success_bounds"], split["return_bounds"]) == ({"worst": 0.2, "best": 0.8}, returns)
    assert "Success can come to 20.0% at worst and 80.0% at best" in text
    assert ("Return can come to 370.4 at worst and 1814.0 at best" in text) == bool(returns)


def test_a_run_with_no_score_can_come_to_anything(shown):
    _, text = shown([FAILED])
    assert "Success can come to 0.0% at worst and 100.0% at best" in text and "Return" not in text
