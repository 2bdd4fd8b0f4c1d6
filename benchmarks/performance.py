"""The scheduler's and the models' ratios of docs/performance.md. It needs the `bench` extra and an idle machine.

python benchmarks/performance.py [PART...]
"""

import argparse
import asyncio
import os
import platform
import random
import timeit
from collections.abc import Callable, Iterator
from statistics import median

import scheduler
from steady_server import ANSWER_S, steady_server

from agent_eval.agents import Experience, Start
from agent_eval.agents.memory.builtin import Similar
from agent_eval.envs.errors import require_extra
from agent_eval.envs.settings import PERTURBATIONS

Row = tuple[str, str, str, str, str]
"""What is measured, ours, what it is set against, the ratio, and the goal."""

IDEAL = scheduler.IN_FLIGHT / ANSWER_S
TURNS = 3


def _at_least(ratio: float, goal: float) -> tuple[str, str]:
    return f"{ratio:.2f}" if ratio < 100 else f"{ratio:.0f}", f"{goal:g}, {'met' if ratio >= goal else 'missed'}"


def _in_turns(*loops: Callable[[], float]) -> list[list[float]]:
    """Each loop's rates. A shared machine changes speed from one minute to the next, so they take turns."""
    return [list(rates) for rates in zip(*([loop() for loop in loops] for _ in range(TURNS)), strict=True)]


def _against(what: str, ours: list[float], name: str, theirs: list[float], goal: float) -> Row:
    ratios = [one / other for one, other in zip(ours, theirs, strict=True)]
    ratio, verdict = _at_least(median(ratios), goal)
    spread = f"{ratio} ({min(ratios):.2f} to {max(ratios):.2f})"
    return what, f"{median(ours):.0f}/s", f"{name}, {median(theirs):.0f}/s", spread, verdict


def alfworld(url: str) -> Iterator[Row]:
    text = scheduler.harness(url, env="alfworld", episodes=1)[2]
    ours, bare = _in_turns(
        lambda: scheduler.harness(url, env="alfworld")[0],
        lambda: min(scheduler.bare_text_loop(url, text, decisions=6400), IDEAL),
    )
    yield _against("ALFWorld", ours, "bare loop", bare, 0.9)


def doom(url: str) -> Iterator[Row]:
    text = scheduler.harness(url, env="deadly_corridor", episodes=2)[2]
    ours, bare = _in_turns(
        lambda: scheduler.harness(url, env="deadly_corridor", episodes=400)[0],
        lambda: scheduler.bare_doom_loop(url, text, 400),
    )
    yield _against("Doom", ours, "bare loop with the same frames", bare, 0.9)
    as_text = scheduler.harness(url, env="deadly_corridor", episodes=400, observation="text", frames=False)[0]
    yield "Doom as text", f"{as_text:.0f}/s", f"ours with frames, {ours[-1]:.0f}/s", f"{as_text / ours[-1]:.2f}", ""


def atari(url: str) -> Iterator[Row]:
    text = scheduler.harness(url, env="demon_attack", episodes=1, max_steps=2)[2]
    ours, bare = _in_turns(
        lambda: scheduler.harness(url, env="demon_attack", episodes=scheduler.IN_FLIGHT, max_steps=60)[0],
        lambda: scheduler.bare_atari_loop(url, text, 60),
    )
    yield _against("Demon Attack", ours, "bare loop with the same frames", bare, 0.9)


def perturbed(url: str) -> Iterator[Row]:
    games = {kind: {"env": "alfworld_unseen", "perturb": kind} for kind in ("none", *PERTURBATIONS)}
    games["fresh"] = {"env": "alfworld_fresh", "episodes": 134}
    plain, *others = _in_turns(*(lambda own=own: scheduler.harness(url, **own)[0] for own in games.values()))
    for name, rates in zip(list(games)[1:], others, strict=True):
        yield _against(f"ALFWorld, {name}", rates, "the plain games", plain, 0.8)


