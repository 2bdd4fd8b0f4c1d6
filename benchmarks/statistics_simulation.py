"""False positives and coverage of a run's intervals and of `agent-eval compare`.

python benchmarks/statistics_simulation.py [EXPERIMENTS]
"""

import sys
from collections.abc import Callable
from fractions import Fraction

import numpy as np

from agent_eval.envs.doom.scenarios import SCENARIOS
from agent_eval.eval.analysis.paired import compare_success, holm, lead_is_unsafe, mean_difference, success_difference
from agent_eval.eval.analysis.statistics import ALPHA, mean_value

Player = Callable[[np.random.Generator, int], np.ndarray]


RANGE = tuple(SCENARIOS["deadly_corridor"].return_range)
DEATHS: dict[str, tuple[Player, float]] = {
    "at the start": (lambda rng, n: np.full(n, -115.9), -115.9),
    "early": (lambda rng, n: rng.exponential(200, n) - 116, 84),
    "halfway": (lambda rng, n: 1200 - rng.gamma(8, 58, n), 736),
    "late": (lambda rng, n: rng.uniform(900, 1180, n), 1040),
}
"""The returns of lost episodes, and their mean. The shapes are those of NOOP, and of scripts at skills 5, 3 and 1."""
WIN_RATES = (0.005, 0.01, 0.02, 0.05, 0.1, 0.2, 0.28, 0.4, 0.5, 0.6, 0.72, 0.8, 0.9, 0.95, 0.98, 0.99, 0.995)


def doom_player(wins: float, dies: str = "early") -> Player:
    """It dies, or reaches the vest."""
    return lambda rng, n: np.where(rng.random(n) < wins, rng.normal(2280, 3, n), DEATHS[dies][0](rng, n))


def steady_player(value: float) -> Player:
    return lambda rng, n: np.full(n, value)


def doom_mean(wins: float, dies: str = "early") -> float:
    return wins * 2280 + (1 - wins) * DEATHS[dies][1]


def shifted(player: Player, by: float) -> Player:
    return lambda rng, n: player(rng, n) + by


RETURNS = [
    *(("Both win 10%", n, doom_player(0.1), doom_player(0.1), 0) for n in (2, 6, 10, 30, 100)),
    ("Neither wins", 10, doom_player(0), doom_player(0), 0),
    ("One constant for both", 10, steady_player(-116), steady_player(-116), 0),
    *(("10% against 40%", n, doom_player(0.1), doom_player(0.4), doom_mean(0.4) - doom_mean(0.1)) for n in (10, 30)),
]
UNLIKE = {
    "A constant against 10% wins": (steady_player(doom_mean(0.1)), doom_player(0.1)),
    "A constant against 2% wins": (steady_player(doom_mean(0.02)), doom_player(0.02)),
    "A constant against 10% losses": (steady_player(doom_mean(0.9)), doom_player(0.9)),
    "A constant against no wins": (steady_player(doom_mean(0)), doom_player(0)),
    "Later deaths against 10% wins": (shifted(doom_player(0), doom_mean(0.1) - doom_mean(0)), doom_player(0.1)),
    "Halfway deaths against 30% wins": (doom_player(0, "halfway"), doom_player((736 - 84) / (2280 - 84))),
}
"""Players with equal means."""
SUCCESSES = [
    *((n, repeats, rate, rate) for n, repeats, rate in [(10, 1, 0.5), (134, 1, 0.02), (140, 1, 0.3), (10, 4, 0.3)]),
    *((140, 4, 0.1, 0.1), (10, 1, 0, 0.1), (10, 1, 0.1, 0.7), (121, 1, 0.008, 0.017), (140, 1, 0.08, 0.2)),
    *((10, 4, 0.02, 0.2), (134, 4, 0.02, 0.09)),
]


def covers(low: float | None, high: float | None, truth: float) -> bool:
    return low is None or high is None or low <= truth <= high


def run_coverage(experiments: int, n: int, wins: float, dies: str, possible: tuple[float, float] | None) -> float:
    rng, player, truth = np.random.default_rng(0), doom_player(wins, dies), doom_mean(wins, dies)
    found = (mean_value(player(rng, n).tolist(), possible) for _ in range(experiments))
    return sum(covers(one.low, one.high, truth) for one in found) / experiments


def run_row(experiments: int, n: int, dies: str) -> list[str]:
    """The lowest coverage over the win rates, with the range and without."""
    lowest = (min(run_coverage(experiments, n, wins, dies, known) for wins in WIN_RATES) for known in (RANGE, None))
    return [f"Dies {dies}", str(n), *(f"{share:.1%}" for share in lowest)]


