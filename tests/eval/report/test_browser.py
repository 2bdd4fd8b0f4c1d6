"""The page in a browser, opened from disk."""

import base64
import json
from pathlib import Path

import pytest
from playwright.sync_api import expect

from agent_eval.envs import Metric
from agent_eval.eval import load_run
from agent_eval.eval.cli.report import report
from support.browsing import at_step, new_page
from support.play import by_task, play
from support.records import FAILED, write_run
from support.reports import HOSTILE, call, edited_copy, step_of
from support.server import completion

LOOK = "demo/look_at_obj_in_light-Book-DeskLamp/trial_1"
CLEAN = "demo/pick_clean_then_place_in_recep-Plate-Cabinet/trial_1"


def test_a_cause_leads_to_its_episodes_and_an_error_is_no_cause(visit, household):
    page = visit(household)
    expect(page.locator(".score")).to_contain_text("20.0%")
    expect(page.locator(".notice:visible")).to_contain_text("5 have a score, 1 ended in an error")
    expect(page.locator("#causes")).to_contain_text("4 of 5 scored episodes were lost")
    causes = {"Cut off": "potato", "No action": "pear", "Not admissible": "plate", "Stuck in a loop": "candles"}
    expect(page.locator(".causes a > :first-child b")).to_have_text(list(causes))
    for cause, word in causes.items():
        page.locator(".causes a", has_text=cause).click()
        expect(page.locator(".list tbody tr")).to_contain_text([word])
        expect(page.locator(".list .badge")).to_have_text([cause])
        page.go_back()
    page.get_by_text("ended in an error").click()
    page.locator(".list a").click()
    expect(page.locator(".pane .notice")).to_contain_text("this episode has no score")


def test_a_step_shows_what_was_recorded(visit, household):
    step = by_task(load_run(household))[LOOK].steps[1]
    page = visit(household, "episode", task=LOOK, step=1)
    expect(page.locator(".action b")).to_have_text("take book 1 from bed 1")
    assert page.locator(".seen .prose").first.text_content() == step.observation
    assert page.locator(".commands li").all_text_contents() == list(step.admissible)
    assert page.locator(".reasoning").text_content() == "Thought 1"
    assert page.locator(".reply").text_content() == step.reply
    assert page.locator(".request .well").all_text_contents() == ["".join(m.parts) for m in step.request]


def test_every_call_is_shown_also_those_of_a_step_that_failed(visit):
    notes = call(HOSTILE, "Take notes.", purpose="notes", model_s=0.25, reasoning="Hm")
    steps = [step_of(notes, call("look"), call("wait", seed=7), deciding=1), step_of()]
    written = write_run("run", [FAILED], step=steps.__getitem__)
    report(folder := edited_copy(written, lambda _, episodes: episodes[0].update(unfinished_calls=[call("last")])))
    page = visit(folder, "episode", task=0)
    expect(page.locator(".call .purpose")).to_have_text(["notes", "act", "act"])
    expect(page.locator(".call .reply")).to_have_text([HOSTILE, "look", "wait"])
    expect(page.locator(".call .request .well")).to_have_text(["Take notes.", "What now?", "What now?"])
    expect(page.locator(".call .reasoning")).to_have_text(["Hm"])
    expect(page.locator(".call .facts").first).to_have_text("prompt tokens 10reply tokens 3model time 250 ms")
    expect(page.locator(".call summary").last).to_contain_text("seed 7")
    expect(page.locator(".call", has_text="Gave the action").locator(".reply")).to_have_text("look")
    expect(page.locator(".answer .facts")).to_contain_text("calls 3prompt tokens 30")
    page.keyboard.press("ArrowRight")
    expect(page.locator(".no-call")).to_have_text("This step made no call. The last was in step 0.")
    page.keyboard.press("Space")
    at_step(page, 2)
    expect(page.locator(".call .reply")).to_have_text(["last"])


def test_a_request_shows_its_tools_with_their_calls_and_results(visit, server):
    function = {"name": "act", "arguments": '{"action": "inventory"}'}
    server.respond = lambda _: completion(None, "tool_calls", tool_calls=[{"id": "1", "function": function}])
    run = play(model="scripted", base_url=server.url, env="alfworld_demo", episodes=1, max_steps=2, agent="tools")
    (episode,) = run.episodes()
    report(run.folder)
    page = visit(run.folder, "episode", task=episode.task, step=1)
    expect(page.locator(".request .label")).to_have_text(["user", "assistant: tool calls", "tool"])
    offered, _, called, result = page.locator(".request .well").all_text_contents()
    assert json.loads(offered) == server.requests[1]["tools"]
    assert json.loads(json.loads(called)["arguments"]) == {"action": "inventory"}
    assert result == server.requests[1]["messages"][2]["content"]


