"""The plots draw the summary's numbers."""

import pytest

from agent_eval.eval import load_run
from agent_eval.eval.output.report import charts, read_contents
from agent_eval.eval.output.report.plots import draw_plots
from support.reports import edited_copy


def plots_of(*folders):
    with charts.style():
        return {plot.name: plot.figure for plot in draw_plots(read_contents(folders).arms)}


def curves(figure):
    names = [text.get_text() for text in figure.legends[0].texts]
    points = ([(round(x), y) for x, y in line.get_xydata()] for line in figure.axes[0].lines)
    return dict(zip(names, points, strict=True))


def test_a_text_run_has_its_plots_and_they_leave_out_the_error(household):
    plots = plots_of(household)
    assert set(plots) == {
        *("success-alfworld_demo", "task-types-alfworld_demo", "spread-rounds"),
        *("actions", "failures", "reply-tokens", "model-time"),
    }
    bars = [(round(bar.get_center()[0]), bar.get_height()) for bar in plots["spread-rounds"].axes[0].patches]
    assert bars == [(4, 1), (12, 4)]
    assert [bar.get_width() for bar in plots["failures"].axes[0].patches] == [0.2] * 4


def test_a_score_stands_at_the_tokens_of_the_trials_that_it_covers(tries):
    plots = plots_of(tries)
    once, _, thrice, _ = (line.get_xydata().tolist() for line in plots["tokens-alfworld_seen"].axes[0].lines)
    assert once == [[26, 0.25]] and thrice == [pytest.approx([x + 0.91, y]) for x, y in ((26, 0.25), (45.5, 0.5))]
    assert [row[1:3] for row in plots["tokens-alfworld_seen"].numbers[1:]] == [[26, 0.25], [26, 0.25], [45.5, 0.5]]
    assert curves(plots["trials-alfworld_seen"]) == {"thrice": [(1, 0.25), (2, 0.5)]}
    assert sum(bar.get_height() for bar in plots["spread-rounds"].axes[1].patches) == 4


def test_a_score_stands_with_its_interval_between_floor_and_expert(corridor):
    folder = edited_copy(corridor / "ahead", lambda manifest, _: manifest.update(baselines=["random", "expert"]))
    for name, value in (("random", -50), ("expert", 2000)):

        def set_returns(_, episodes, value=value):
            episodes[:] = [episode | {"return": value} for episode in episodes]

        edited_copy(corridor / "ahead", set_returns, to=folder / "baselines" / name)
    own = load_run(folder).summary.splits["deadly_corridor"].return_
    axes = plots_of(folder)["return-deadly_corridor"].axes[0]
    assert [line.get_xdata()[0] for line in axes.lines if line.get_marker() == "o"] == [2000, own.mean, -50]
    assert list(axes.collections[1].get_segments()[0][:, 0]) == [own.low, own.high]
    assert [(band.get_x(), band.get_width()) for band in axes.patches] == [(-50, 2050)]


def test_arms_that_differ_only_in_latency_share_a_line(corridor):
    mean = {arm.name: arm.summary.splits["deadly_corridor"].return_.mean for arm in read_contents([corridor]).arms}
    assert curves(plots_of(corridor)["latency-deadly_corridor"]) == {
        "ahead / late": [(0, mean["ahead"]), (6, mean["late"])],
        "turns": [(0, mean["turns"])],
    }


@pytest.mark.parametrize(("mode", "split_up"), [("mixed:0,6", True), ("uniform:0,6", False)])
def test_only_mixed_mode_is_split_by_latency(corridor, mode, split_up):
    def mix(manifest, episodes):
        manifest["config"]["latency"] = mode
        episodes[1]["latency_tics"] = 6

    plots = plots_of(edited_copy(corridor / "ahead", mix))
    assert ("latency-deadly_corridor" in plots) == split_up
