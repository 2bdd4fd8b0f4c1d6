"""Run folders with chosen results, written by the product's own writer."""

from datetime import UTC, datetime

from agent_eval.agents.core import PlayerInfo
from agent_eval.agents.episode import Episode, Step
from agent_eval.envs.registry import make_world
from agent_eval.eval import RunConfig
from agent_eval.eval.play.writer import RunWriter
from agent_eval.eval.record.manifest import FORMAT_VERSION, Manifest, PlannedTask, WorldRecord

FAILED, UNPLAYED = "failed", "unplayed"

_STEP = {name: None for name, field in Step.model_fields.items() if field.is_required()}
_STEP |= {"seed": 0, "tool_calls": (), "parsed_by": "tag", "action_admissible": False, "reward": 0, "retries": 0}


def write_run(
    out,
    results,
    *,
    env="alfworld_seen",
    game=None,
    silent=0,
    rounds=2,
    recorded=None,
    step=None,
    restarts=0,
    metrics=None,
    **settings,
):
    """`results` has a return, `FAILED` or `UNPLAYED` for each task, or a tuple of them for its repeats.

    It may also be a mapping of splits to such lists, and a list in the place of a return holds its trials. `silent`
    rounds of each episode have no action. `recorded` replaces fields of the manifest, and `step(round)` those of a
    step. `metrics(task, repeat)` gives those of a scored episode. Episode i starts at time i and lasts 10 seconds.
    """
    splits = results if isinstance(results, dict) else {env: results}
    plays = {
        (split, str(task)): result if isinstance(result, tuple) else (result,)
        for split, listed in splits.items()
        for task, result in enumerate(listed, start=settings.get("seed", 0))
    }
    config = RunConfig(**{"model": "m", **settings}, env=env, out=out, repeats=max(map(len, plays.values())))
    manifest = {
        "format_version": FORMAT_VERSION,
        "created_at": datetime.now(UTC),
        "config": config.model_copy(update=dict(make_world(config).settings)),
        "model": PlayerInfo(id=config.model, backend="openai"),
        "tasks": [PlannedTask(id=task, split=split, game_sha256=game) for split, task in plays],
    }
    manifest |= {"template": None, "latency_pool": None, "baselines": [], "versions": {}, "platform": ""}
    world = make_world(config)
    manifest |= {"return_range": world.return_range, "world": WorldRecord.of(world, world.has_clock)}
    if not (config.sample or config.task_type):  # The world would need its games to say.
        manifest["world"].split_sizes = {name: n for name in splits if (n := world.size_of(name, len(splits[name])))}
    tokens = {"prompt_tokens": 10, "completion_tokens": 3}
    steps = [
        Step(**_STEP | tokens | {"action": None if index < silent else "look"} | (step(index) if step else {}))
        for index in range(rounds)
    ]
    same = {"task_type": None, "game_sha256": game, "privileged": False, "rounds": rounds, "steps": steps}
    same["restarts"] = restarts
    written = Manifest(**manifest | (recorded or {}))
    with RunWriter(written.config.out, written) as writer:
        for index, ((split, task), repeats) in enumerate(plays.items()):
            for repeat, result in enumerate(repeats):
                line = same | {
                    "task": task,
                    "split": split,
                    "repeat": repeat,
                    "started_at": index,
                    "ended_at": index + 10,
                }
                own = {"metrics": metrics(int(task), repeat)} if metrics else {}
                for trial, value in enumerate(result if isinstance(result, list) else [result]):
                    if value == FAILED:
                        writer.append(Episode(**line, trial=trial, status="error", error="down"))
                    elif value != UNPLAYED:
                        won = value == 1 or value > 2000
                        writer.append(Episode(**line, trial=trial, status="ok", success=won, return_=value, **own))
    return writer.folder


def reverse_lines(folder):
    file = folder / "episodes.jsonl"
    file.write_text("".join(reversed(file.read_text().splitlines(keepends=True))))
