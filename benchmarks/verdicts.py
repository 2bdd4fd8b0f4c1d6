"""How often verdicts are wrong, how often intervals cover, and what `--stop-early` saves, in seeded simulations.

python benchmarks/verdicts.py [EXPERIMENTS]
"""

import sys
from collections.abc import Callable, Iterator, Sequence
from statistics import fmean

import numpy as np

from agent_eval.envs.core import Task
from agent_eval.envs.doom.scenarios import SCENARIOS
from agent_eval.eval.analysis import betting
from agent_eval.eval.analysis.paired import Difference, holm, sign_flip_p
from agent_eval.eval.analysis.statistics import ALPHA, Estimate, mean_value, success_rate
from agent_eval.eval.record.studies import Search
from agent_eval.eval.studies.sweeps.stopping import is_decided, random_order

Random = np.random.Generator
Player = Callable[[Random, int], np.ndarray]

RANGE = tuple(SCENARIOS["deadly_corridor"].return_range)
WIDTH = RANGE[1] - RANGE[0]
GOALS = np.repeat(np.arange(47), [3] * 41 + [2] * 5 + [1])
"""Of ALFWorld's 134 unseen games."""
RATES = (0.002, 0.005, 0.01, 0.017, 0.03, 0.05, 0.1, 0.2, 0.3, 0.5, 0.72, 0.9, 0.98, 0.995)


def share(experiments: int, happens: Callable[[Random], float]) -> float:
    rng = np.random.default_rng(0)
    return fmean(happens(rng) for _ in range(experiments))


def corridor(wins: float, death: float = 200) -> Player:
    """It reaches the vest, or dies after so many units on average."""
    return lambda rng, n: np.where(rng.random(n) < wins, 2280, np.minimum(rng.exponential(1, n), 5) * death - 116)


def corridor_mean(wins: float, death: float = 200) -> float:
    return wins * 2280 + (1 - wins) * (death * (1 - np.exp(-5)) - 116)


def steady(value: float) -> Player:
    return lambda rng, n: np.full(n, value)


def in_doom(before: np.ndarray, after: np.ndarray, bounded: bool = True) -> Difference:
    return Difference((after - before)[:, None].tolist(), WIDTH if bounded else np.ptp([before, after]), bounded)


def by_goal(values: np.ndarray, games: Sequence[int] = range(134)) -> list[list[float]]:
    groups: dict[int, list[float]] = {}
    for game in games:
        groups.setdefault(GOALS[game], []).append(values[game])
    return list(groups.values())


def in_alfworld(gains: np.ndarray, games: Sequence[int] = range(134)) -> Difference:
    """`gains` has a row for each repeat."""
    first = by_goal(gains[0]) if len(games) == 134 else None
    return Difference(by_goal(gains.mean(axis=0), games), 1, ends=True, first_gains=first)


def wins(rng: Random, rates: Sequence[float], repeats: int = 1, by_goal: float = 0) -> list[np.ndarray]:
    """For each player. A game is as hard for all, but `by_goal` moves each player's chances in each goal."""
    ease = rng.uniform(-1, 1, 134) * (1 - by_goal)
    own = [ease + by_goal * rng.choice([-1, 1], 47)[GOALS] for _ in rates]
    chances = [rate + min(rate, 1 - rate) * shift for rate, shift in zip(rates, own, strict=True)]
    return [1.0 * (rng.random((repeats, 134)) < chance) for chance in chances]


def doom_sweep(players: Sequence[Player], looks: Sequence[int], bounded: bool = True) -> Callable[[Random], bool]:
    def any_verdict(rng: Random) -> bool:
        before, after = (player(rng, looks[-1]) for player in players)
        return any(in_doom(before[:n], after[:n], bounded).p <= ALPHA for n in looks)

    return any_verdict


def doom_suite(rng: Random) -> bool:
    players = steady(corridor_mean(0.3, 0)), corridor(0.3, 0)
    return min(holm([in_doom(*(player(rng, 30) for player in players)).p for _ in range(9 * 3)])) <= ALPHA


