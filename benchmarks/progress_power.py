"""How many ALFWorld games it takes to tell two weak players apart, by success and by progress.

    python benchmarks/progress_power.py

Each player is the expert with a share of random moves. It plays the 274 validation games several times. An experiment
draws games with replacement and one play of each for both players, and applies the test of a whole split.
"""

import random
from itertools import count
from statistics import fmean

from agent_eval.envs.registry import make_world
from agent_eval.envs.settings import WorldSettings
from agent_eval.eval.analysis.paired import Difference
from agent_eval.eval.analysis.statistics import ALPHA

RANDOM_SHARES = (0.95, 0.9)
PLAYS, ROUNDS, EXPERIMENTS, POWER = 6, 30, 200, 0.8
Results = list[list[float]]
"""For each game, its plays."""


def play(random_share: float) -> dict[str, Results]:
    world = make_world(WorldSettings(env="alfworld_valid"))
    env, draw = world.make_env(watch=False, frames=False), random.Random(random_share)
    results: dict[str, Results] = {"success": [], "progress": []}
    for task in world.tasks():
        ends = []
        for _ in range(PLAYS):
            seen = env.reset(task)
            for _ in range(ROUNDS):
                last = env.step(draw.choice(seen.choices) if draw.random() < random_share else env.expert_action(0), 0)
                seen = last.observation
                if last.ending:
                    break
            ends.append(last)
        results["success"].append([end.success for end in ends])
        results["progress"].append([end.metrics["progress"] for end in ends])
    return results


def games_needed(worse: Results, better: Results) -> int:
    """The first size that has the power, of sizes that grow by a fifth."""
    draw = random.Random(0)

    def found(games: int) -> bool:
        chosen = draw.choices(range(len(worse)), k=games)
        gains = [[float(draw.choice(better[game]) - draw.choice(worse[game]))] for game in chosen]
        difference = Difference(gains, 1, ends=True, first_gains=gains)
        return difference.p <= ALPHA and difference.mean > 0

    sizes = (round(30 * 1.2**step) for step in count())
    return next(games for games in sizes if fmean(found(games) for _ in range(EXPERIMENTS)) >= POWER)


if __name__ == "__main__":
    worse, better = map(play, RANDOM_SHARES)
    print(f"| Metric | {' | '.join(f'{share:.0%} random' for share in RANDOM_SHARES)} | Games for {POWER:.0%} power |")
    print("|---|--:|--:|--:|")
    for metric in ("success", "progress"):
        means = (f"{fmean(map(fmean, side[metric])):.3f}" for side in (worse, better))
        print(f"| {metric} | {' | '.join(means)} | {games_needed(worse[metric], better[metric]):,} |", flush=True)
