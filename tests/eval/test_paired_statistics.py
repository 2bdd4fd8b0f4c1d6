import math
import runpy
from fractions import Fraction

import numpy as np
import pytest
from scipy import optimize, stats
from statsmodels.stats.contingency_tables import mcnemar
from statsmodels.stats.multitest import multipletests

from agent_eval.eval.analysis.paired import holm, mean_difference, success_difference
from support.play import ROOT

TABLES = [(0, 0, 1), (0, 0, 10), (1, 0, 120), (5, 0, 5), (6, 0, 4), (10, 0, 0), (3, 14, 123), (700, 620, 2233)]


def one_repeat(won, lost, tied, level=0.05):
    return success_difference([Fraction(1)] * won + [Fraction(-1)] * lost + [Fraction(0)] * tied, 1, level)


def flip_test(values):
    return stats.permutation_test((values,), np.mean, permutation_type="samples", n_resamples=np.inf).pvalue


def tango_low(won, lost, n):
    """From the closed form of the constrained estimate (Tango, Statistics in Medicine 17, 1998)."""

    def excess(delta):
        b, c = -won - lost + (2 * n - won + lost) * delta, -lost * delta * (1 - delta)
        chance_lost = (math.sqrt(max(b * b - 8 * n * c, 0)) - b) / (4 * n)
        variance = n * (2 * chance_lost + delta * (1 - delta))
        return won - lost - n * delta - stats.norm.ppf(0.975) * math.sqrt(max(variance, 0))

    return -1 if lost == n else optimize.brentq(excess, -1 + 1e-9, (won - lost) / n - 1e-9)


@pytest.mark.parametrize(("won", "lost", "tied"), TABLES)
def test_one_repeat_gets_mcnemars_exact_test_and_tangos_interval(won, lost, tied):
    found, n = one_repeat(won, lost, tied), won + lost + tied
    assert (found.test, found.p) == ("mcnemar", pytest.approx(mcnemar([[tied, won], [lost, 0]], exact=True).pvalue))
    assert (found.low, found.high) == pytest.approx((tango_low(won, lost, n), -tango_low(lost, won, n)))


@pytest.mark.parametrize("gains", ["1/3 2/3 -1/3 0 1 1/3 1/3 -2/3", "1/2 1/3 1 -1/2 2/3 1 1/3", "1/3 -1/3", "-1 -1/3"])
def test_repeats_get_the_exact_sign_flip_test(gains):
    gains = [Fraction(gain) for gain in gains.split()]
    found = success_difference(gains, 3)
    assert (found.test, found.p) == ("sign_flip", pytest.approx(flip_test([int(gain * 6) for gain in gains])))


def test_too_many_distinct_totals_get_seeded_flips():
    found = success_difference([Fraction(1, repeats) for repeats in range(1, 60)], 59)
    assert (found.test, found.p) == ("wild_bootstrap", 1e-4)


@pytest.mark.parametrize(
    ("table", "level", "net_wins"),
    [((0, 0, 10), 0.05, 6), ((2, 1, 7), 0.05, 6), ((0, 0, 10), 0.05 / 4, 8), ((15, 15, 110), 0.05, 12)],
)
def test_the_smallest_difference_in_success_is_where_the_test_turns(table, level, net_wins):
    assert one_repeat(*table, level).smallest == pytest.approx(net_wins / sum(table))
    lost = (max(table[0] + table[1], net_wins) - net_wins) // 2
    assert one_repeat(lost + net_wins, lost, 0).p <= level < one_repeat(lost + net_wins - 1, lost + 1, 0).p


def test_with_ten_tasks_the_bootstrap_is_exact_and_its_interval_ends_where_the_test_turns():
    values = np.random.default_rng(0).exponential(100, 10) - 40
    found = mean_difference(values.tolist())
    assert found.p == pytest.approx(flip_test(values))
    for limit, outwards in ((found.low, -1e-6), (found.high, 1e-6)):
        assert flip_test(values - limit - outwards) <= 0.05 < flip_test(values - limit + outwards)
    assert mean_difference((values - values.mean() + found.smallest * 1.001).tolist()).p <= 0.05


