import re
from contextlib import contextmanager

from playwright.sync_api import expect

from agent_eval.eval import load_run
from support.browsing import new_page
from support.play import cli, start_cli


@contextmanager
def playing(browser, *flags):
    command = start_cli("play", "--no-browser", "--episodes", 1, "--out", "run", *flags)
    page, errors = new_page(browser), []
    try:
        page.on("pageerror", lambda error: errors.append(error))
        page.goto(next(found[0] for line in command.stderr if (found := re.search(r"http://\S+", line))))
        page.get_by_role("button", name="Start an episode").click()
        yield page
        assert "person in" in command.communicate(timeout=60)[0] and command.returncode == 0 and not errors
    finally:
        page.close()
        command.kill()


def test_a_person_types_and_completes_commands_and_stands_in_a_table(browser):
    assert cli("--model", "expert", "--env", "alfworld_demo", "--episodes", 1, "--out", "expert").returncode == 0
    commands = [step.action for step in next(load_run("expert").episodes()).steps]
    with playing(browser, "--env", "alfworld_demo") as page:
        box = page.get_by_label("Your command")
        for number, text in enumerate(["<b>dance</b>", *commands], start=1):
            expect(page.locator("#status")).to_contain_text(f"Round {number} ")
            box.fill(text if number == 1 else text[1:])
            if number > 1:
                box.press("Tab")
            box.press("Enter")
        expect(page.locator("#outcome")).to_contain_text("You won")
        expect(page.locator("#log")).to_contain_text("> <b>dance</b>")
    assert [step.action for step in next(load_run("run").episodes()).steps][1:] == commands
    assert "person" in cli("table", "run", "expert").stdout


def test_a_person_holds_keys_in_doom_under_a_delay_at_the_games_own_pace(browser):
    with playing(browser, "--env", "deadly_corridor", "--skill", 1, "--latency", 8, "--max-steps", 20) as page:
        expect(page.locator("#status")).to_contain_text("delay 8 tics", timeout=30_000)
        page.keyboard.down("w")
        page.keyboard.down("Space")
        expect(page.locator("#outcome")).to_contain_text("The episode is over", timeout=30_000)
        assert page.locator("#frame").evaluate("image => image.naturalWidth") == 320
    (episode,) = load_run("run").episodes()
    assert (episode.steps[-1].action, episode.latency_tics) == ("MOVE_FORWARD + ATTACK", 8)
    assert episode.ended_at - episode.started_at >= 19 * 4 / 35
