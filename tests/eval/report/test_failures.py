import pytest

from agent_eval.agents.episode import Episode, Step
from agent_eval.eval.analysis.failures import CAUSES, outcome, step_faults
from support.play import ROOT


def steps(letters):
    """`.` a new move, `a` and `b` two moves that recur, `n` no action, `x` not admissible, `c` cut off with no action,
    `l` cut off after a good action, `f` one action on a new frame, `F` on the same frame, `u` on an unrecorded one."""
    for index, letter in enumerate(letters):
        action = None if letter in "nc" else letter
        yield Step.model_construct(
            observation=None if letter in "fFu" else "room" if letter in "ab" else f"room {index}",
            frame_sha256={"f": str(index), "F": "wall"}.get(letter),
            action=action,
            parsed_by="tag",
            action_admissible=action and letter != "x",
            finish_reason="length" if letter in "cl" else "stop",
        )


@pytest.mark.parametrize(
    ("letters", "ending", "expected"),
    [
        ("nnnn.", "won", "won"),
        ("nnnnn", None, "error"),
        ("", None, "error"),
        ("......", "step_cap", "out_of_rounds"),
        ("......", "death", "died"),
        ("......", "timeout", "timed_out"),
        ("......", "drowned", "other"),
        ("nn....", "step_cap", "no_action"),
        ("nn.....", "step_cap", "out_of_rounds"),
        ("nn....", "death", "no_action"),
        ("xx....", "step_cap", "not_admissible"),
        ("cc....", "step_cap", "cut_off"),
        ("llllll", "step_cap", "out_of_rounds"),
        ("nxx......", "step_cap", "not_admissible"),
        ("xnc......", "step_cap", "cut_off"),
        ("xn....", "step_cap", "no_action"),
        ("xxxxxaaaaaaaaaa", "step_cap", "not_admissible"),
        ("aaaaaaaaa", "step_cap", "loop"),
        ("aaaaaaaa", "step_cap", "out_of_rounds"),
        ("....ababababab", "step_cap", "loop"),
        ("ababab.aba.b", "step_cap", "loop"),
        ("aaaaaaaaaaaa...", "step_cap", "out_of_rounds"),
        ("FFFFFFFFFFFF", "timeout", "loop"),
        ("ffffffffffff", "death", "died"),
        ("uuuuuuuuuuuu", "death", "died"),
    ],
)
def test_an_episode_gets_the_first_cause_that_fits(letters, ending, expected):
    status = "ok" if ending else "error"
    episode = Episode.model_construct(status=status, success=ending == "won", ending=ending, steps=list(steps(letters)))
    assert outcome(episode) == expected


def test_each_step_has_at_most_one_fault():
    expected = [None, "no_action", "not_admissible", "cut_off", None, "repeat", None]
    assert step_faults(list(steps("anxclab"))) == expected


def test_the_manual_states_the_rules_as_the_page_does():
    table = "\n".join(f"| {cause.label} | {cause.rule} |" for cause in CAUSES.values())
    assert table in (ROOT / "docs/reference/report.md").read_text()
