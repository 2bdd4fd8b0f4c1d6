import json
import shutil
from pathlib import Path

import pytest
from scipy import stats

from agent_eval.agents.core import PlayerInfo
from agent_eval.envs.alfworld.download import data_root
from agent_eval.eval import InputError, load_run
from agent_eval.eval.analysis.comparison import compare
from agent_eval.eval.record.manifest import TemplateRecord
from support.games import write_game
from support.play import cli, play
from support.plugins import DOORS, put
from support.records import FAILED, UNPLAYED, reverse_lines, write_run
from support.server import completion

DOOM = {"env": "deadly_corridor"}


def contrast(before, after, **settings):
    (only,) = compare(write_run("a", before, **settings), write_run("b", after, **settings)).contrasts
    return only


def test_the_command_finds_the_prompt_that_a_server_plays_better_under(server):
    Path("keen.jinja").write_text("{{ observation }}Run!")
    server.respond = lambda request: completion("left" if "Run!" in str(request) else "Hmm.")
    put({"doors.py": DOORS})
    same = {"model": "scripted", "base_url": server.url, "env": "python:doors:Many", "episodes": 8}
    play(prompt="default", out="old", **same)
    play(prompt="keen.jinja", out="new", **same)
    shutil.copytree("old", "copy")

    done = cli("compare", "new", "old", "--baseline", "old", "--json")
    result = json.loads(done.stdout)
    (found,) = result["contrasts"]
    assert (done.returncode, found["arm"], found["outcome"], found["return"]["won"]) == (0, "new", "better", 8)
    assert (
        "the gain may be one of format and not of play, as replies with no action fell from 100% to 0%"
        in found["verdict"]
    )
    assert found["prompt_tokens"] == {"baseline": 20, "arm": 20}
    assert result["arms"][1]["settings"] == {"prompt": {"baseline": "default", "arm": "keen.jinja"}}
    assert "\n+{{ observation }}Run!" in result["arms"][1]["template_diff"]
    assert compare("old", "copy").contrasts[0].outcome == "no_difference"


def test_success_is_paired_on_the_task():
    found = contrast([0] * 9 + [1] * 3, [1] * 8 + [0, 0, 1, 1])
    success, wilson = found.success, stats.binomtest(10, 12).proportion_ci(method="wilson")
    assert (success.won, success.lost, success.tied, success.p) == (8, 1, 3, stats.binomtest(8, 9).pvalue)
    assert (success.difference.mean, success.arm.low) == pytest.approx((7 / 12, wilson.low))
    assert [(flip.task, flip.arm) for flip in found.flipped] == [*((str(task), 1) for task in range(8)), ("9", 0)]
    assert found.verdict == "Better than the baseline on 12 tasks: success rose by 58.3 points (p = 0.046)."


def test_repeats_are_not_taken_for_tasks():
    found = contrast([(0,) * 20] * 3, [(1,) * 20] * 3)
    assert (found.paired, found.success.p, found.outcome) == (3, 0.25, "no_difference")


@pytest.mark.parametrize(
    ("before", "after", "settings", "verdict"),
    [
        ([0] * 10, [0] * 10, {}, "about 30 more tasks would show one of 30.0 points, but the split has no more."),
        ([-116] * 10, [-116] * 10, DOOM, "about 30 more tasks would show one of 448.1."),
        ([0] * 5, [2280] * 5, DOOM, "about 2 more tasks would decide, if the difference stays as it is."),
        ([0] * 3, [0] * 3, {}, "about 27 more tasks would tell how large one can be, but the split has no more."),
        ([FAILED] * 2, [1] * 2, {}, "No verdict: 0 tasks paired, 2 left out (2 failed)."),
    ],
)
def test_an_open_verdict_says_how_many_more_tasks_would_decide(before, after, settings, verdict):
    assert contrast(before, after, **settings).verdict.endswith(verdict)


@pytest.mark.parametrize(("tasks", "outcome"), [(6, "no_difference"), (7, "better")])
def test_so_many_more_do_decide(tasks, outcome):
    assert contrast([0] * tasks, [2280] * tasks, **DOOM).outcome == outcome


def test_part_of_a_split_needs_more_evidence_than_all_of_it_and_the_games_of_a_goal_count_once():
    def outcome(name, games, goals, **settings):
        shutil.rmtree(data_root(), ignore_errors=True)
        for number in range(games):
            write_game(data_root(), f"valid_unseen/pick_and_place_simple-{number % goals}/trial_{number}")
        runs = [
            play(model=model, env="alfworld_unseen", out=name + model, **settings)
            for model in ("constant:look", "expert")
        ]
        return compare(*(run.folder for run in runs)).contrasts[0].outcome

    assert outcome("whole", 6, 6, episodes=6) == "better"
    assert outcome("part", 7, 7, episodes=6) == "no_difference"
    assert outcome("goals", 12, 4) == "no_difference"