def warnings_row(experiments: int, name: str, n: int, baseline: Player, arm: Player) -> list[str]:
    rng, results = np.random.default_rng(0), []
    for _ in range(experiments):
        before, after = baseline(rng, n), arm(rng, n)
        significant = mean_difference((after - before).tolist()).p <= ALPHA
        unwarned = (
            significant and not lead_is_unsafe(before.tolist(), after.tolist(), known) for known in (RANGE, None)
        )
        results.append((significant, *unwarned))
    return [name, str(n), *(f"{share:.1%}" for share in np.mean(results, axis=0))]


def uneven_success_row(experiments: int, n: int, repeats: int) -> list[str]:
    """The baseline wins a tenth of its plays of every task, and the arm all plays of a tenth of the tasks."""
    rng, results = np.random.default_rng(0), []
    for _ in range(experiments):
        baseline, arm = rng.random((n, repeats)) < 0.1, (rng.random((n, 1)) < 0.1).repeat(repeats, axis=1)
        found = compare_success(baseline.tolist(), arm.tolist())
        results.append((found.p <= ALPHA, found.p <= ALPHA and not found.unsafe))
    shares = (f"{share:.1%}" for share in np.mean(results, axis=0))
    return [f"Success in {repeats} repeats: 10% of plays against 10% of tasks", str(n), *shares, ""]


def returns_row(experiments: int, name: str, n: int, baseline: Player, arm: Player, truth: float) -> list[str]:
    rng, results = np.random.default_rng(0), []
    for _ in range(experiments):
        differences = arm(rng, n) - baseline(rng, n)
        ours = mean_difference(differences.tolist())
        low, high = np.quantile(rng.choice(differences, (2000, n)).mean(axis=1), [ALPHA / 2, 1 - ALPHA / 2])
        results.append(
            (
                ours.p <= ALPHA,
                covers(ours.low, ours.high, truth),
                not covers(low, high, 0),
                covers(low, high, truth),
            )
        )
    return [name, str(n), *(f"{share:.1%}" for share in np.mean(results, axis=0))]


def wins(rng: np.random.Generator, hardness: np.ndarray, repeats: int, rate: float) -> np.ndarray:
    """A task's chance runs from twice the rate down to 0, or as near to that as a chance can."""
    return rng.binomial(repeats, rate + min(rate, 1 - rate) * (1 - 2 * hardness))


def success_row(experiments: int, n: int, repeats: int, baseline: float, arm: float) -> list[str]:
    rng, results = np.random.default_rng(0), []
    for _ in range(experiments):
        hardness = rng.random(n)
        gains = wins(rng, hardness, repeats, arm) - wins(rng, hardness, repeats, baseline)
        found = success_difference([Fraction(int(gain), repeats) for gain in gains], repeats)
        results.append((found.p <= ALPHA, covers(found.low, found.high, arm - baseline)))
    shares = (f"{share:.1%}" for share in np.mean(results, axis=0))
    return [f"{baseline:.1%} against {arm:.1%}", str(n), str(repeats), *shares]


def any_of_five_arms(experiments: int) -> float:
    rng, player, found = np.random.default_rng(0), doom_player(0.1), 0
    for _ in range(experiments):
        baseline = player(rng, 10)
        found += min(holm([mean_difference((player(rng, 10) - baseline).tolist()).p for _ in range(5)])) <= ALPHA
    return found / experiments


def print_table(headings: list[str], rows: list[list[str]]) -> None:
    for row in (headings, ["---"] + ["--:"] * (len(headings) - 1), *rows):
        print(f"| {' | '.join(row)} |")
    print()


def print_rare_episodes(count: int) -> None:
    print_table(
        ["A player that", "Episodes", "Lowest coverage", "With no known range"],
        [run_row(count, n, dies) for n in (10, 30) for dies in DEATHS],
    )
    print_table(
        ["Players", "Tasks", "Significant", "And not warned", "The same with no known range"],
        [
            *(warnings_row(count, name, n, *players) for name, players in UNLIKE.items() for n in (10, 30, 100)),
            *(uneven_success_row(count, n, 10) for n in (10, 30)),
            *(warnings_row(count, "Unequal: 10% against 40%", n, doom_player(0.1), doom_player(0.4)) for n in (10, 30)),
        ],
    )


if __name__ == "__main__":
    count = int(sys.argv[1]) if sys.argv[1:] else 5000
    print_table(
        ["Success rates", "Tasks", "Repeats", "Significant", "Coverage"],
        [success_row(count, *case) for case in SUCCESSES],
    )
    print_table(
        ["Returns", "Tasks", "Significant", "Coverage", "Percentile: significant", "Percentile: coverage"],
        [returns_row(count, *case) for case in RETURNS],
    )
    print(f"Any of five equal arms is significant, at ten tasks: {any_of_five_arms(count):.1%}")
    print_rare_episodes(count * 2 // 5)