def test_the_overview_keeps_later_trials_apart_from_the_scores(visit, tries):
    page = visit(tries)
    expect(page.locator(".arms [data-label=Success] b")).to_have_text(["25.0%", "25.0%"])
    expect(page.locator(".arms [data-label=Calls]")).to_have_text(["2.0", "4.0"])
    expect(page.locator(".arms [data-label='Tokens in']")).to_have_text(["20", "40"])
    expect(page.locator(".trials td b")).to_have_text(["25.0%", "50.0%"])
    expect(page.locator(".trials td").last).to_contain_text("At worst 75.0%, at best 100.0%")
    expect(page.locator(".matrix b")).to_have_text(["3", "3"])
    page.locator(".matrix a").last.click()
    expect(page.locator(".list tbody tr")).to_have_count(3)
    page.get_by_label("trial").select_option(label="trial 3")
    page.get_by_label("outcome").select_option(label="All outcomes")
    expect(page.locator(".list .badge")).to_have_text(["Error", "Won"])


def test_a_trial_has_its_own_address_and_opens_beside_any_other(visit, tries):
    page = visit(tries, "episodes", arm=1, search="Seed 0")
    expect(page.locator(".list td > small:visible")).to_have_text(["trial 1 · begun again", "trial 2 · begun again"])
    page.locator(".list a").last.click()
    expect(page.locator(".pane .notice")).to_contain_text("begun again 1 time")
    expect(page.locator("#versus option")).to_contain_text(["Compare", "once, trial 1", "thrice, trial 1"])
    page = visit(tries, "episode", task=0)
    page.get_by_label("Compare with").select_option(label="Beside thrice, trial 2")
    expect(page.locator(".pane")).to_have_count(2)
    page.locator(".steps a").last.click()
    page.reload()
    expect(page.locator(".pane > header .arm")).to_have_text(["once, trial 1", "thrice, trial 2"])
    expect(page.locator(".pane > header .badge")).to_have_text(["Not admissible", "Won"])


def test_the_deciding_metric_leads_and_the_others_stand_beside_it(visit):
    declared = {"found": Metric(HOSTILE), "bumps": Metric("Bumps", higher_is_better=False)}
    folder = write_run(
        "run",
        [0, 1],
        recorded={"metrics": declared, "deciding_metric": "bumps"},
        metrics=lambda task, _: {"found": 0.125, "bumps": 3 + task},
        step=lambda index: {"metrics": {"bumps": index}},
    )
    report(folder)
    page = visit(folder)
    expect(page.locator(".score")).to_have_text("3.5 Bumps, less is better")
    expect(page.locator(".hero dl div", has_text=HOSTILE)).to_contain_text("0.125")
    expect(page.locator("figure h3").first).to_have_text("Bumps in alfworld_seen")
    page = visit(folder, "episode", task=1, step=1)
    expect(page.locator("#episode-view .title ul")).to_contain_text(f"{HOSTILE} 0.125Bumps 4")
    expect(page.locator(".answer .facts")).to_contain_text("Bumps 1")


def test_keys_step_and_a_link_survives_a_reload_and_the_back_button(visit, household):
    page = visit(household, "episodes", outcome="won")
    page.locator(".list a").press("Enter")
    at_step(page, 0)
    for key, step in (("ArrowLeft", 0), ("End", 3), ("ArrowRight", 3), ("Home", 0), ("ArrowRight", 1)):
        page.keyboard.press(key)
        at_step(page, step)
    page.reload()
    at_step(page, 1)
    page.locator(".steps a").nth(3).click()
    at_step(page, 3)
    page.go_back()
    expect(page.locator(".list .badge")).to_have_text(["Won"])
    expect(page.locator(".list a")).to_be_focused()
    page.go_forward()
    at_step(page, 3)


def test_play_runs_to_the_end_and_leaves_the_link_there(visit, corridor):
    page = visit(corridor, "episode", task=0, step=4)
    at_step(page, 4)
    page.keyboard.press("Space")
    at_step(page, 7)
    expect(page.get_by_role("button", name="Play")).to_be_visible()
    assert page.url.endswith("step=7")


def test_markup_from_a_model_a_server_or_a_user_stays_text(visit, household):
    def rename(manifest, episodes):
        manifest["model"]["id"] = manifest["config"]["prompt"] = manifest["template"]["source"] = HOSTILE
        manifest["config"]["stop"] = [HOSTILE]
        for episode in episodes:
            episode["task_type"] = HOSTILE
            episode["steps"][0]["observation"] = f"Your task is to: {HOSTILE}"

    report(folder := edited_copy(household, rename))
    for view, query, places in (
        ("overview", {}, ["h1", ".notice", "figure"]),
        ("episodes", {"search": HOSTILE}, [".list a"]),
        ("episode", {"task": CLEAN}, ["h1", ".reasoning", ".steps a", ".seen"]),
        ("settings", {}, ["pre", "td"]),
    ):
        page = visit(folder, view, **query)
        for place in places:
            expect(page.locator(f"{place}:visible", has_text=HOSTILE[1:24]).first).to_be_visible()
        assert page.locator("img, main script").count() == 0
        assert page.evaluate("window.obeyed") is None


