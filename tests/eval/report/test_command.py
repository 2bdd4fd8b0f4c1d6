"""The command, and what it writes."""

import json
import re
import resource
import shutil
import subprocess
import tracemalloc
from pathlib import Path
from xml.etree import ElementTree

import pytest
from markupsafe import escape
from PIL import Image

from agent_eval.eval import InputError
from agent_eval.eval.analysis.comparison import compare
from agent_eval.eval.cli.report import report
from agent_eval.eval.output.report import read_contents
from agent_eval.eval.output.report.page import write_page
from support.play import COMMAND, cli
from support.reports import KEY, edited_copy


def page_of(folder):
    return (Path(folder) / "report.html").read_text()


def test_the_command_writes_the_page_and_plots_for_a_paper(corridor):
    done = cli("report", corridor / "ahead", "--out", "new/page.html", "--plots", "plots", "--plot-format", "png")
    assert done.returncode == 0 and "Report: new/page.html" in done.stdout and not done.stderr
    assert "deadly_corridor" in Path("new/page.html").read_text()
    with Image.open("plots/return-deadly_corridor.png") as plot:
        assert plot.width == 975 and plot.getpixel((0, 0)) == (255, 255, 255, 255)


def test_a_second_report_replaces_the_first_with_the_same_bytes(household):
    folder, written = edited_copy(household), []
    for _ in range(2):
        report(folder, plots=folder)
        written.append({file.name: file.read_bytes() for file in folder.iterdir()})
    assert written[0] == written[1]
    assert ElementTree.parse(folder / "failures.svg").getroot().tag.endswith("svg")


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"out": Path("edited/run.json")}, "not as an earlier report of edited left it. Choose another --out"),
        ({"out": Path("edited")}, "Choose another --out"),
        ({"out": Path("edited/run.json/page.html")}, "Cannot write into"),
        ({"plots": Path("edited")}, "actions.svg exists, and is not as an earlier report of edited left it"),
        ({"plot_format": "png"}, "Add --plots DIR"),
    ],
)
def test_a_bad_destination_is_refused_and_nothing_changes(household, options, message):
    folder = edited_copy(household)
    (folder / "actions.svg").write_text("mine")
    before = {file: file.read_bytes() for file in folder.iterdir()}
    with pytest.raises(InputError, match=message):
        report(folder, **options)
    assert {file: file.read_bytes() for file in folder.iterdir()} == before


def test_plots_of_another_run_and_edited_ones_stay(household, corridor):
    folder = edited_copy(household)
    report(folder, plots=folder)
    before = (folder / "actions.svg").read_bytes()
    with pytest.raises(InputError, match="Choose another --plots"):
        report(corridor / "ahead", out=Path("page.html"), plots=folder)
    (folder / "actions.svg").write_bytes(edited := before.replace(b"Decisions", b"Moves"))
    with pytest.raises(InputError, match=r"actions\.svg exists"):
        report(folder, plots=folder)
    assert (folder / "actions.svg").read_bytes() == edited != before


def test_a_full_disk_is_reported_with_the_file(household):
    def small_disk():
        resource.setrlimit(resource.RLIMIT_FSIZE, (50_000, 50_000))

    done = subprocess.run(
        [COMMAND, "report", household, "--out", "page.html"], preexec_fn=small_disk, capture_output=True
    )
    assert done.returncode == 1 and b"Cannot write page.html" in done.stderr and not list(Path().iterdir())


@pytest.mark.parametrize(("folders", "message"), [((), "Name a run folder"), ((Path("no"),), "is not a run folder")])
def test_it_needs_a_run(folders, message):
    with pytest.raises(InputError, match=message):
        report(*folders)
    assert not list(Path().iterdir())


def test_the_page_holds_no_key(household):
    assert "key=***" in page_of(household) and KEY not in page_of(household)


@pytest.mark.parametrize("kept", ["none", "error"])
def test_a_run_without_a_score_has_a_page_that_says_so(household, kept):
    def keep(_, episodes):
        episodes[:] = [episode for episode in episodes if episode["status"] == kept]

    report(edited_copy(household, keep))
    assert "No episode has a score" in page_of("edited")
    assert f"{6 if kept == 'none' else 5} were not played" in page_of("edited")


def test_a_sweep_shows_the_verdicts_of_compare(corridor):
    verdicts = [escape(contrast.verdict) for contrast in compare(corridor).contrasts]
    assert len(verdicts) == 2 and all(verdict in page_of(corridor) for verdict in verdicts)


def test_a_sweep_that_was_cut_short_names_what_is_missing(corridor):
    shutil.copytree(corridor, "cut", ignore=shutil.ignore_patterns("late"))
    Path("cut/turns/episodes.jsonl").write_text("")
    report(Path("cut"))
    assert "Not played: late." in page_of("cut") and "turns is incomplete" in page_of("cut")


def test_runs_that_cannot_be_paired_are_shown_without_a_verdict(household, corridor):
    report(household, corridor / "ahead")
    assert "Runs of different environments cannot be paired" in page_of(".")
    assert len(json.loads(re.search(r'id="index">(.*?)</script>', page_of("."))[1])["rows"]) == 8


def test_memory_holds_one_episode_at_a_time(household):
    def enlarge(manifest, episodes):
        manifest["config"]["repeats"] = 200
        episodes[-1]["steps"][0]["reply"] = "word " * 30_000
        episodes[:] = [episodes[-1] | {"repeat": repeat} for repeat in range(200)]

    folder = edited_copy(household, enlarge)
    tracemalloc.start()
    with Path("page").open("wb") as file:
        write_page(file, read_contents([folder]), [], 0)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < (folder / "episodes.jsonl").stat().st_size / 4
