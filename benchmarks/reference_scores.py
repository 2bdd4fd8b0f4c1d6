"""Prints the table of `docs/results.md`: floors and experts in both worlds, and on request two real models.

    python benchmarks/reference_scores.py runs/reference [--models] [--base-url URL]

Every cell is an ordinary run folder under the given one. Cells that are already there are read, not played again.
"""

import argparse
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from agent_eval.eval import Run, RunConfig, load_run, run

LATENCIES = (0, 1, 2, 4, 6)
DOOM_PLAYERS = ("constant:NOOP", "random", "constant:MOVE_FORWARD", "expert")
ALFWORLD_PLAYERS = ("random", "explorer", "expert")


def cell(folder: Path, model: str, env: str, **settings: Any) -> Run:
    out = folder / "-".join([env, model.replace(":", "-"), str(settings.get("latency", ""))]).strip("-")
    config = RunConfig(model=model, env=env, out=out, frames=False, **settings)
    result = load_run(out) if out.exists() else run(config, progress=True)
    if not result.summary.complete:
        raise SystemExit(f"{out} is incomplete. Delete it and run this again.")
    return result


def runs(folder: Path, models: bool, base_url: str | None) -> Iterator[Run]:
    for latency in LATENCIES:
        for player in DOOM_PLAYERS:
            yield cell(folder, player, "deadly_corridor", episodes=100, latency=latency)
        if models and latency == 0:
            yield cell(folder, "smolvlm", "deadly_corridor", episodes=3, latency=latency)
    for player in ALFWORLD_PLAYERS:
        yield cell(folder, player, "alfworld")
    if base_url:
        chat = {"prompt": "react", "without": "admissible", "thinking": False, "temperature": 0}
        yield cell(folder, "smollm3", "alfworld_unseen", episodes=36, base_url=base_url, concurrency=1, **chat)


def rows(result: Run) -> Iterator[tuple[str, str]]:
    summary, latency = result.summary, result.manifest.config.latency
    player = summary.model.rpartition("/")[2] + " (privileged)" * summary.privileged
    for name, split in summary.splits.items():
        assert split.success and split.return_ and split.rounds
        setting = name if latency is None else f"Doom, latency {latency}"
        success = f"{split.success.mean:.1%} [{split.success.low:.1%}, {split.success.high:.1%}]"
        score = (
            "" if latency is None else f"{split.return_.mean:.1f} [{split.return_.low:.0f}, {split.return_.high:.0f}]"
        )
        cells = (
            setting,
            player,
            split.scored,
            success,
            score,
            f"{split.metrics['progress'].mean:.2f}" if "progress" in split.metrics else "",
            f"{split.rounds.mean:.1f}",
            f"{split.no_action_share:.0%}",
        )
        yield setting, f"| {' | '.join(map(str, cells))} |"


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description="Play floors and experts, and print their scores as Markdown.")
    parser.add_argument("folder", type=Path)
    parser.add_argument("--models", action="store_true", help="add a zero-shot row of SmolVLM")
    parser.add_argument("--base-url", help="add a row of SmolLM3-3B, which this server has as smollm3")
    arguments = parser.parse_args()
    table = [row for result in runs(arguments.folder, arguments.models, arguments.base_url) for row in rows(result)]
    print("| Setting | Player | Episodes | Success [95% CI] | Return [95% CI] | Progress | Rounds | No action |")
    print("|---|---|--:|---|---|--:|--:|--:|")
    print("\n".join(line for _, line in sorted(table, key=lambda row: row[0])))
