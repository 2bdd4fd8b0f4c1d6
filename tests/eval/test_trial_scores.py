"""Scores of agents that get several trials of a task."""

import pytest

from agent_eval.eval import InputError, compare, load_run
from agent_eval.eval.analysis.statistics import success_rate
from agent_eval.eval.cli.compare import print_comparison
from agent_eval.eval.cli.results import report_run
from agent_eval.eval.output import comparison_formats
from support.records import FAILED, reverse_lines, write_run

LEARNS = [[1], *[[0, 1]] * 2, *[[0, 0, 1]] * 5, *[[0, 0, 0]] * 2]


def tries(name, results, trials=3):
    return write_run(name, results, recorded={"trials": trials})


def test_scores_are_of_the_first_trial_and_calls_of_all(capsys):
    run = load_run(tries("out", LEARNS))
    summary, split = run.summary, run.summary.splits["alfworld_seen"]
    assert split.success.mean == split.return_.mean == summary.metrics["bench/alfworld_seen/env_done/mean@1"] == 0.1
    expected = [success_rate([[1]] * wins + [[0]] * (10 - wins)) for wins in (1, 3, 8)]
    assert [within.success for within in split.success_within] == expected
    assert summary.metrics["bench/alfworld_seen/success_within_trials/3"] == 0.8
    assert (summary.scored, summary.calls, summary.tokens.prompt, split.calls, split.prompt_tokens) == (
        10,
        52,
        520,
        5.2,
        52,
    )
    assert report_run(run, as_json=False) == 0
    text = " ".join(capsys.readouterr().out.split())
    assert "That is the first trial. Success within 3 trials is 80.0%." in text
    reverse_lines(run.folder)
    assert load_run("out").summary == summary


def test_a_trial_with_no_score_is_neither_a_loss_nor_left_out(capsys):
    run = load_run(tries("out", [[1], [0, 1], [0, 0, FAILED], [0, 0]]))
    _, second, third = run.summary.splits["alfworld_seen"].success_within
    assert (second.success.mean, second.bounds, third.success) == (0.5, None, None)
    assert (third.bounds.worst, third.bounds.best) == (0.5, 1)
    assert report_run(run, as_json=False) == 1 and "no score for 2 of the scored" in capsys.readouterr().err
    comparison = compare(write_run("base", [0] * 4), "out")
    assert not comparison.complete and "no score for 2 of the scored" in comparison_formats.to_markdown(comparison)
    assert list(comparison.contrasts[0].success_within) == [2]
    assert comparison.contrasts[0].verdict.endswith("Some later trials have no score.")


def test_a_verdict_is_on_the_first_trial_and_names_unequal_tries(capsys):
    comparison = compare(write_run("base", [1] + [0] * 9), tries("out", LEARNS))
    (found,) = comparison.contrasts
    assert (found.outcome, found.success.difference.mean, found.calls.arm) == ("no_difference", 0, 5.2)
    assert found.verdict.endswith(
        "This verdict is on the first trial alone. The tries are unequal: the arm has 3 trials and the baseline 1. "
        "Within 3 trials, success rose by 70.0 points (p = 0.018)."
    )
    assert found.success_within[3].arm == load_run("out").summary.splits["alfworld_seen"].success_within[2].success
    print_comparison(comparison)
    assert "In 2 trials 10.0% 30.0% +20.0" in " ".join(capsys.readouterr().out.split())
    assert '"success_within_3_trials"' in comparison_formats.to_csv(comparison)


def test_later_trials_are_adjusted_over_all_arms():
    runs = tries("base", [[0, 0]] * 10, 2), tries("same", [[0, 1]] * 10, 2), tries("more", LEARNS)
    same, more = compare(*runs).contrasts
    assert "unequal" not in same.verdict and "unequal" in more.verdict
    assert (list(same.success_within), same.success_within[2].p_adjusted) == ([2], 2 * 2 / 2**10 / 0.85)


def test_a_later_trial_with_two_scores_is_refused():
    file = tries("out", [[0, 1]]) / "episodes.jsonl"
    file.write_text(file.read_text() + file.read_text().splitlines(keepends=True)[1])
    with pytest.raises(InputError, match="with two scores"):
        compare("out", write_run("other", [0]))
