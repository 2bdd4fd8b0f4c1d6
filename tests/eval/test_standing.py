import json
import shutil
from pathlib import Path

import pytest

from agent_eval.eval import compare, load_run
from support.games import SOLUTIONS
from support.play import by_task, cli, play
from support.records import write_run
from support.server import completion, refusal, text_of


def test_a_model_is_shown_between_floors_and_expert_on_the_tasks_that_it_has_a_score_for(server):
    server.queued = [refusal(400, "odd")]
    settings = ("--env", "deadly_corridor", "--episodes", 3, "--latency", 2, "--concurrency", 1, "--out", "out")
    done = cli("--model", "scripted", "--base-url", server.url, *settings, "--baselines")
    names = ("", "baselines/random", "baselines/expert")
    runs = [load_run(Path("out", name)) for name in names]
    model, random, expert = (sum(by_task(run)[task].return_ for task in "12") for run in runs)
    summary = json.loads(Path("out/summary.json").read_text())
    split = summary["splits"]["deadly_corridor"]
    assert split["normalised_score"] == pytest.approx((model - random) / (expert - random))
    assert split["baselines"]["constant:MOVE_FORWARD"]["return"] == split["return"]
    assert {run.manifest.config.latency for run in runs} == {2}
    ladder = [done.stdout.index(row) for row in ("  constant:NOOP", "> scripted", "  expert (privileged)")]
    assert ladder == sorted(ladder)
    notes = " ".join(split["notes"])
    assert "chose MOVE_FORWARD in 100%" in notes and "no better than constant:MOVE_FORWARD" in notes
    assert "more notes: agent-eval report out" in done.stdout and len(done.stdout.splitlines()) <= 13


def test_the_expert_is_marked_everywhere_and_a_lost_baseline_is_not_passed_over():
    done = cli("--model", "expert", "--env", "alfworld_demo", "--episodes", 2, "--baselines", "--out", "out")
    assert "expert (privileged) in" in done.stdout and "(privileged)" in done.stderr
    run = load_run("out")
    assert run.manifest.model.privileged and run.summary.privileged and all(e.privileged for e in run.episodes())
    split = run.summary.splits["alfworld_demo"]
    assert list(split.baselines) == ["random", "explorer", "expert"]
    assert (split.normalised_score, run.summary.complete) == (1, True)
    shutil.rmtree("out/baselines/random")
    summary = load_run("out").summary
    assert (summary.complete, summary.missing_baselines) == (False, ["random"])


@pytest.mark.parametrize(
    ("env", "floor", "own", "verdict", "note"),
    [
        ("alfworld_seen", [0] * 10, [1] * 5 + [0] * 5, "no_difference", "could be chance"),  # t-test: 0.015
        ("alfworld_seen", [0] * 10, [1] * 6 + [0] * 4, "better", None),
        ("alfworld_seen", [1] * 6, [0] * 6, "worse", "no better"),
        ("deadly_corridor", [0] * 5, [2280] * 5, "no_difference", "could be chance"),  # t-test: 0
        ("deadly_corridor", [0] * 7, [5] * 6 + [2280], "no_difference", "could be chance"),  # t-test: 0.35
        ("deadly_corridor", [0] * 8, [2280] * 8, "better", None),
    ],
)
def test_a_lead_over_a_floor_gets_the_verdict_of_compare(env, floor, own, verdict, note):
    run = write_run("out", own, env=env, rounds=0, recorded={"baselines": ["random"]})
    (found,) = compare(write_run("out/baselines/random", floor, env=env), run).contrasts
    assert found.outcome == verdict
    assert [note in said for said in load_run(run).summary.splits[env].notes] == [True] * bool(note)


def test_expert_labels_stand_beside_the_models_decisions(server):
    commands = ["look", *SOLUTIONS["pick"]]
    server.queued = [completion(command) for command in commands]
    result = play(model="scripted", base_url=server.url, env="alfworld_demo", episodes=1, expert_labels=True)
    assert [step.expert_action for step in next(result.episodes()).steps] == [commands[1], *commands[1:]]
    assert result.summary.splits["alfworld_demo"].expert_agreement == 5 / 6 and not result.summary.privileged


def test_expert_labels_leave_a_doom_episode_as_it_was():
    plain, labelled = (
        next(play(model="random", env="deadly_corridor", episodes=1, latency=5, expert_labels=on).episodes())
        for on in (False, True)
    )
    assert [step.frame_sha256 for step in plain.steps] == [step.frame_sha256 for step in labelled.steps]
    assert all(step.expert_action for step in labelled.steps) and not any(step.expert_action for step in plain.steps)


def test_a_blind_control_that_ties_on_wins_is_tested_on_progress(server):
    def halfway_if_it_sees(request):
        return completion("open drawer 1" if "drawer 1 is shut" in text_of(request) else "go to drawer 1")

    server.respond = halfway_if_it_sees
    settings = {"env": "alfworld_demo", "task_type": ["pick"], "max_steps": 3, "blind_control": True}
    (split,) = play(model="scripted", base_url=server.url, **settings).summary.splits.values()
    seeing, blind = split.metrics["progress"].mean, split.baselines["blind"].metrics["progress"].mean
    (note,) = (note for note in split.notes if "blind" in note)
    assert seeing > blind and f"progress {seeing:.3g} against {blind:.3g} (p = 1)" in note and "nothing" not in note