@pytest.mark.parametrize(("silent", "clause"), [(0, None), (1, "replies with no action rose from 0% to 50%")])
def test_a_gain_is_not_put_down_to_format_unless_the_format_improved(silent, clause):
    (found,) = compare(write_run("a", [0] * 6), write_run("b", [1] * 6, silent=silent)).contrasts
    assert found.outcome == "better" and "format" not in found.verdict
    assert clause in found.verdict if clause else "no action" not in found.verdict


def test_rounds_are_reported_but_do_not_decide():
    (found,) = compare(write_run("a", [1] * 10, rounds=25), write_run("b", [1] * 10, rounds=3)).contrasts
    assert (found.outcome, found.rounds.won) == ("no_difference", 10)
    assert found.verdict.endswith("; rounds fell by 22.0 (p = 0.004).")


def test_an_interval_that_disagrees_with_its_test_is_explained():
    found = contrast([0] * 10, [1] * 5 + [0] * 5)
    assert found.outcome == "no_difference" and "excludes 0, but" in found.notes[-1]


@pytest.mark.parametrize(
    ("before", "after", "settings", "outcome"),
    [
        ([300] * 10, [20, -50, 90, 10, 200, -100, 0, 45, 130, -80], DOOM, "no_difference"),
        ([300] * 10, [2280] * 10, DOOM, "better"),
        ([300] * 100, [50] * 100, DOOM, "worse"),
        ([(0,) * 5] * 10, [(1, 0, 0, 0, 0)] * 10, {}, "no_difference"),
    ],
)
def test_there_is_no_verdict_that_rare_wins_could_undo(before, after, settings, outcome):
    found = contrast(before, after, **settings)
    assert (found.outcome, found.unsafe) == (outcome, False)


@pytest.mark.parametrize(
    ("results", "settings", "decided_by"),
    [([0] * 10, {}, "success"), ([(1, 0)] * 3 + [(0, 0)] * 7, {}, "success"), ([0] * 10, DOOM, "return")],
)
def test_a_number_has_the_interval_that_it_has_in_the_summary(results, settings, decided_by):
    found = contrast(results, results, **settings)
    (split,) = load_run("a").summary.splits.values()
    assert (found.success.arm, found.return_.arm, found.rounds.arm) == (split.success, split.return_, split.rounds)
    assert found.decided_by == decided_by
    assert (found.return_ == found.success) == (split.return_ == split.success) == (decided_by == "success")


def test_another_parser_is_listed_and_a_header_is_not():
    def run(name, later):
        recorded = {"versions": {"parser": "1"}, "later_versions": later}
        return write_run(name, [0], recorded=recorded, base_url="http://localhost:1/v1", header=f"X-Key: secret-{name}")

    found = compare(run("a", []), run("b", [{"jinja2": "9"}, {"parser": "2"}]))
    assert found.arms[1].model_dump()["settings"] == {"version.parser": {"baseline": "1", "arm": "1, then 2"}}
    assert "secret" not in found.model_dump_json()


def test_holm_adjusts_over_all_arms_and_splits():
    def run(name, seen, **splits):
        return write_run(name, {"alfworld_seen": [1] * seen + [0] * (6 - seen), **splits}, env="alfworld")

    runs = run("a", 0, alfworld_hard=[0] * 6), run("b", 6, alfworld_hard=[1] * 6), run("c", 0)
    seen, hard, _, unpaired = compare(*runs).contrasts
    assert (seen.success.p, seen.success.smallest_detectable, hard.success.p) == (1 / 32, None, 1 / 32)
    assert seen.success.p_adjusted == hard.success.p_adjusted == pytest.approx(3 / 32 / 0.85)
    assert (unpaired.arm, unpaired.left_out, unpaired.success) == ("c", {"not_in_both": 6}, None)


def test_what_has_no_pair_is_counted_and_never_scored():
    found = contrast([(1, 1), (1, 0), (1, 1), (1, 1), (1, 1)], [(1, 1), (1, FAILED), (FAILED,) * 2, (UNPLAYED,) * 2])
    assert (found.paired, found.unpaired_episodes) == (2, 1)
    assert found.left_out == {"failed": 1, "not_in_both": 1, "not_played": 1}
    assert [note.partition(":")[0] for note in found.notes] == [
        "Left out for a failure",
        "Left out of the paired tasks",
    ]
    assert (found.success.baseline.mean, found.success.difference.mean) == (1, 0)
    done = cli("compare", "a", "b")
    assert done.returncode == 1 and "b is incomplete: 8 episodes planned, 3 scored, 3 failed" in done.stderr
    assert "2 tasks paired, 3 left out (1 failed, 1 not in both runs, 1 not played)" in done.stdout


