"""The page on delays, limits, baselines, a real model, and a run that is still going."""

import math
import re
import threading
from itertools import pairwise
from pathlib import Path

import pytest
from playwright.sync_api import expect

from agent_eval.eval import InputError, load_run, sweep
from agent_eval.eval.cli.report import report
from support.play import cli, play, start_cli, wait_for
from support.server import completion


def test_an_action_that_was_never_held_is_shown_as_replaced(visit):
    run = play(model="random", env="defend_the_center", episodes=1, max_steps=12, latency="uniform:0,12")
    (episode,) = run.episodes()
    at = next(at for at, (one, later) in enumerate(pairwise(episode.steps)) if one.tic_applied == later.tic_applied)
    report(run.folder)
    page = visit(run.folder, "episode", task=0, step=at)
    expect(page.locator(".timeline")).to_contain_text("was replaced before it was held")
    expect(page.locator(".now .due, .now .held")).to_have_count(0)


def test_the_overview_counts_a_round_under_the_name_that_the_viewer_gives_it(visit, household):
    """Of 52 scored rounds, one game's 12 were cut off, one's had no action, and one's were not admissible."""
    page = visit(household)
    for waste in ("Cut off", "No action", "Not admissible"):
        expect(page.locator(".hero dl div", has_text=waste)).to_contain_text("23.1%")


def test_a_sweep_shows_its_floors_and_a_line_for_each_capacity_and_takes_another_baseline(visit):
    base = {"model": "constant:ATTACK", "env": "basic", "episodes": 2, "max_steps": 2, "frames": False}
    played = sweep(base=base, axes={"capacity": [1, "unlimited"], "latency": [0, 8]})
    report(played.folder, baseline="capacity=1, latency=8")
    page = visit(played.folder)
    expect(page.locator("#verdicts h2")).to_have_text("Against capacity=1, latency=8")
    expect(page.locator(".arms tbody th").first).to_have_text("capacity=1, latency=8")
    legend = page.locator("figure", has_text="Return against latency").locator("text", has_text="capacity=")
    expect(legend).to_have_text(["capacity=1", "capacity=unlimited"])
    with pytest.raises(InputError, match="is not one of the runs"):
        report(played.folder, baseline="latency=9")

    played = sweep(base={"env": "alfworld_demo", "baselines": True}, axes={"model": ["random", "constant:look"]})
    report(played.folder)
    page = visit(played.folder)
    expect(page.locator(".arms .floor th")).to_have_text(
        ["random (floor)", "explorer (scripted)", "expert (privileged)"]
    )
    expect(page.locator(".arms .floor [data-label=Success] b").last).to_have_text("100.0%")
    expect(page.locator("figure", has_text="Success in").locator("text", has_text="expert")).to_be_visible()


def test_an_episode_that_the_token_limit_stopped_blames_nobody(visit, server):
    run = play(model="scripted", base_url=server.url, env="alfworld_demo", episodes=1, token_limit=25)
    report(run.folder)
    page = visit(run.folder)
    expect(page.locator(".notice:visible").first).to_contain_text("0 ended in an error, 1 reached the token limit")
    page.get_by_text("reached the token limit").click()
    page.locator(".list a").click()
    expect(page.locator(".pane .notice b")).to_contain_text("--token-limit stopped it")


def test_a_real_models_probabilities_and_measured_delay_are_those_of_its_record(visit):
    settings = {"prompt": "aim", "decode": "score", "latency": "measured", "episodes": 1, "max_steps": 2}
    run = play(model="smollm", env="basic", **settings)
    step = next(run.episodes()).steps[0]
    report(run.folder)
    page = visit(run.folder, "episode", task=0)
    expect(page.locator(".odds .chosen")).to_contain_text(
        f"{step.action}{100 * math.exp(step.scores[step.action]):.1f}%"
    )
    expect(page.locator(".odds li")).to_have_count(6)
    expect(page.locator(".timeline")).to_contain_text(f"at tic {step.tic_applied}")
    assert page.locator(".reply").text_content() == step.reply and step.tic_applied > 0


def test_a_run_that_is_still_going_shows_what_it_has(visit, server):
    going_on = threading.Event()
    server.queued = [completion("<action>look</action>")] * 2
    server.respond = lambda _: going_on.wait(120) and completion("<action>look</action>")
    settings = ("--env", "alfworld_demo", "--max-steps", 1, "--concurrency", 1, "--out", "run")
    with start_cli("--model", "scripted", "--base-url", server.url, *settings) as harness:
        wait_for(lambda: len(server.requests) == 3)
        report(Path("run"))
        going_on.set()
        harness.communicate()
    page = visit(Path("run"))
    expect(page.locator(".notice:visible").first).to_contain_text("2 have a score, 0 ended in an error and 4 were not")
    assert harness.returncode == 0


def reported(folder):
    assert cli("report", folder).returncode == 0
    return Path(folder)


def test_the_suite_has_one_table_true_small_returns_and_no_needless_advice(visit):
    play(model="random", env="doom", episodes=1, max_steps=3, baselines=True, frames=False, out="suite")
    page = visit(reported("suite"))
    expect(page.locator(".scenarios tbody tr")).to_have_count(9)
    text = page.locator("#overview-view").inner_text()
    assert "Run with --baselines" not in text and "even where all episodes scored alike" in text
    expect(visit(Path("suite"), "episodes", split="predict_position").locator(".list")).to_contain_text("\u22120.012")


def test_a_sweep_names_its_leader_and_keeps_its_place_its_names_and_a_votes_tally(visit, server):
    server.respond = lambda request: completion(("look", "inventory")[request["seed"] % 2])
    base = {"model": "scripted", "base_url": server.url, "env": "alfworld_demo", "max_steps": 40, "episodes": 1}
    arms = {"votes": {"agent": "vote:3", "memory": "recent:1"}, "expert": {"model": "expert"}}
    sweep(base={**base, "out": "s"}, arms=arms)
    page = visit(reported("s"))
    expect(page.locator(".leader")).to_contain_text("expert has the best success in alfworld_demo, 100.0%. Its lead")
    page.set_viewport_size({"width": 390, "height": 700})
    (link := page.locator(".matrix a").first).scroll_into_view_if_needed()
    place = page.evaluate("scrollY")
    link.click()
    page.go_back()
    expect(link).to_be_in_viewport()
    assert page.evaluate("scrollY") == place > 0
    page.get_by_role("link", name="Settings").click()
    page.locator("#settings-view .scroll").evaluate("card => card.scrollLeft = 999")
    assert page.locator(".settings tbody th").first.bounding_box()["x"] >= 0
    assert page.evaluate("document.documentElement.scrollWidth") <= 390
    page.set_viewport_size({"width": 1440, "height": 700})
    page = visit(Path("s"), "episode", task=load_run("s/votes").manifest.tasks[0].id, step=39)
    expect(page.locator(".tally")).to_contain_text(re.compile("[23] \u00d7 (look|inventory)"))
    expect(page.locator(".steps [aria-current]")).to_be_in_viewport()
