"""`agent-eval report`."""

import logging
from pathlib import Path
from typing import Annotated, Literal

from cyclopts import Parameter, validators

from ...envs.errors import InputError
from ...envs.terminal import say
from ..output.report import read_contents
from ..output.report.files import ReportFiles
from .flags import located

logger = logging.getLogger(__name__)


def report(
    *folders: Path,
    out: Path | None = None,
    plots: Path | None = None,
    plot_format: Literal["pdf", "svg", "png"] | None = None,
    frames_mb: Annotated[int, Parameter(validator=validators.Number(gte=0))] = 50,
    decide_by: str | None = None,
    baseline: str | None = None,
) -> int:
    """Write a page that shows a run or a sweep, and why its episodes failed.

    Args:
        folders: A run folder, a sweep or a search. Several are shown as one sweep.
        out: The page. By default report.html in the folder, or in the current folder if there are several.
        plots: Also save each plot into this folder, with its numbers as CSV.
        plot_format: The format of those files. By default both pdf and svg.
        frames_mb: The most megabytes of frames on the page. Lost episodes come first.
        decide_by: What decides the verdicts, such as progress. By default the runs say.
        baseline: The arm's name or the run folder that the others are compared with. By default the first.
    """
    if not folders:
        raise InputError("Name a run folder or a sweep, as in: agent-eval report runs/NAME")
    if plot_format and not plots:
        raise InputError("--plot-format needs a folder for the plots. Add --plots DIR.")
    folders = tuple(map(located, folders))
    out = out or (folders[0] if len(folders) == 1 else Path()) / "report.html"
    output = ReportFiles(folders[0])
    output.require_replaceable(out, "--out")
    contents = read_contents(folders, decide_by, baseline)

    # Imported here so that refusals do not wait for matplotlib.
    from ..output.report import charts
    from ..output.report.page import write_page
    from ..output.report.plots import draw_plots, save_plots

    with charts.style():
        drawn = draw_plots(contents.arms, contents.search)
        if plots:
            save_plots(drawn, plots, [plot_format] if plot_format else ["pdf", "svg"], output)
            say(f"Plots: {len(drawn)} in {plots}")
        with output.replacing(out, "--out") as file:
            shown = write_page(file, contents, drawn, frames_mb * 10**6)
    if shown < (frames := sum(arm.frame_count for arm in contents.arms)):
        logger.info("The page has %s of %s frames, with --frames-mb %s.", f"{shown:,}", f"{frames:,}", frames_mb)
    say(f"Report: {out} ({out.stat().st_size / 10**6:.1f} MB)")
    return 0
