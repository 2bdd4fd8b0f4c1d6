"""The tables at the end of a run and of a sweep, in 80 columns."""

import re

import pytest
from hypothesis import given, strategies as st

from agent_eval.envs.terminal import stdout
from agent_eval.eval import compare, load_run
from agent_eval.eval.cli.compare import print_comparison
from agent_eval.eval.cli.results import print_results
from agent_eval.eval.cli.tables import print_table
from support.play import cli, play
from support.records import write_run


def printed(show, *arguments, **settings):
    with pytest.MonkeyPatch.context() as patch, stdout.capture() as capture:
        patch.setattr(stdout, "_width", 80)
        show(*arguments, **settings)
    return capture.get()


numbers = st.floats(-1e5, 1e5).map("{:+,.1f}".format)
cells = st.tuples(numbers, numbers, numbers).map(lambda three: (three[0], f"[{three[1]}, {three[2]}]"))


@given(st.lists(cells, min_size=1, max_size=9), st.integers(1, 150), st.booleans())
def test_no_number_and_no_interval_is_broken_however_wide_the_table(row, name_length, right):
    headings = ["Arm", *(f"split_{at} [95% CI]" for at in range(len(row)))]
    text = printed(print_table, headings, [["x" * name_length, *map(" ".join, row)]], numbers=right)
    assert max(map(len, text.splitlines())) <= 80 and "…" not in text
    assert all(text.count(part) >= 1 for cell in row for part in cell)


def test_a_run_opens_with_its_deciding_metric():
    folder = write_run("run", [2280, -80, 14], env="deadly_corridor", recorded={"deciding_metric": "return"})
    _, headings, _, row, *_ = printed(print_results, load_run(folder)).splitlines()
    assert re.search(r"Return \[95% CI\] +Success", headings) and re.search(r" 3 +738\.0 \[", row)


def test_a_sweep_opens_with_its_verdicts_and_shows_a_diff_only_on_request(server):
    same = {"model": "scripted", "base_url": server.url, "env": "basic", "episodes": 2, "max_steps": 1}
    folders = [play(**same, prompt=prompt, out=prompt).folder for prompt in ("default", "reasoning")]
    text = printed(print_comparison, compare(*folders))
    assert re.match(r"reasoning +no difference", text.split("─\n")[1]) and max(map(len, text.splitlines())) <= 80
    assert "--diff shows how" in text and "@@" not in text
    assert "@@" in cli("compare", *folders, "--diff").stdout
