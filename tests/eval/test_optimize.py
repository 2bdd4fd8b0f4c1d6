import json
import signal
from pathlib import Path

import pytest
from hypothesis import given, strategies as st

from agent_eval.envs.core import Observation
from agent_eval.envs.registry import make_world
from agent_eval.envs.settings import WorldSettings
from agent_eval.eval import InputError, RunConfig, compare, load_run, optimize
from agent_eval.prompts.rewriting import Rewriter, clean
from agent_eval.prompts.template import Prompt
from support.play import cli, flags, play, start_cli, wait_for
from support.reports import HOSTILE
from support.server import Answer, ScriptedServer, completion, refusal, text_of

SENTENCE = "Shoot only when it is in front of you."
RUN = {"model": "scripted", "env": "basic", "observation": "text", "max_steps": 12, "frames": False, "concurrency": 1}
SEARCH = {"budget": 36, "batch": 2, "choosing_tasks": 3}


def aims_if_told(request):
    text = text_of(request)
    if SENTENCE not in text:
        return completion("NOOP")
    return completion("ATTACK" if "is straight" in text else "MOVE_LEFT" if "your left" in text else "MOVE_RIGHT")


@pytest.fixture
def proposer():
    with ScriptedServer() as scripted:
        scripted.respond = lambda _: completion(f"Here it is:\n```text\n{SENTENCE}\n```")
        yield scripted


@pytest.fixture
def search(server, proposer):
    server.respond = aims_if_told

    def searching(run=(), **settings):
        config = RunConfig(**RUN | {"base_url": server.url, "out": "out"} | dict(run))
        return optimize(config, **SEARCH | {"proposer_url": proposer.url} | settings)

    return searching


def played(folder="out"):
    return {run.name: [episode.task for episode in load_run(run).episodes()] for run in Path(folder, "runs").iterdir()}


def test_it_finds_the_sentence_and_confirms_it(search, server, proposer):
    proposer.queued = [completion(""), completion("x" * 2001), completion("Be", "length"), completion(HOSTILE)]
    found = search()
    assert (found.outcome, found.chosen, found.dropped) == ("better", 2, {"empty": 1, "oversized": 1, "cut_off": 1})
    assert [(each.parent, each.score is not None) for each in found.candidates] == [(None, True), (0, False), (0, True)]
    assert f"+{SENTENCE}" in found.candidates[2].diff and found.choosing_gain > 100 < found.confirming_gain.mean
    assert any(HOSTILE in text_of(request) for request in server.requests)
    assert "Stuck in a loop" in (asked := text_of(proposer.requests[0]))
    assert "expert" not in asked and "cacodemon" in asked

    runs = played()
    sets = [{task for name in runs if stage in name for task in runs[name]} for stage in ("learn", "choose", "confirm")]
    assert sum(map(len, sets)) == len(set.union(*sets)) and min(map(int, sets[0] | sets[1])) >= 10**7
    assert sorted(runs["0-confirm"]) == sorted(runs["2-confirm"]) == list("012345678")
    assert sum(map(len, runs.values())) == found.episodes <= 36
    assert found.player_tokens == 12 * len(server.requests) and found.proposer_tokens == 12 * len(proposer.requests)
    assert compare("out").contrasts[0].verdict == found.verdict

    again = play(**RUN, base_url=server.url, prompt=str(found.best), episodes=2)
    assert again.summary.splits["basic"].success.mean == 1
    assert cli("report", "out").returncode == 0
    page = Path("out/report.html").read_text()
    assert "Score against spend" in page and f"+{SENTENCE}" in page and HOSTILE not in page


