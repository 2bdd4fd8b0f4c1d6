"""A world's own metrics, from the summary to the report."""

import csv
import io
import json
import re
from pathlib import Path

import pytest

from agent_eval.envs import Metric
from agent_eval.eval import load_run
from agent_eval.eval.analysis.comparison import compare
from agent_eval.eval.analysis.comparison.result import Comparison
from agent_eval.eval.cli.compare import print_comparison
from agent_eval.eval.cli.report import report
from agent_eval.eval.cli.results import print_results
from agent_eval.eval.output import comparison_formats
from support.play import ROOT
from support.records import write_run

DECLARED = {"found": Metric("[red]Found", range=(0, 1)), "bumps": Metric("Bumps", higher_is_better=False)}


def run(name, metrics, results=(0,) * 32, deciding=None):
    recorded = {"metrics": DECLARED, "deciding_metric": deciding, "return_range": None}
    return write_run(name, list(results), metrics=metrics, recorded=recorded)


def pair(deciding):
    """The arm wins no more, earns more, finds less and bumps less."""
    before = run("a", lambda task, _: {"found": 0.5, "bumps": 20 + task % 8}, deciding=deciding)
    return before, run("b", lambda task, _: {"found": 0.25, "bumps": 8 + task % 8}, [0.5] * 32, deciding)


def test_a_metric_is_the_mean_over_tasks_of_the_episodes_that_gave_it(capsys):
    given = {(0, 0): {"bumps": 2}, (0, 1): {"bumps": 6}, (1, 0): {"bumps": 10}}
    opened = load_run(run("a", lambda *play: given.get(play, {}), [(0, 0)] * 3))
    (split,) = opened.summary.splits.values()
    assert {name: value.mean for name, value in split.metrics.items()} == {"bumps": 7}
    flat = {key: value for key, value in opened.summary.metrics.items() if "/metrics/" in key}
    assert flat == {"bench/alfworld_seen/metrics/bumps/mean@2": 7, "bench/alfworld_seen/metrics/bumps/std@2": 1}
    print_results(opened)
    text = " ".join(capsys.readouterr().out.split())
    assert "Bumps [95% CI]" in text and " 7 [0, 16.0]" in text and "only the 3 of 6 scored episodes" in text
    assert "Found" not in text


def test_a_stored_doom_run_has_its_metrics_and_no_new_flat_keys():
    stored = ROOT / "tests" / "stored" / "format-2-doom"
    then, now = json.loads((stored / "summary.json").read_text()), load_run(stored).summary
    (split,) = now.splits.values()
    assert split.metrics == {"kills": split.kills, "cost": split.cost}
    assert split.cost.mean == then["splits"]["deadly_corridor"]["cost"]["mean"]
    assert now.metrics.keys() == then["metrics"].keys()


@pytest.mark.parametrize(
    ("deciding", "decided_by", "outcome"),
    [
        (None, "return", "better"),
        ("success", "success", "no_difference"),
        ("found", "found", "worse"),
        ("bumps", "bumps", "better"),
    ],
)
def test_the_verdict_is_on_the_deciding_metric_in_its_direction(deciding, decided_by, outcome):
    (found,) = compare(*pair(deciding)).contrasts
    assert (found.decided_by, found.outcome) == (decided_by, outcome)
    assert list(found.differences) == ["success", "return", "found", "bumps", "rounds"]
    assert [(one.won, one.lost) for one in found.metrics.values()] == [(0, 32), (32, 0)]
    assert "found fell by 0.25 (p < 0.001)" in found.verdict
    assert any("no known range" in note for note in found.notes) == (decided_by in ("return", "bumps"))
    (split,) = load_run("b").summary.splits.values()
    assert {name: one.arm for name, one in found.metrics.items()} == split.metrics
    assert split.metrics["found"].low < 0.25 < split.metrics["found"].high


def test_a_baseline_from_before_the_declaration_is_judged_by_it():
    before = run("a", lambda *_: {"bumps": 5})
    manifest = json.loads((before / "run.json").read_text())
    (before / "run.json").write_text(json.dumps(manifest | {"metrics": {}}))
    (found,) = compare(before, run("b", lambda *_: {"bumps": 9}, deciding="bumps")).contrasts
    assert (found.decided_by, found.outcome) == ("bumps", "worse")


@pytest.mark.parametrize(
    ("tasks", "verdict", "note"),
    [(30, "Better than the baseline on 30 tasks", "Left out of bumps: 2 pairs"), (0, "No verdict: bumps decides", "")],
)
def test_a_pair_that_lacks_a_metric_is_left_out_of_it(tasks, verdict, note):
    before = run("a", lambda *_: {"bumps": 5}, deciding="bumps")
    after = run("b", lambda task, _: {"bumps": 4} if task < tasks else {}, deciding="bumps")
    comparison = compare(before, after)
    (found,) = comparison.contrasts
    assert found.verdict.startswith(verdict) and note in " ".join(found.notes) and found.paired == 32
    report(before, after)
    assert verdict in Path("report.html").read_text()


def test_every_format_has_the_metrics(capsys):
    comparison = compare(*pair("bumps"))
    assert Comparison.model_validate_json(comparison.model_dump_json()) == comparison
    rows = {row["metric"]: row for row in csv.DictReader(io.StringIO(comparison_formats.to_csv(comparison)))}
    assert (rows["bumps"]["difference_mean"], rows["found"]["arm_mean"]) == ("-12.0", "0.25")
    assert rows["found"]["decided_by"] == "bumps"
    assert re.search(
        r"Bumps \| 23.5 \| 11.5 \| -12 \[.*\] \| \\<0.001 \| 32/0/0", comparison_formats.to_markdown(comparison)
    )
    assert "{[}red{]}Found & 0.5 & 0.25 & $-$0.25" in comparison_formats.to_latex(comparison)
    print_comparison(comparison)
    print_results(load_run(run("few", lambda *_: {"found": 0.5, "bumps": 1}, [0] * 8)))
    text = " ".join(capsys.readouterr().out.split())
    assert "[red]Found 0.5 0.25" in text and "less wins in: Bumps, Rounds." in text
    assert "Success [95% CI] [red]Found [95% CI]" in text