def test_with_many_tasks_the_bootstrap_is_seeded_and_agrees_with_scipy():
    values = np.random.default_rng(0).normal(0.1, 1, 300)
    found, student = mean_difference(values.tolist()), stats.ttest_1samp(values, 0)
    assert found == mean_difference(values.tolist())
    assert (found.p, found.low, found.high) == pytest.approx((student.pvalue, *student.confidence_interval()), abs=0.01)


@pytest.mark.parametrize(
    ("values", "p", "interval"),
    [
        ([500], 1, (None, None)),
        ([500, 501], 0.5, (None, None)),
        ([7] * 5, 1 / 16, (None, None)),
        ([7] * 6, 1 / 32, (7, 7)),
        ([0] * 20, 1, (0, 0)),
        ([0.1] * 5 + [0] * 5, 1 / 16, (0, 0.1)),
    ],
)
def test_few_tasks_or_no_variance_do_not_pass_for_certainty(values, p, interval):
    found = mean_difference(values)
    assert (found.p, found.low, found.high) == pytest.approx((p, *interval), abs=1e-12)
    assert (found.p <= 0.05) == (found.low is not None and found.low > 0)


def test_holm_agrees_with_statsmodels():
    p_values = [0.01, 0.04, 0.03, 0.005, 0.6, 0.03, 0.9]
    assert holm(p_values) == pytest.approx(multipletests(p_values, method="holm")[1])


@pytest.fixture(scope="module")
def simulation():
    return runpy.run_path(str(ROOT / "benchmarks" / "statistics_simulation.py"))


def percents(row):
    return [float(cell[:-1]) for cell in row if cell.endswith("%") and " " not in cell]


# The bounds allow two and a half standard errors of these short simulations.
@pytest.mark.parametrize("case", [(10, 1, 0.5, 0.5), (134, 1, 0.02, 0.02), (30, 4, 0.3, 0.3), (121, 1, 0.008, 0.017)])
def test_success_has_few_false_positives_and_keeps_its_coverage(simulation, case):
    significant, coverage = percents(simulation["success_row"](400, *case))
    assert significant <= 7.7 and coverage >= 92.3


def test_skewed_returns_of_ten_tasks_have_few_false_positives_unlike_the_percentile_bootstrap(simulation):
    player = simulation["doom_player"](0.1)
    significant, coverage, by_percentile, _ = percents(simulation["returns_row"](1000, "", 10, player, player, 0))
    assert significant <= 6.7 < by_percentile and coverage >= 93.3
    assert simulation["any_of_five_arms"](400) <= 0.077


@pytest.mark.parametrize("dies", ["at the start", "early", "late"])
@pytest.mark.parametrize("wins", [0.005, 0.02, 0.1, 0.28, 0.9, 0.995])
def test_the_return_interval_of_ten_episodes_covers_rare_wins_and_losses(simulation, wins, dies):
    assert simulation["run_coverage"](400, 10, wins, dies, simulation["RANGE"]) >= 0.93


def test_without_a_range_it_misses_rare_wins(simulation):
    assert simulation["run_coverage"](400, 10, 0.1, "early", None) < 0.8


@pytest.mark.parametrize("players", ["A constant against 10% wins", "A constant against 10% losses"])
def test_false_positives_between_unlike_players_are_warned_of(simulation, players):
    row = simulation["warnings_row"](300, "", 10, *simulation["UNLIKE"][players])
    significant, unwarned, unwarned_without_range = percents(row)
    assert significant > 20 and max(unwarned, unwarned_without_range) <= 5


def test_so_are_those_of_success_with_repeats(simulation):
    significant, unwarned = percents(simulation["uneven_success_row"](200, 10, 10))
    assert significant > 10 and unwarned <= 5


def test_a_plain_difference_is_seldom_warned_of(simulation):
    players = map(simulation["doom_player"], (0.1, 0.7))
    significant, unwarned, _ = percents(simulation["warnings_row"](200, "", 10, *players))
    assert unwarned >= 0.9 * significant > 50