def test_a_killed_search_goes_on_and_pays_for_nothing_twice(search, server, proposer):
    whole = search({"out": "whole"})
    asked = len(server.requests), len(proposer.requests)
    server.requests.clear(), proposer.requests.clear()
    settings = RUN | SEARCH | {"base_url": server.url, "proposer_url": proposer.url, "out": "out"}
    command = ["optimize", *flags({name: value for name, value in settings.items() if name != "frames"}), "--no-frames"]
    for count, how in ((70, signal.SIGKILL), (150, signal.SIGINT)):
        process = start_cli(*command)
        wait_for(lambda count=count: len(server.requests) > count)
        process.send_signal(how)
        assert "Traceback" not in process.communicate()[1]
    result = json.loads(cli(*command, "--json").stdout)
    assert (result["outcome"], result["verdict"], result["episodes"]) == ("better", whole.verdict, whole.episodes)
    assert len(server.requests) <= asked[0] + 2 and len(proposer.requests) == asked[1]  # One was in flight each time.
    count, last = len(server.requests), cli(*command)
    assert "has been used before" in last.stderr and "confirming tasks: +" in last.stdout
    assert len(server.requests) == count


def test_a_larger_budget_goes_on_and_warns_of_a_second_confirmation(search, server, proposer):
    def respond(request):
        text = text_of(request)
        return aims_if_told(request) if "Hurry." in text or "to your right" not in text else completion("NOOP")

    server.respond = respond
    first = search(choosing_tasks=4, budget=30, run={"episodes": 6})
    proposer.respond = lambda _: completion(f"{SENTENCE} Hurry.")
    second = search(choosing_tasks=4, budget=60, run={"episodes": 6})
    assert first.chosen and second.confirmed == [first.chosen, second.chosen] and "used before" in second.notes[0]
    assert sum(map(len, played().values())) <= 60
    with pytest.raises(InputError, match="begun with other values of max_steps"):
        search(choosing_tasks=4, budget=60, run={"episodes": 6, "max_steps": 5})


@pytest.mark.parametrize(
    ("answer", "message"),
    [
        (completion(""), "last 5 texts were empty"),
        (refusal(500, "down"), "The proposer failed"),
        (completion("What is the best next action? Give a very brief answer."), "last 5 texts were unchanged"),
    ],
)
def test_a_failing_proposer_stops_the_search_with_no_verdict(answer, message, search, proposer):
    usual, proposer.respond = proposer.respond, lambda _: answer
    stopped = search({"retries": 0}, block="question")
    assert (stopped.complete, stopped.outcome) == (False, None) and message in stopped.error
    assert not any("confirm" in name for name in played())
    proposer.respond = usual
    assert search({"retries": 0}, block="question").outcome == "better"


def test_a_failing_player_is_not_scored(search, server):
    server.respond = lambda request: refusal(400, "no") if SENTENCE in text_of(request) else completion("NOOP")
    stopped = search({"max_steps": 1})
    assert stopped.outcome is None and "has a score for 0 of 2 episodes" in stopped.error


def test_the_token_limit_covers_both_models(search, server, proposer):
    proposer.respond = lambda _: completion(SENTENCE, usage={"prompt_tokens": 5000, "completion_tokens": 1})
    stopped = search({"token_limit": 5000, "max_steps": 2})
    assert "--token-limit 5000" in stopped.error and stopped.outcome is None
    assert (len(proposer.requests), len(server.requests)) == (1, 2 * 5)


def test_no_gain_leaves_the_confirming_set_unplayed(search, proposer):
    proposer.respond = lambda request: completion(f"Try {len(proposer.requests)}.")
    found = search({"max_steps": 1}, privileged=True)
    assert (found.outcome, found.chosen, found.confirmed) == ("no_difference", 0, [])
    assert "The expert would have played" in text_of(proposer.requests[0])


