import random

import pytest
from scipy import stats
from scipy.special import stdtrit

from agent_eval.agents.core import PlayerInfo
from agent_eval.agents.episode import Episode
from agent_eval.envs.registry import make_world
from agent_eval.envs.settings import WorldSettings
from agent_eval.eval import RunConfig
from agent_eval.eval.analysis.metrics import Metrics
from agent_eval.eval.analysis.results import Result, Results, RunResults
from agent_eval.eval.analysis.runs import summarize
from agent_eval.eval.analysis.statistics import mean_value, score_margin, student_limit, success_rate
from agent_eval.eval.record.manifest import Manifest, PlannedTask


@pytest.mark.parametrize(("wins", "n"), [(0, 1), (0, 10), (11, 140), (4, 134), (10, 10)])
def test_the_success_interval_is_wilsons(wins, n):
    expected = stats.binomtest(wins, n).proportion_ci(method="wilson")
    found = success_rate([[1.0]] * wins + [[0.0]] * (n - wins))
    assert (found.mean, found.low, found.high) == pytest.approx((wins / n, expected.low, expected.high))


@pytest.mark.parametrize("wins", [1, 2, 3])
def test_with_few_wins_or_losses_the_near_limit_is_poissons(wins):
    near = stats.chi2.ppf(0.05, 2 * wins) / (2 * 134)
    assert success_rate([[1]] * wins + [[0]] * (134 - wins)).low == pytest.approx(near, rel=1e-3)
    assert success_rate([[0]] * wins + [[1]] * (134 - wins)).high == pytest.approx(1 - near, rel=1e-5)


def test_repeats_narrow_the_interval_and_games_of_one_goal_that_agree_do_not():
    once = success_rate([[0], [1]] * 20)
    assert success_rate([[0.25], [0.75]] * 20).low > once.low + 0.04
    assert success_rate([[0] * 3, [1] * 3] * 20) == once


def test_the_interval_of_a_mean_is_at_least_students():
    values = [3.0, -1.5, 8.0, 2.0]
    found, student = mean_value([[value] for value in values]), stats.ttest_1samp(values, 0).confidence_interval()
    assert found.low <= student.low and found.high >= student.high
    assert mean_value([[3.0]]).low is None and mean_value([[1], [9]]).low == 0


@pytest.mark.parametrize(("capacity", "low"), [("unlimited", 16.7), (1, -21)])
def test_the_range_is_that_which_the_step_cap_allows(capacity, low):
    world = make_world(WorldSettings(env="basic", max_steps=25, latency=8, capacity=capacity))
    assert mean_value([[77.4]] * 10, world.return_range).low == pytest.approx(low, abs=1)


@pytest.mark.parametrize(("wins", "n"), [(0, 10), (3, 134), (10, 10)])
def test_the_score_margin_of_zeros_and_ones_is_wilsons(wins, n):
    values, rate = [1.0] * wins + [0.0] * (n - wins), wins / n
    limits = rate - score_margin(values, rate), rate + score_margin(values, 1 - rate)
    assert limits == pytest.approx(stats.binomtest(wins, n).proportion_ci(method="wilson"))


@pytest.mark.parametrize(
    ("returns", "possible", "interval"),
    [
        ([0] * 10, (0, 1), (0, 0.27753)),
        ([0] * 10, None, (0, 0.27753)),
        ([0] * 10, (-100, 2000), (-27.753, 555.07)),
        ([-100] * 10, (-100, 2000), (-100, 482.82)),
        ([-200] * 10, (-100, 2000), (-200, 410.57)),
        ([-100] * 10, None, None),
    ],
)
def test_ten_equal_losses_leave_room_for_rare_wins_where_the_range_is_known(returns, possible, interval):
    lost = (episode(str(task), False, 1, 1).model_copy(update={"return_": r}) for task, r in enumerate(returns))
    results = Results(map(Result.of, lost))
    found = Metrics([MANIFEST.model_copy(update={"return_range": possible})], results).estimate("return", results)
    assert (found.low, found.high) == (pytest.approx(interval, rel=1e-4) if interval else (None, None))


MANIFEST = Manifest.model_construct(
    format_version=3,
    config=RunConfig(model="m", env="alfworld", repeats=2),
    baselines=[],
    model=PlayerInfo(id="m", backend="openai"),
    tasks=[PlannedTask(id=id, split=split, game_sha256=None) for id, split in zip("abcd", "sssu", strict=True)],
)


def episode(task, success, rounds, seconds, repeat=0):
    outcome = {"status": "error", "error": "down"} if success is None else {"status": "ok", "return_": float(success)}
    kind = "look" if task == "b" else "pick"
    same = {"split": "s", "repeat": repeat, "privileged": False, "game_sha256": None, "started_at": 100, "steps": []}
    return Episode(task=task, task_type=kind, success=success, rounds=rounds, ended_at=100 + seconds, **same | outcome)


EPISODES = [
    episode("a", True, 10, 1),
    episode("a", False, 30, 3, repeat=1),
    episode("b", False, 30, 2),
    episode("b", False, 30, 2, repeat=1),
    episode("c", None, 4, 50),
]


def test_metrics_average_over_repeats_first_and_leave_failures_unscored():
    summary = summary_of(EPISODES)
    expected = {
        "bench/s/finished_task_count": 2,
        "bench/s/env_done/mean@2": 0.25,
        "bench/s/env_done/std@2": 0.25,
        "bench/s/env_done/pass@2": 0.5,
        "bench/s/env_done/pick/mean@2": 0.5,
        "bench/s/env_rounds/mean@2": 25,
        "bench/s/env_rounds/std@2": 5,
        "bench/s/time/run_execution": 2,
        "bench/s/time/task_execution": 4,
        "bench/u/finished_task_count": 0,
        "time/eval": 50,
    }
    assert {key: summary.metrics[key] for key in expected} == expected
    assert "bench/u/env_done/mean@2" not in summary.metrics and summary.splits["u"].success is None
    assert summary.splits["s"].success == success_rate([[0.5], [0]])
    assert (summary.planned, summary.scored, summary.failed, summary.complete) == (8, 4, 1, False)


def test_the_order_of_episodes_makes_no_difference():
    shuffled = random.Random(0).sample(EPISODES, len(EPISODES))
    assert summary_of(shuffled).model_dump_json() == summary_of(EPISODES).model_dump_json()


@pytest.mark.parametrize("degrees", [*range(1, 13), 29, 133, 394, 3552, 100_000])
def test_students_limit_is_scipys(degrees):
    assert student_limit(degrees) == pytest.approx(stdtrit(degrees, 0.975), rel=1e-9)


def summary_of(episodes):
    return summarize(MANIFEST, RunResults(MANIFEST, episodes), {})