def alfworld_sweep(by_goal: float, rate: float = 0.4, repeats: int = 4) -> Callable[[Random], bool]:
    def any_verdict(rng: Random) -> bool:
        before, after = wins(rng, (rate, rate), repeats, by_goal)
        gains, order = after - before, rng.permutation(134)
        looks = [in_alfworld(gains[:1], order[:n]) for n in range(10, 134, 10)]
        return any(look.p <= ALPHA for look in (*looks, *(in_alfworld(gains[: n + 1]) for n in range(repeats))))

    return any_verdict


def alfworld_splits(rng: Random) -> bool:
    splits = (wins(rng, [0.4] * 3, by_goal=0.7) for _ in range(3))
    return min(holm([in_alfworld(arm - base).p for base, *arms in splits for arm in arms])) <= ALPHA


def whole_goals(rate: float) -> Callable[[Random], bool]:
    """The baseline wins all games of a few goals, and the arm as many games anywhere."""
    return lambda rng: in_alfworld(1.0 * (rng.random((1, 134)) < rate) - (rng.random(47) < rate)[GOALS]).p <= ALPHA


def continued_search(rng: Random) -> bool:
    start, *chosen = wins(rng, [0.4] * 6)
    searches = (Search.model_construct(confirmed=[1, 2, 3, 4, 5], chosen=number) for number in range(1, 6))
    return any(in_alfworld(arm - start).p <= ALPHA * s.share for arm, s in zip(chosen, searches, strict=True))


EVERY_TENTH = range(10, 101, 10)
UNLIKE = {rate: (steady(corridor_mean(rate, 0)), corridor(rate, 0)) for rate in (0.03, 0.11, 0.3)}
FALSE_VERDICTS = {
    "Doom, read at every tenth seed up to 100": doom_sweep([corridor(0.3)] * 2, EVERY_TENTH),
    "Doom, read at every tenth seed up to 500": doom_sweep([corridor(0.5)] * 2, range(10, 501, 10)),
    "A steady player and one that wins 11%, ten seeds": doom_sweep(UNLIKE[0.11], [10]),
    **{
        f"A steady player and one that wins {r:.0%}, read up to 100": doom_sweep(UNLIKE[r], EVERY_TENTH) for r in UNLIKE
    },
    "The same at 11%, with no known range": doom_sweep(UNLIKE[0.11], EVERY_TENTH, bounded=False),
    "Any of nine scenarios and three arms": doom_suite,
    "ALFWorld, read at every tenth game and at 1 to 4 repeats": alfworld_sweep(0),
    "The same, with effects that vary by goal": alfworld_sweep(0.7),
    "The same, where the goal alone decides": alfworld_sweep(1, 0.5),
    **{f"{rate:.0%} of whole goals against {rate:.0%} of games": whole_goals(rate) for rate in (0.05, 0.1)},
    "Any of three splits and two arms": alfworld_splits,
    "A search that confirms five prompts": continued_search,
}


def covers(found: Estimate | tuple[float, float] | None, truth: float) -> bool:
    low, high = (found.low, found.high) if isinstance(found, Estimate) else found or (None, None)
    return low is None or high is None or low <= truth <= high


def success_covers(tasks: int, repeats: int) -> Callable[[Random, float], bool]:
    return lambda rng, rate: covers(success_rate(wins(rng, [rate], repeats)[0].mean(0)[:tasks, None].tolist()), rate)


def goals_cover(rng: Random, rate: float) -> bool:
    return covers(success_rate(by_goal(wins(rng, [rate], by_goal=0.7)[0][0])), rate)


def return_covers(tasks: int) -> Callable[[Random, float], bool]:
    return lambda rng, rate: covers(
        mean_value(corridor(rate)(rng, tasks)[:, None].tolist(), RANGE), corridor_mean(rate)
    )


def return_difference_covers(rng: Random, rate: float) -> bool:
    return covers(in_doom(steady(300)(rng, 10), corridor(rate)(rng, 10)).limits(), corridor_mean(rate) - 300)


def success_difference_covers(rng: Random, rate: float) -> bool:
    before, after = wins(rng, (0.1, rate), by_goal=0.7)
    return covers(in_alfworld(after - before).limits(), rate - 0.1)


