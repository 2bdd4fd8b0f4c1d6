"""`agent-eval data`, `agent-eval check-engine`, and what `agent-eval doctor` says of the games."""

from pathlib import Path

from rich.progress import track

from ..core import Task
from ..errors import InputError, WorldError
from ..process import Worker
from ..registry import make_world
from ..settings import WorldSettings
from ..terminal import print_section, say, stderr
from .check.comparison import Disagreement, EngineComparison
from .check.reference import Reference
from .download import HARD_LIST, data_root, ensure_games, has_games
from .splits import SPLITS, load_split
from .stock import require_stock_engine
from .world import Alfworld


def data() -> int:
    """Check the ALFWorld games in $ALFWORLD_DATA, and download them if there are none.

    The exit status is 1 unless every split has its published size.
    """
    root = data_root()
    ensure_games(root)
    rows, whole = [], True
    for name, split in SPLITS.items():
        try:
            found = len(load_split(root, name))
            rows.append((name, f"{found} games" + ("" if found == split.size else f", {split.size} expected")))
        except InputError as error:
            found = 0
            rows.append((name, str(error)))
        whole &= found == split.size
    print_section(f"ALFWorld games in {root}", rows)
    return 0 if whole else 1


def check_games() -> tuple[str, str]:
    root = data_root()
    if not (has_games(root) and (root / HARD_LIST.name).exists()):
        return "absent", f"{root} lacks them or the hard list. Fetch them with: agent-eval data"
    try:
        short = [name for name, split in SPLITS.items() if len(load_split(root, name)) != split.size]
    except InputError as error:
        return "failed", str(error)
    if short:
        return "failed", f"not the published number in {', '.join(short)}. Move {root} away and run: agent-eval data"
    return "ok", f"every split is whole in {root}"


def check_engine(
    *,
    env: str = "alfworld",
    games: Path | None = None,
    episodes: int | None = None,
    seed: int = 0,
    max_steps: int | None = None,
    perturb: str | None = None,
) -> int:
    """Play each game on both engines, at random, as the expert and half as each, and compare every answer.

    Args:
        env: The ALFWorld split or splits.
        games: A file of games to play in place of the splits, one task id or path a line.
        episodes: At most this many games of each split. By default all.
        seed: Another seed gives other plays.
        max_steps: Commands in a play. Default 30.
        perturb: places or clutter, to compare the changed games. The other kinds do not reach an engine.
    """
    settings = WorldSettings(env=env, games=games, episodes=episodes, seed=seed, max_steps=max_steps, perturb=perturb)
    world = make_world(settings)
    if not isinstance(world, Alfworld):
        raise InputError(f"{env} has only one engine. Give an ALFWorld split, such as --env alfworld_unseen.")
    require_stock_engine("check-engine")
    tasks = world.tasks()
    assert world.settings.max_steps
    comparison = EngineComparison(seed, world.settings.max_steps)
    reference = Worker(Reference)
    try:
        for task in track(tasks, "Comparing", console=stderr, transient=True, disable=not stderr.is_terminal):
            try:
                difference = comparison.add(task, world.changes_of(task), reference)
            except WorldError as error:
                raise WorldError(f"{task.id}: {error}") from None
            if difference:
                print_difference(task, difference)
                return 1
    finally:
        reference.stop()
    print_agreement(comparison)
    return 0


def print_difference(task: Task, difference: Disagreement) -> None:
    lines = (
        f"The engines differ in `{difference.part}`.",
        f"game:      {task.id}",
        f"play:      {difference.play}",
        f"step:      {len(difference.commands)}",
        f"commands:  {difference.commands!r}",
        f"fast:      {difference.fast!r}",
        f"textworld: {difference.stock!r}",
        "Play this game with --engine textworld.",
    )
    say("\n".join(lines))


def print_agreement(comparison: EngineComparison) -> None:
    actions = comparison.actions
    covered = [f"{action} ({count})" for action, count in actions.most_common() if count]
    rows = [
        ("Games", str(comparison.games)),
        ("Plays", f"{comparison.plays}, of which {comparison.wins} won"),
        ("Steps", f"{comparison.steps}, of which {comparison.steps - actions.total()} not admissible"),
        ("Actions covered", f"{len(covered)} of {len(actions)}: {', '.join(covered)}"),
        ("Not covered", ", ".join(sorted(action for action, count in actions.items() if not count)) or "none"),
    ]
    print_section("The engines agree on every observation, admissible list and win.", rows)