def test_a_game_that_differs_is_left_out():
    folders = write_run("a", [1, 1], game="x"), write_run("b", [1, 0], game="x")
    for file in (Path("b/run.json"), Path("b/episodes.jsonl")):
        file.write_text('"y"'.join(file.read_text().rsplit('"x"', 1)))
    (found,) = compare(*folders).contrasts
    assert (found.paired, found.left_out, found.flipped) == (1, {"different_game": 1}, [])


@pytest.mark.parametrize(
    ("first", "second", "message"),
    [
        ({}, DOOM, "different environments"),
        (DOOM, {**DOOM, "seed": 5}, "no task in common. Play both with the same --seed"),
        ({"game": "x"}, {"game": "y"}, "their game files differ"),
    ],
)
def test_runs_that_cannot_be_paired_are_refused(first, second, message):
    with pytest.raises(InputError, match=message):
        compare(write_run("a", [0, 1], **first), write_run("b", [0, 1], **second))


def test_an_episode_with_two_scores_is_refused():
    file = write_run("a", [1]) / "episodes.jsonl"
    file.write_text(file.read_text() * 2)
    with pytest.raises(InputError, match="task 0, repeat 0, with two scores"):
        compare("a", write_run("b", [1]))


def test_the_order_of_the_lines_makes_no_difference():
    folders = [
        write_run(f"r{k}", [(0.1 * k * task**2, 2283.7 / (task + k)) for task in range(20)], **DOOM) for k in (1, 2)
    ]
    before = compare(*folders)
    reverse_lines(folders[0])
    assert compare(*folders) == before


def test_a_sweeps_arms_go_by_name_and_any_can_be_the_baseline():
    arms = [{"name": f"prompt={name}", "folder": name, "settings": {}} for name in ("x", "y")]
    for arm in arms:
        write_run(f"sweep/{arm['folder']}", [0])
    Path("sweep/sweep.json").write_text(json.dumps({"format_version": 1, "arms": arms}))
    assert [arm.name for arm in compare("sweep").arms] == ["prompt=x", "prompt=y"]
    assert {compare("sweep", baseline=name).baseline for name in ("prompt=y", "./sweep/y/", "y")} == {"prompt=y"}
    assert len({arm.name for arm in compare("sweep", "sweep").arms}) == 4
    with pytest.raises(InputError, match="Did you mean 'prompt=y'"):
        compare("sweep", baseline="promt=y")
    with pytest.raises(InputError, match="two runs or more"):
        compare("sweep/x")


@pytest.mark.parametrize(("latency", "also"), [(0, set()), ("measured", {"concurrency"})])
def test_only_settings_that_can_change_a_result_are_shown(latency, also):
    def run(name, **settings):
        recorded = {
            "model": PlayerInfo(id="m", backend="openai", revision=name),
            "versions": {"vizdoom": name, name: "1"},
        }
        return write_run(name, [0], latency=latency, recorded=recorded | {"fingerprint": name}, **DOOM, **settings)

    harmless = {"frames": False, "watch": True, "concurrency": 3, "base_url": "http://localhost:1/v1"}
    settings = compare(run("a"), run("b", skill=3, **harmless)).arms[1].settings
    assert set(settings) == {"skill", "model.revision", "model.fingerprint", "version.vizdoom", *also}
    assert (settings["skill"].baseline, settings["skill"].arm) == (5, 3)


@pytest.mark.parametrize(
    ("before", "after", "changed"),
    [
        ({"x": "same"}, {"y": "same"}, []),
        ({"x": "one\ntwo"}, {"y": "one\n2"}, ["--- x", "+++ y", "-two", "+2"]),
        ({"base": "text"}, {"child": "more", "base": "text"}, ["--- /dev/null", "+++ child", "+more"]),
        ({"x": "same", "base": "old"}, {"x": "same", "base": "new"}, ["--- base", "+++ base", "-old", "+new"]),
    ],
)
def test_templates_are_diffed_with_their_parents(before, after, changed):
    def run(out, sources):
        (name, source), *parents = sources.items()
        template = TemplateRecord(name=name, source=source, parents=dict(parents), sha256="")
        return write_run(out, [0], recorded={"template": template})

    diff = compare(run("a", before), run("b", after)).arms[1].template_diff
    assert [line for line in diff.splitlines() if line[0] in "+-"] == changed