def stops(rng: Random, players: Sequence[np.ndarray]) -> Iterator[tuple[list[int], Difference]]:
    """For each arm, the games that it plays and its difference there."""
    tasks = random_order(
        [Task(str(game), "") for game in range(134)], rng.integers(2**31), lambda id_: str(GOALS[int(id_)])
    )
    order, (baseline, *arms) = [int(task.id) for task in tasks], players
    for arm in arms:
        for played in range(1, 135):
            found = in_alfworld(arm - baseline, order[:played])
            if played == 134 or is_decided(found, len(arms), played, 134, 134):
                yield order[:played], found
                break


def stopped_covers(rng: Random, rate: float) -> float:
    """The difference, and then the arm's own success."""
    players = wins(rng, (0.3, rate))
    ((games, found),) = stops(rng, players)
    groups = by_goal(players[1][0], games)
    own = success_rate(groups) if len(games) == 134 else betting.limits(list(map(fmean, groups)), (0, 1), ALPHA)
    return covers(found.limits(), rate - 0.3) and covers(own, rate)


COVERAGES = {
    **{f"Success, {n} tasks, {k} repeats": success_covers(n, k) for n, k in ((10, 1), (134, 1), (10, 4), (134, 4))},
    "Success, 134 games of 47 goals": goals_cover,
    **{f"Return, {tasks} seeds": return_covers(tasks) for tasks in (10, 100)},
    "Difference in return, 10 seeds": return_difference_covers,
    "Difference in success, 134 games of 47 goals": success_difference_covers,
}


def lowest_coverage(experiments: int, holds: Callable[[Random, float], float], rates: Sequence[float] = RATES) -> float:
    return min(share(experiments, lambda rng, rate=rate: holds(rng, rate)) for rate in rates)


def stopping(experiments: int, rates: Sequence[float]) -> list[float]:
    """The last arm's verdicts by McNemar's test, by ours on all games and with early stops, and then games an arm."""
    rng, rows = np.random.default_rng(0), []
    for _ in range(experiments):
        baseline, *arms = players = wins(rng, rates)
        games, found = zip(*stops(rng, players), strict=True)
        fixed = [sign_flip_p((arm - baseline)[0].tolist()) for arm in arms]
        tests = fixed, [in_alfworld(arm - baseline).p for arm in arms], [each.p for each in found]
        lengths = list(map(len, games))
        rows.append([*(holm(p)[-1] <= ALPHA for p in tests), fmean([max(lengths), *lengths])])
    return np.mean(rows, axis=0).tolist()


STOPPING = {
    "10% and 40%": (0.1, 0.4),
    "30% and 50%": (0.3, 0.5),
    "30% and 40%": (0.3, 0.4),
    "30% and 30%": (0.3, 0.3),
    "Seven at 30%, and one at 50%": (*[0.3] * 7, 0.5),
}

if __name__ == "__main__":
    count = int(sys.argv[1]) if sys.argv[1:] else 2000
    print("| Equal means | False verdicts |\n|---|--:|")
    for name, happens in FALSE_VERDICTS.items():
        print(f"| {name} | {share(count, happens):.1%} |", flush=True)
    print("\n| Interval | Lowest coverage |\n|---|--:|")
    for name, holds in COVERAGES.items():
        print(f"| {name} | {lowest_coverage(count // 2, holds):.1%} |", flush=True)
    stopped = lowest_coverage(count // 4, stopped_covers, (0.05, 0.3, 0.4, 0.6))
    print(f"| An arm's success and its difference, both at once, after --stop-early | {stopped:.1%} |")
    print("\n| Success rates | McNemar's test, once | Ours, on all games | With --stop-early | Games an arm |")
    print("|---|--:|--:|--:|--:|")
    for name, rates in STOPPING.items():
        *verdicts, games = stopping(count if len(rates) == 2 else count // 4, rates)
        print(f"| {name} | {' | '.join(f'{each:.1%}' for each in verdicts)} | {games:.1f} |", flush=True)
