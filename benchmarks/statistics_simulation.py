"""False positives and coverage of the statistics of `agent-eval compare`, as the tables of docs/comparing.md.

python benchmarks/statistics_simulation.py [EXPERIMENTS]
"""

import sys
from collections.abc import Callable
from fractions import Fraction

import numpy as np

from agent_eval.eval.comparison.paired import ALPHA, holm, mean_difference, success_difference

Player = Callable[[np.random.Generator, int], np.ndarray]


def doom_player(wins: float) -> Player:
    """It dies early with a skewed return of mean 84, or reaches the vest."""
    return lambda rng, n: np.where(rng.random(n) < wins, rng.normal(2280, 3, n), rng.exponential(200, n) - 116)


def steady_player(value: float) -> Player:
    return lambda rng, n: np.full(n, value)


def doom_mean(wins: float) -> float:
    return wins * 2280 + (1 - wins) * 84


RETURNS = [
    *(("Both win 10%", n, doom_player(0.1), doom_player(0.1), 0) for n in (2, 6, 10, 30, 100)),
    ("Neither wins", 10, doom_player(0), doom_player(0), 0),
    ("One constant for both", 10, steady_player(-116), steady_player(-116), 0),
    *(("10% against 40%", n, doom_player(0.1), doom_player(0.4), doom_mean(0.4) - doom_mean(0.1)) for n in (10, 30)),
    *(
        ("A constant against 10%, equal means", n, steady_player(doom_mean(0.1)), doom_player(0.1), 0)
        for n in (10, 100)
    ),
]
SUCCESSES = [
    *((n, repeats, rate, rate) for n, repeats, rate in [(10, 1, 0.5), (134, 1, 0.02), (140, 1, 0.3), (10, 4, 0.3)]),
    *((140, 4, 0.1, 0.1), (10, 1, 0, 0.1), (10, 1, 0.1, 0.7), (121, 1, 0.008, 0.017), (140, 1, 0.08, 0.2)),
    *((10, 4, 0.02, 0.2), (134, 4, 0.02, 0.09)),
]


def covers(low: float | None, high: float | None, truth: float) -> bool:
    return low is None or high is None or low <= truth <= high


def returns_row(experiments: int, name: str, n: int, baseline: Player, arm: Player, truth: float) -> list[str]:
    rng, results = np.random.default_rng(0), []
    for _ in range(experiments):
        differences = arm(rng, n) - baseline(rng, n)
        ours = mean_difference(differences.tolist())
        percentile = np.quantile(rng.choice(differences, (2000, n)).mean(axis=1), [ALPHA / 2, 1 - ALPHA / 2])
        results.append(
            (
                ours.p <= ALPHA,
                covers(ours.low, ours.high, truth),
                not covers(*percentile, 0),
                covers(*percentile, truth),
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