def test_the_policy_stops_a_script_that_is_not_the_pages_own(browser, household):
    Path("changed.html").write_bytes((household / "report.html").read_bytes() + b"<script>window.obeyed = 1</script>")
    with new_page(browser) as page:
        page.goto(Path("changed.html").absolute().as_uri() + "#episodes")
        expect(page.locator(".list tbody tr")).to_have_count(6)
        assert page.evaluate("window.obeyed") is None


def test_doom_shows_the_frame_as_sent_and_when_its_action_took_effect(visit, corridor):
    sent = (corridor / "ahead/frames/1/0/0002.png").read_bytes()
    page = visit(corridor, "episode", task=1, step=2)
    for place in (".seen", ".request"):
        expect(page.locator(f"{place} img")).to_have_js_property("naturalWidth", 320)
        assert base64.b64decode(page.locator(f"{place} img").get_attribute("src").partition(",")[2]) == sent

    page = visit(corridor, "episode", arm=2, task=1, step=2)
    expect(page.locator(".timeline")).to_contain_text("chosen at tic 8 and took effect at tic 14, 6 tics (171 ms)")
    expect(page.locator(".seen img")).to_have_js_property("naturalWidth", 320)
    tic_x = {tic: float(page.locator(f".timeline text:text-is('{tic}')").get_attribute("x")) for tic in (8, 12, 16)}
    assert float(page.locator(".now circle").get_attribute("cx")) == pytest.approx(tic_x[8])
    assert float(page.locator(".now .held").get_attribute("x")) == pytest.approx((tic_x[12] + tic_x[16]) / 2)
    page.keyboard.press("End")
    expect(page.locator(".timeline")).to_contain_text("was due at tic 34, but the episode ended at tic 32")


@pytest.mark.parametrize(
    ("task", "arm", "step", "words"),
    [(0, "turns", 3, "different actions"), (0, "late", 0, "at different tics"), (1, "turns", 0, "play alike")],
)
def test_two_arms_open_where_they_part(visit, corridor, task, arm, step, words):
    page = visit(corridor, "episode", task=task, step=6)
    page.get_by_label("Compare with").select_option(label=f"Beside {arm}")
    expect(page.locator(".parting")).to_contain_text(words)
    at_step(page, step)
    expect(page.locator(".pane .action b")).to_have_text(["MOVE_FORWARD", "TURN_LEFT" if step else "MOVE_FORWARD"])
    left, right = (pane.bounding_box() for pane in page.locator(".pane").all())
    assert left["y"] == right["y"] and left["x"] + left["width"] < right["x"]


def test_scores_and_the_experts_label_are_shown(visit, corridor):
    def score(_, episodes):
        episodes[0]["steps"][3]["scores"] = {"ATTACK": -1.3863, "TURN_LEFT": -0.2877}

    report(folder := edited_copy(corridor / "turns", score), frames_mb=0)
    page = visit(folder, "episode", task=0, step=3)
    expect(page.locator(".odds li")).to_contain_text(["TURN_LEFT75.0%", "ATTACK25.0%"])
    expect(page.locator(".expert b")).to_have_text(by_task(load_run(folder))["0"].steps[3].expert_action)
    expect(page.locator(".seen")).to_contain_text("is not on this page")


def test_a_long_list_comes_in_pages_with_its_unplayed_episodes(visit, household):
    report(folder := edited_copy(household, lambda manifest, _: manifest["config"].update(repeats=20)))
    page = visit(folder)
    page.get_by_text("114 were not played").click()
    expect(page.locator(".list .badge")).to_have_text(["Not played"] * 50)
    for _ in range(2):
        page.get_by_role("link", name="Next").click()
    expect(page.get_by_role("status")).to_have_text("101 to 114 of 114")
    page.get_by_label("Search tasks").fill("PEAR shelf")
    expect(page.get_by_role("status")).to_have_text("1 to 19 of 19")
    page.reload()
    expect(page.get_by_role("status")).to_have_text("1 to 19 of 19")


def test_a_wrong_link_and_a_cut_file_are_explained(visit, household):
    expect(visit(household, "episode", task="nowhere").locator("main")).to_contain_text("no record of that episode")
    at_step(visit(household, "episode", task=LOOK, step=99), 3)
    Path("report.html").write_bytes((household / "report.html").read_bytes()[:-200])
    last = json.loads((household / "episodes.jsonl").read_text().splitlines()[-1])["task"]
    expect(visit(Path(), "episode", task=last).locator("main")).to_contain_text("may have been cut short")


def test_plots_follow_the_colour_scheme(browser, visit, household):
    if browser.browser_type.name == "firefox":
        pytest.skip("Firefox cannot emulate a colour scheme")
    page = visit(household)
    label = page.locator("figure text", has_text="scripted").first
    expect(label).to_have_css("fill", "rgb(28, 34, 48)")
    page.emulate_media(color_scheme="dark")
    expect(label).to_have_css("fill", "rgb(228, 232, 240)")
    page.get_by_label("Switch between light and dark").click()
    expect(label).to_have_css("fill", "rgb(28, 34, 48)")
