"""`agent-eval score`."""

from pathlib import Path
from typing import Annotated

from cyclopts import Parameter

from ...envs.terminal import complain, print_data, say, stdout
from ..analysis.benchmark import BenchmarkResult, score as score_inputs
from .flags import Switch, located
from .tables import print_table


def score(
    benchmark: str,
    /,
    *inputs: Annotated[Path, Parameter(json_list=False)],
    json: Switch = False,
) -> int:
    """Score runs on a benchmark.

    Args:
        benchmark: A TOML or JSON file, or the name of a built-in one, which `agent-eval list` shows.
        inputs: Run folders, sweeps, and JSON files with one evaluation each.
        json: Print the results as JSON, and nothing else, on standard output.
    """
    result = score_inputs(benchmark, *map(located, inputs))
    if json:
        print_data(result)
    else:
        _print_result(result)
    for note in result.notes:
        complain(f"Warning: {note}", "yellow")
    if result.score is None:
        lacking = ", ".join(task.name for task in result.tasks if task.missing_trials)
        fix = "Play that too, or name a benchmark of what was played."
        complain(f"Error: There is no total, because a trial is missing for {lacking}. {fix}", "red")
    return 1 if result.incomplete or result.score is None else 0


def _print_result(result: BenchmarkResult) -> None:
    say(f"\n{result.benchmark}, scored by {result.scorer}\n", "bold")
    rows = []
    for task in result.tasks:
        trials = [f"{trial.input} ({trial.kept} of {trial.episodes} episodes kept)" for trial in task.trials]
        if task.missing_trials:
            trials.append(f"{task.missing_trials} missing" + ", scored 0" * (result.score is not None))
        shown = "-" if task.missing_trials and result.score is None else f"{task.score:.4g}"
        rows.append((task.name, shown, "yes" if task.solved else "no", "\n".join(trials)))
    print_table(("Task", "Score", "Solved", "Trials"), rows)
    if result.score is not None:
        stdout.print(f"Score: {result.score:.4g}", style="bold")
    stdout.print(f"Environments solved: {result.num_envs_solved} of {len({task.name for task in result.tasks})}")
    stdout.print(f"Summed training time: {result.summed_training_seconds:.1f} s")
    stdout.print(f"Summed task wall time: {result.summed_task_wall_time:.1f} s")
    stdout.print(f"Start to finish: {result.start_to_finish_seconds:.1f} s")
