import csv
import io
from statistics import fmean, stdev

import pytest

from agent_eval.eval import InputError, compare, sweep
from agent_eval.eval.output import table_formats
from agent_eval.eval.output.table import make_table, read_lines
from support.games import write_game
from support.play import cli, play
from support.recovery import cut_short
from support.server import in_turn

DOOM = {"env": "deadly_corridor", "episodes": 2, "max_steps": 12, "frames": False}


def table(*folders, metric=None, published=False):
    return make_table(read_lines(folders), metric, published)


def cells(made):
    return {(row["name"], row["column"]): row for row in csv.DictReader(io.StringIO(table_formats.to_csv(made)))}


def test_a_row_has_the_types_all_and_progress_with_the_spread_over_repeats():
    result = play(model="random", env="alfworld_demo", repeats=3, baselines=True)
    made, split = table(result.folder), result.summary.splits["alfworld_demo"]
    assert table_formats.headings(made.columns) == ["Pick", "Look", "Clean", "Heat", "Cool", "Two", "All", "Progress"]
    assert [row.name for row in made.rows] == ["random", "explorer", "expert (privileged)"]
    means = [100 * fmean(e.success for e in result.episodes() if e.repeat == repeat) for repeat in range(3)]
    whole, found = cells(made)["random", "All"], cells(made)
    assert float(whole["mean"]) == pytest.approx(100 * split.success.mean) and whole["tasks"] == "6"
    assert float(whole["deviation_over_repeats"]) == pytest.approx(stdev(means)) != 0
    assert float(found["random", "Progress"]["mean"]) == pytest.approx(split.metrics["progress"].mean)
    assert float(found["random", "look"]["mean"]) == pytest.approx(100 * split.by_task_type["look"].success.mean)
    shown = cli("table", result.folder).stdout
    assert f"{fmean(means):.1f} ± {stdev(means):.1f}" in shown and "standard deviation of the means of 3" in shown
    assert table_formats.headings(table(result.folder, metric="progress").columns)[-2:] == ["All", "Success"]


def test_an_incomplete_run_is_marked_and_fails_the_command():
    folder = play(model="expert", env="alfworld_demo", repeats=2, concurrency=1).folder
    cut_short(folder, 9)
    done = cli("table", folder, "--format", "markdown")
    assert done.returncode == 1 and "| expert (privileged)\\* |" in done.stdout
    assert "12 episodes planned, 9 scored" in done.stdout
    whole = cells(table(folder))["expert (privileged)", "All"]
    assert (whole["status"], whole["deviation_over_repeats"]) == ("incomplete", "")


def test_runs_of_one_model_are_told_apart_and_unequal_tasks_are_noted():
    made = table(*(play(model="random", env="alfworld_demo", episodes=count).folder for count in (1, 2)))
    assert [row.name for row in made.rows] == ["random, episodes=1", "random, episodes=2"]
    assert "| Tasks | 1 | 1 | 1-2 | 1-2 |" in table_formats.to_markdown(made) and "different numbers" in made.notes[1]


def test_published_rows_are_quoted_and_later_trials_stand_apart(server, tmp_path):
    write_game(tmp_path / "alfworld", "valid_unseen/pick_and_place_simple-Key-None-Shelf-1/trial_1")
    win = [
        " go to drawer 1",
        " open drawer 1",
        " take key 1 from drawer 1",
        " go to shelf 1",
        " put key 1 in/on shelf 1",
    ]
    server.respond = in_turn([*win, " inventory", " inventory", "A plan.", *win])
    runs = [play(model="scripted", base_url=server.url, protocol=name).folder for name in ("react", "reflexion")]
    found = {name: row for (name, column), row in cells(table(*runs, published=True)).items() if column == "All"}
    assert {name: (row["mean"], row["status"]) for name, row in found.items()} == {
        "scripted, react": ("100.0", "measured"),
        "scripted, reflexion, first trial": ("0.0", "measured"),
        "scripted, reflexion, within 10 trials": ("100.0", "measured"),
        "text-davinci-002, react (quoted)": ("78.4", "quoted"),
    }
    assert any("in agent-eval's words" in note for note in table(*runs).notes)
    with pytest.raises(InputError, match="No published score"):
        table(runs[1], published=True)


def test_names_stay_text_in_every_format():
    name = "=a_b & 50% | \\input{x}"
    made = table(sweep(base={"env": "alfworld_demo", "episodes": 1}, arms={name: {"model": "random"}}).folder)
    assert (f"'{name}", "All") in cells(made)
    assert r"| =a_b \& 50% \| \\input{x} |" in table_formats.to_markdown(made)
    assert r"=a\_b \& 50\% \textbar{} \textbackslash{}input\{x\} & " in table_formats.to_latex(made)


def test_in_doom_latencies_are_columns_and_arms_meet_the_baseline_at_their_own():
    models = ["constant:NOOP", "random"]
    result = sweep(base=DOOM, axes={"model": models, "latency": [12, 4]})
    made = table(result.folder)
    assert table_formats.headings(made.columns) == ["Latency 4", "Latency 12"] and len(made.rows) == 2
    returns = {name: run.summary.splits["deadly_corridor"].return_.mean for name, run in result.runs.items()}
    assert float(cells(made)["model=random", "Latency 4"]["mean"]) == pytest.approx(returns["model=random, latency=4"])

    found = compare(result.folder, within="Latency", baseline="model=random, latency=4")
    pairs = {f"model=constant:NOOP, latency={tics}": f"model=random, latency={tics}" for tics in (12, 4)}
    assert {contrast.arm: found.baseline_of(contrast.arm).name for contrast in found.contrasts} == pairs
    for contrast in found.contrasts:
        assert contrast.return_.baseline.mean == pytest.approx(returns[pairs[contrast.arm]])
    assert all("latency" not in arm.settings for arm in found.arms)
    for form in ("table", "markdown", "csv"):
        shown = cli("compare", result.folder, "--within", "latency", "--format", form).stdout
        assert "model=constant:NOOP, latency=4" in shown and ("against" in shown or form == "csv")

    first, _, *others = (run.folder for run in result.runs.values())
    for folders, axis, message in [
        ((first, *others), "latency", "No run with latency 4 has the model of"),
        ((result.folder,), "latncy", "Did you mean 'latency'"),
        ((result.folder,), "skill", "All runs have the same skill"),
        (others, "latency", "only one run"),
    ]:
        with pytest.raises(InputError, match=message):
            compare(*folders, within=axis)
    with pytest.raises(InputError, match="different worlds"):
        table(result.folder, play(model="random", env="alfworld_demo", episodes=1).folder)