def test_in_alfworld_it_ranks_by_progress_on_train_games(server, real_games, monkeypatch):
    def respond(request):
        text = text_of(request)
        commands = text.partition("Admissible commands:\n")[2].partition("\n\n")[0].split("\n")
        wanted = [each for each in commands if each.startswith("go to")] if "Walk." in text else ["look"]
        return completion(
            "Walk." if "<prompt>" in text else f"<action>{wanted[request['seed'] % len(wanted)]}</action>"
        )

    monkeypatch.setenv("ALFWORLD_DATA", str(real_games["0.4"]))
    server.respond = respond
    Path("part.txt").write_text("Play well.")
    Path("mine.jinja").write_text('{% extends "default" %}{% block progress %}{% include "part.txt" %}{% endblock %}')
    config = RunConfig(
        model="scripted", base_url=server.url, env="alfworld", prompt="mine.jinja", episodes=2, out="out"
    )
    found = optimize(config, budget=40, block="progress", batch=4, choosing_tasks=6)
    assert found.metric == "progress" and found.chosen == 1 and found.outcome in ("better", "no_difference")
    hard = {task.id for task in make_world(WorldSettings(env="alfworld_hard")).tasks()}
    practice = {*found.tasks["learn"], *found.tasks["choose"]}
    assert all(task.startswith("train/") for task in practice) and not practice & hard
    assert "Milestones reached" in found.proposals[0].request and cli("replay", "out/runs/1-confirm").returncode == 0
    Path("mine.jinja").unlink()
    assert "Play well.\nWalk.\n" in cli("prompts", found.best, "--env", "alfworld_demo").stdout


@pytest.mark.parametrize(
    ("run", "settings", "message"),
    [
        ({"model": "random", "base_url": None}, {}, "reads no prompt"),
        ({"env": "doom"}, {}, "no common scale"),
        ({"episodes": 20}, {}, "takes 50 episodes"),
        ({}, {"block": "questoin"}, "Did you mean 'question'"),
        ({"without": "question"}, {"block": "question"}, "would not reach the model"),
        ({"prompt": "Go. {image}"}, {}, "no block that holds only prose"),
    ],
)
def test_bad_input_is_refused_before_anything_is_written(run, settings, message, search, server):
    with pytest.raises(InputError, match=message):
        search(run, **settings)
    assert not server.requests and not Path("out").exists()


def test_a_dry_run_asks_and_writes_nothing(server):
    shown = cli("optimize", "--model", "scripted", "--base-url", server.url, "--env", "basic", "--dry-run", "--json")
    plan = json.loads(shown.stdout)
    assert (plan["blocks"], plan["confirming_tasks"], plan["choosing_tasks"]) == (["advice", "question"], 50, 10)
    assert plan["player_prompt_tokens"] > 0 and not server.requests and not any(Path.cwd().iterdir())


WORLD = make_world(WorldSettings(env="alfworld_demo"))
PIECES = st.sampled_from(
    ["{{", "}}", "{%", "%}", "{#", "#}", "{task}", " endblock ", "raw", "\n", "\r", " ", "\\", '"']
)


@given(st.lists(PIECES | st.text(max_size=3), max_size=8).map("".join).map(clean).filter(bool))
def test_any_text_reaches_the_model_as_it_was_written(text):
    child = Rewriter(Prompt("default", WORLD)).child({"role": f"<{text}>"})
    seen = Observation(("look",), ("look",), "A room.", variables={"task": "Look."})
    assert Prompt(child, WORLD).render(seen, 0, [])[0].text.startswith(f"<{text}>\nFirst reason")


def test_a_finished_search_keeps_the_users_edits_and_takes_no_other_weights_for_its_own(search, server):
    server.pages["/v1/models"] = Answer({"data": [{"id": "scripted", "root": "/weights/a"}]})
    found = search()
    found.best.write_text(edited := found.best.read_text() + "{# Mine. #}")
    assert search().verdict == found.verdict and found.best.read_text() == edited
    server.pages["/v1/models"] = Answer({"data": [{"id": "scripted", "root": "/weights/b"}]})
    with pytest.raises(InputError, match="other values of weights"):
        search()


def test_a_proposed_text_stays_whole(search, proposer):
    text = f"Thought: reason inside <think> </think> tags.\n{SENTENCE}"
    proposer.respond = lambda _: completion(f"<think>Try ```this```.</think>\n```\n{text}\n```")
    assert search().proposals[0].text == text
