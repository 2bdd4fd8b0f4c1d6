"""`agent-eval sweep`."""

import contextlib
import shlex
import sys
from collections import defaultdict
from pathlib import Path
from typing import Annotated, Any

from cyclopts import Parameter

from ...envs.built_in import FIRST_ENV
from ...envs.errors import InputError
from ...envs.pairs import read_pair
from ...envs.settings import flag
from ...envs.terminal import complain, print_data, say
from ..studies import sweeps
from ..studies.settings_files import TABLES
from ..studies.sweeps.grid import make_grid
from .compare import print_comparison
from .dry_run import print_sweep
from .flags import LISTS, Switch, repeatable_flags
from .results import print_problems, print_results

Flags = repeatable_flags()


def sweep(
    file: Path | None = None,
    /,
    *,
    flags: Annotated[Flags | None, Parameter(name="*")] = None,  # pyright: ignore[reportInvalidTypeForm]
    each_block: Switch = False,
    stop_early: Switch = False,
    dry_run: Switch = False,
    diff: Switch = False,
    json: Switch = False,
) -> int:
    """Compare a grid of settings on the same tasks. Repeat any flag of run to make it an axis.

    Args:
        file: A TOML or YAML file with a base, axes and named arms. Flags override it.
        each_block: Add an arm for each block of the template, with that block left out.
        stop_early: Play the arms side by side, and stop each once its verdict is settled or is unlikely to come.
        dry_run: Check the arms and show them with their episodes, tokens and cost. Nothing is played.
        diff: Also show how the templates differ.
        json: Print the comparison as JSON, and nothing else, on standard output.
    """
    if not (file or flags):
        raise InputError(
            "A sweep needs a file or flags, as in: "
            f"agent-eval sweep --model smolvlm --env {FIRST_ENV} --prompt base --prompt mixed"
        )
    base, axes = _base_and_axes(flags) if flags else ({}, {})
    if dry_run:
        print_sweep(make_grid(file, base, axes, {}, each_block), as_json=json)
        return 0
    with contextlib.redirect_stdout(sys.stderr):  # A user's policy may print.
        result = sweeps.sweep(file, base=base, axes=axes, each_block=each_block, stop_early=stop_early, progress=True)
    first, *_ = result.runs.values()
    if json:
        print_data(result.comparison or first.summary)
    elif result.comparison:
        print_comparison(result.comparison, diff=diff)
        say(f"Sweep folder: {result.folder}")
        say(f"To see why: agent-eval report {shlex.quote(str(result.folder))}")
    else:
        print_results(first)
    for name, run in result.runs.items():
        print_problems(run.summary, f"the arm {name}")
    if any(not (run.summary.complete or run.summary.errors_repeat) for run in result.runs.values()):
        again = f"Run the sweep again with --out {shlex.quote(str(result.folder))} to play what is missing."
        complain(again)
    return 0 if result.complete else 1


def _base_and_axes(flags: object) -> tuple[dict[str, Any], dict[str, Any]]:
    base: dict[str, Any] = {}
    axes: dict[str, Any] = {}
    for name, values in vars(flags).items():
        if name in TABLES:
            variables = defaultdict(list)
            try:
                for variable, value in map(read_pair, values):
                    variables[variable].append(value)
            except ValueError as error:
                raise InputError(f"{flag(name)} {error}.") from None
            base[name] = {variable: given[0] for variable, given in variables.items() if len(given) == 1}
            axes[name] = {variable: given for variable, given in variables.items() if len(given) > 1}
        elif len(values) > 1 and name not in LISTS:
            axes[name] = values
        elif values:
            base[name] = values if name in LISTS else values[0]
    return base, axes