def learning(url: str) -> Iterator[Row]:
    """By the time of whole runs, since a batch waits for its slowest episode."""
    same = {"env": "alfworld_unseen", "episodes": 128, "max_steps": 10, "concurrency": 32}
    online, without = _in_turns(
        lambda: 1280 / scheduler.harness(url, **same, memory="similar:2", memory_batch=32)[1],
        lambda: 1280 / scheduler.harness(url, **same)[1],
    )
    yield _against("similar:2 in batches of 32", online, "no memory", without, 0.8)
    draw, words = random.Random(0), [f"word{number}" for number in range(100)]
    starts = [Start(f"put a {' and '.join(draw.sample(words, 3))} in the place", "") for _ in range(10_000)]
    index = Similar(2, lambda *_, **__: "")
    asyncio.run(index.learn([Experience("", start, [], [], True, 1.0, start.goal) for start in starts], None))
    seconds = timeit.timeit(lambda: index.recall(draw.choice(starts)), number=100) / 100
    yield "A look-up among 10,000 goals", f"{seconds * 1000:.1f} ms", "one answer", f"{seconds / ANSWER_S:.2f}", ""


def memory(url: str) -> Iterator[Row]:
    few, many = (scheduler.peak_memory_mb(url, "--env", "alfworld", "--max-steps", 10, "--repeats", k) for k in (1, 10))
    yield "Peak memory, 3,950 episodes", f"{many:.0f} MB", f"395 episodes, {few:.0f} MB", f"{many / few:.2f}", ""


def inspect(url: str) -> Iterator[Row]:
    from on_inspect import inspect as on_inspect

    # Each game of the stock engine needs a process, and eight keep two cores busy.
    stock = {"env": "alfworld", "engine": "textworld", "episodes": 8, "concurrency": 8}
    ours, ours_s, _ = scheduler.harness(url, env="alfworld")
    theirs, theirs_s = on_inspect(url, env="alfworld", concurrency=scheduler.IN_FLIGHT)
    yield "ALFWorld", f"{ours:.0f}/s", f"Inspect AI on our engine, {theirs:.0f}/s", f"{ours / theirs:.1f}", ""
    yield (
        "All 395 games",
        f"{ours_s:.0f} s",
        f"Inspect AI on our engine, {theirs_s:.0f} s",
        f"{theirs_s / ours_s:.1f}",
        "",
    )
    for name, rate in (("Inspect AI", on_inspect(url, **stock)[0]), ("ours", scheduler.harness(url, **stock)[0])):
        yield "ALFWorld", f"{ours:.0f}/s", f"{name} on the stock engine, {rate:.1f}/s", f"{ours / rate:.0f}", ""


def inference(url: str) -> Iterator[Row]:
    from inference import measure

    for row in measure(quick=False):
        what, ours = f"{row['model']}, {row['mode']}", f"{row['ours_per_s']:.2f}/s"
        yield what, ours, f"plain loop in {row['dtype']}, {row['plain_per_s']:.2f}/s", *_at_least(row["ratio"], 3)
        if row["dtype"] != "float32":
            yield what, ours, f"in float32, {row['plain_float32_per_s']:.2f}/s", f"{row['ratio_float32']:.2f}", ""


PARTS: dict[str, Callable[[str], Iterator[Row]]] = {
    part.__name__: part for part in (alfworld, doom, atari, perturbed, learning, memory, inspect, inference)
}

if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", metavar="PART", help=f"any of {', '.join(PARTS)}; by default all")
    chosen = parser.parse_args().parts or list(PARTS)
    if unknown := set(chosen) - set(PARTS):
        parser.error(f"there is no part {min(unknown)}; choose from {', '.join(PARTS)}")
    if "inspect" in chosen:
        require_extra("bench", "The comparison with Inspect AI", "inspect_ai")
    print(f"{os.cpu_count()} cores, {platform.machine()}, Python {platform.python_version()}\n")
    print("| Measure | Ours | Against | Ratio | Goal |\n|---|---|---|---|---|")
    with steady_server() as address:
        for name in chosen:
            for cells in PARTS[name](address):
                print("|", " | ".join(cells), "|", flush=True)
