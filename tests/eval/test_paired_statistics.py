import math
import runpy

import numpy as np
import pytest
from scipy import optimize, stats
from statsmodels.stats.contingency_tables import mcnemar
from statsmodels.stats.multitest import multipletests

from agent_eval.eval.analysis import betting
from agent_eval.eval.analysis.paired import Difference, holm, sign_flip_p
from support.play import ROOT

TABLES = [(0, 0, 1), (0, 0, 10), (1, 0, 120), (5, 0, 5), (6, 0, 4), (3, 12, 123), (700, 620, 2233)]
SIMULATION = runpy.run_path(str(ROOT / "benchmarks" / "verdicts.py"))


def tango_low(won, lost, n):
    """From the closed form of the constrained estimate (Tango, Statistics in Medicine 17, 1998)."""

    def excess(delta):
        b, c = -won - lost + (2 * n - won + lost) * delta, -lost * delta * (1 - delta)
        chance_lost = (math.sqrt(max(b * b - 8 * n * c, 0)) - b) / (4 * n)
        variance = n * (2 * chance_lost + delta * (1 - delta))
        return won - lost - n * delta - stats.norm.ppf(0.975) * math.sqrt(max(variance, 0))

    return -1 if lost == n else optimize.brentq(excess, -1 + 1e-9, (won - lost) / n - 1e-9)


@pytest.mark.parametrize(("won", "lost", "tied"), TABLES)
def test_a_whole_split_gets_mcnemars_exact_test_and_tangos_interval(won, lost, tied):
    gains, n = [[1]] * won + [[-1]] * lost + [[0]] * tied, won + lost + tied
    found, exact = Difference(gains, 1, ends=True, first_gains=gains), mcnemar([[tied, won], [lost, 0]], exact=True)
    assert found.tested == ("mcnemar", pytest.approx(exact.pvalue), pytest.approx(min(exact.pvalue / 0.85, 1)))
    assert found.limits() == pytest.approx((tango_low(won, lost, n), -tango_low(lost, won, n)), abs=1e-6)


@pytest.mark.parametrize(
    "values", [[1, 2, -1, 0, 3, 1, 1, -2], [1 / 2, 1 / 3, 1, -1 / 2], [1, -1], [math.e, math.pi, -1, 5]]
)
def test_the_sign_flip_test_is_scipys(values):
    exact = stats.permutation_test((values,), np.mean, permutation_type="samples", n_resamples=np.inf)
    assert sign_flip_p(values) == pytest.approx(exact.pvalue)


def test_the_bets_are_fair_whatever_the_shape():
    for rate, n in ((0.5, 6), (0.11, 10), (0.9, 8)):
        wealth = (math.exp(betting.log_wealth([1] * k + [0] * (n - k), rate, (0, 1))) for k in range(n + 1))
        assert np.dot(list(wealth), stats.binom.pmf(range(n + 1), n, rate)) == pytest.approx(1)


def test_the_interval_ends_where_the_test_turns_and_the_tasks_needed_do_decide():
    values = np.random.default_rng(0).uniform(-0.3, 0.6, 20)
    found = Difference(values[:, None].tolist(), 1)
    assert found.p > 0.05 and found.limits()[0] < 0
    times = 1 + found.tasks_needed(0.05) / 20
    fewer, more = (Difference(found.gains * copies, 1) for copies in (math.floor(times - 0.05), math.ceil(times)))
    assert more.p <= 0.05 < fewer.p and fewer.limits()[0] < 0 < more.limits()[0]


def test_holm_agrees_with_statsmodels():
    p_values = [0.01, 0.04, 0.03, 0.005, 0.6, 0.03, 0.9]
    assert holm(p_values) == pytest.approx(multipletests(p_values, method="holm")[1])


# The bounds allow two and a half standard errors of these short simulations.
@pytest.mark.parametrize("case", SIMULATION["FALSE_VERDICTS"])
def test_few_verdicts_are_false(case):
    assert SIMULATION["share"](120, SIMULATION["FALSE_VERDICTS"][case]) <= 0.1


@pytest.mark.parametrize("case", SIMULATION["COVERAGES"])
def test_an_interval_covers_rare_wins_and_losses_too(case):
    assert SIMULATION["lowest_coverage"](100, SIMULATION["COVERAGES"][case], (0.017, 0.3, 0.98)) >= 0.85


def test_stopping_early_saves_games_and_keeps_the_power():
    *verdicts, games = SIMULATION["stopping"](40, (0.1, 0.4))
    assert min(verdicts) == 1 and games <= 50
    fixed, _, stopped, games = SIMULATION["stopping"](60, (0.3, 0.4))
    assert stopped >= fixed - 0.12 > 0.1 and games < 120
    assert SIMULATION["stopping"](60, (0.3, 0.3))[2] <= 0.12
