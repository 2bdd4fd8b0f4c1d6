import asyncio
import hashlib
import json
import shutil
from itertools import cycle
from pathlib import Path

import pytest

from agent_eval.eval import InputError, load_run, open_rollouts, resume, sweep
from agent_eval.eval.studies.protocols import BUILT_IN, FOLDER
from support.games import SOLUTIONS
from support.play import cli, play
from support.recovery import cut_short
from support.server import Answer, in_turn, refusal

DEMO = {"env": "alfworld_demo", "episodes": 1}
FORMS = {"tcod": "<action>{}</action>", "gigpo": "<action>{}</action>", "agentbench": "ACTION: {}"}


def played(server, texts=(" inventory", " go to desk 1"), **settings):
    server.respond = in_turn(cycle(texts))
    return play(**{"model": "scripted", "base_url": server.url, "max_steps": 3, **DEMO, **settings})


@pytest.mark.parametrize("name", [name for name in BUILT_IN if name != "lagen"])
def test_each_protocol_can_be_won_in_our_own_words_and_says_so(name, server):
    win = SOLUTIONS["pick"] if name in ("tcod", "gigpo") else [*SOLUTIONS["pick"][:-1], "put key 1 in/on shelf 1"]
    result = played(server, map(FORMS.get(name, " {}").format, win), protocol=name, max_steps=None)
    (episode,) = result.episodes()
    record = load_run(result.folder).manifest.protocol
    assert (episode.success, episode.rounds, record.prompt) == (True, 5, "ours")
    assert record.deviations.keys() - {"games"} == {"env", "episodes"}
    assert "in agent-eval's words, not the paper's" in result.summary.notes[0]
    assert server.seen[-1][0] == ("/v1/chat/completions" if name in FORMS else "/v1/completions")


def test_a_flag_overrides_the_protocol_and_is_listed(server):
    server.respond = in_turn(cycle([" look"]))
    flags = ("--env=alfworld_demo", "--episodes=1", "--max-steps=2", "--temperature=0", "--no-completions")
    done = cli("--model=scripted", f"--base-url={server.url}", "--protocol= ReAct", *flags, "--out=out")
    assert done.returncode == 0, done.stderr
    assert "--max-steps 2 (not 49)" in done.stdout and "--completions off (not on)" in done.stdout
    assert load_run("out").manifest.protocol.deviations.keys() == {"env", "episodes", "max_steps", "completions"}
    assert server.requests[0]["stop"] == ["\n"] and server.requests[0]["messages"][0]["content"].endswith("\n>")


def test_a_copy_is_a_protocol_and_a_run_resumes_without_its_files(server):
    Path("mine").mkdir()
    text = (FOLDER / "react.toml").read_text().replace('alfworld_unseen"', 'alfworld_demo"')
    text = text.replace("max_steps = 49", 'max_steps = 2\nexamples = "e.json"')
    Path("mine/p.toml").write_bytes(b"\xef\xbb\xbf" + text.replace("\n", "\r\n").encode())
    Path("mine/e.json").write_text(
        json.dumps({f"{kind}_{n}": f"<{kind} {n}>" for kind in SOLUTIONS for n in (1, 0, 2)})
    )
    server.respond = in_turn(cycle([" look"]))
    done = cli("--model=scripted", f"--base-url={server.url}", "--protocol=mine/p.toml", "--concurrency=1", "--out=out")
    assert done.returncode == 0, done.stderr
    first, record = list(server.requests), load_run("out").manifest.protocol
    assert "<pick 1><pick 0>\n" in first[0]["prompt"] and "<two 1><two 0>\n" in first[-1]["prompt"]
    assert (record.name, record.deviations, record.examples) == ("p.toml", {}, "other")
    shutil.rmtree("mine")
    cut_short("out", 5)
    assert resume("out").manifest.protocol == record and server.requests[12:] == first[10:]


def test_baselines_play_a_protocols_games_and_rules_in_a_sweep(server):
    server.respond = in_turn(cycle([" inventory"]))
    base = {**DEMO, "base_url": server.url, "protocol": "reflexion", "agent": "react_reflexion:2"}
    runs = sweep(base=base, axes={"model": ["scripted", "explorer", "constant:look"]}).runs.values()
    endings = [[episode.ending for episode in run.episodes()] for run in runs]
    assert endings == [["repeated_action"] * 2, ["won"], ["repeated_action"]]
    assert [run.manifest.config.wording for run in runs] == ["old"] * 3


@pytest.mark.parametrize(
    ("name", "texts", "ending", "rounds"),
    [
        ("reflexion", [" think: a", " think: a"], "repeated_action", 2),
        ("agentbench", ["ACTION: look"], "repeated_reply", 4),
        ("agentbench", ["ACTION: look", "I give up."], "no_action", 2),
    ],
)
def test_an_episode_that_ended_early_replays_and_is_reported(name, texts, ending, rounds, server):
    result = played(server, texts, protocol=name, max_steps=9)
    assert next((episode.ending, episode.rounds) for episode in result.episodes()) == (ending, rounds)
    assert cli("replay", result.folder).returncode == cli("report", result.folder).returncode == 0


def test_a_thought_spends_a_round_and_is_not_counted_as_a_wrong_command(server):
    result = played(server, [" think: hm", " fly", " look"], protocol="react")
    assert result.summary.splits["alfworld_demo"].not_admissible_share == pytest.approx(1 / 3)
    assert "> think: hm\nOK.\n> fly\nNothing happens.\n>" in server.requests[2]["prompt"]


def test_a_kept_chat_goes_on_after_a_failure_with_a_format_string_to_the_byte(server):
    Path("p.txt").write_text("\nSee {current_observation} \n")
    server.queued = [in_turn(["one"])({}), refusal(400, "no")]
    result = played(server, ["two"], protocol="tcod", prompt="p.txt", retries=0)
    assert resume(result.folder).summary.complete
    sent = [message["content"] for message in server.requests[-1]["messages"]]
    assert sent[1:] == ["one", "\nSee Nothing happens. \n", "two", "\nSee Nothing happens. \n"]


def test_rollouts_have_a_protocols_prompt_and_parser():
    async def second_turn():
        async with open_rollouts("alfworld_demo", protocol="tcod") as rollouts:
            rollout = rollouts.new(rollouts.tasks[0])
            await rollout.reset()
            return await rollout.step("<action> inventory")

    messages = asyncio.run(second_turn()).messages
    assert [m.role for m in messages] == ["user", "assistant", "user"] and "You have nothing" in messages[2].text


@pytest.mark.parametrize(
    ("settings", "file", "message"),
    [
        ({"protocol": "reakt"}, "", "Did you mean 'react'"),
        ({"protocol": "f.toml"}, "[settings]\nmax_step = 3", "unknown key settings.max_step. Did you mean"),
        ({"protocol": "f.toml"}, "[settings]\nmax_steps = 0", "settings.max_steps should be greater"),
        ({"protocol": "f.toml"}, '[settings]\nbase_url = "http://localhost:1"', "no part of a protocol"),
        ({"protocol": "f.toml"}, "format_version = 2\n[settings]", "format_version"),
        ({"protocol": "f.toml", "env": ""}, "[settings]", "names no environment"),
        ({"protocol": "react", "thinking": False}, "", "does not go with --thinking or --no-thinking"),
        ({"protocol": "react", "prompt": "react"}, "", "several messages"),
        ({"protocol": "reflexion", "prompt": "protocol_react"}, "", "needs a template that uses reflections"),
        ({"protocol": "react", "examples": "f.toml"}, "[", "should map keys such as pick_0"),
        ({"protocol": "react", "examples": "f.toml"}, '{"haet": "x"}', "Did you mean 'heat'"),
        (
            {"protocol": "react", "examples": "f.toml"},
            '{"heat": "x"}',
            "none that protocol_react can show for the type",
        ),
        ({"protocol": "agentbench", "examples": "f.toml"}, '{"react_put_0": "x"}', "a list of turns"),
        ({"protocol": "agentbench", "examples": "f.toml"}, '{"put": ["x"]}', "turns in pairs"),
        ({"examples": "f.toml"}, '{"pick": "x"}', "shows no examples"),
    ],
)
def test_bad_input_is_refused_before_any_request(settings, file, message, server):
    Path("f.toml").write_text(file)
    with pytest.raises(InputError, match=message):
        played(server, **settings)
    assert not server.requests


def test_examples_in_the_other_wording_are_refused(server):
    Path("e.json").write_text('{"pick": "> put key 1 in/on shelf 1"}')
    played(server, protocol="react", examples="e.json")
    with pytest.raises(InputError, match="Pass --wording old"):
        played(server, protocol="react", examples="e.json", wording="new")


def test_a_server_with_no_completions_stops_the_run_with_the_fix(server):
    server.posts["/v1/completions"] = lambda _: refusal(404, "This is a chat model")
    (error,) = played(server, protocol="react").summary.errors
    assert "--no-completions" in error


def test_a_text_and_a_chat_with_the_same_words_are_cached_apart(server):
    hits = [
        played(server, protocol="react", cache="c", completions=on).summary.cache_hits for on in (True, False, True)
    ]
    assert hits == [0, 0, 3]


def test_fetch_makes_a_prompt_that_a_run_knows_as_the_papers(server, monkeypatch):
    code = b'raise SystemExit\nOPENING = "Play {well}. \\n{% now %}"\n'
    template = '{# The paper\'s own texts, which stay under its licence. #}\n{% extends "protocol_react" %}\n'
    template += (
        '{% block instruction %}\nPlay {{ "{" }}well{{ "}" }}.{{ " " }}\n{{ "{" }}% now %{{ "}" }}{% endblock %}\n'
    )
    files = {"code.py": code, "e.json": b'{"react_put_0": "EXAMPLE", "act_put_1": "BARE"}'}

    def sha256(content):
        return hashlib.sha256(content).hexdigest()

    text = (FOLDER / "react.toml").read_text().partition("[paper]")[0]
    text += f'[paper]\nprompt_sha256 = "{sha256(template.encode())}"\nexamples = "e.json"\n'
    opening = b"Play {well}. \n{% now %}"
    text += f'blocks = {{ instruction = ["{sha256(opening)[:8]}"] }}\n'
    for name, content in files.items():
        text += f'[paper.files."{name}"]\nurl = "{server.root}/{name}"\nsha256 = "{sha256(content)}"\n'
        server.pages[f"/{name}"] = Answer(content)
    Path("mine.toml").write_text(text)
    assert "Cannot download" in cli("fetch", "mine.toml").stderr and not Path("papers").exists()
    monkeypatch.delenv("AGENT_EVAL_MIRROR")
    assert "--prompt papers/mine/prompt.jinja --examples papers/mine/examples.json" in cli("fetch", "mine.toml").stdout
    fetched = {"prompt": "papers/mine/prompt.jinja", "examples": "papers/mine/examples.json"}
    record = played(server, protocol="mine.toml", **fetched).manifest.protocol
    assert (record.prompt, record.examples) == ("paper", "paper")
    assert server.requests[0]["prompt"].startswith("Play {well}. \n{% now %}EXAMPLE\n")
    Path(fetched["prompt"]).write_text("edited")
    assert cli("fetch", "mine.toml").returncode == 2 and Path(fetched["prompt"]).read_text() == "edited"


def test_the_list_has_the_published_scores_and_tells_the_two_reacts_apart():
    listed = " ".join(cli("list").stdout.split())
    assert "text-davinci-002 78.4% unseen" in listed and "not the protocol react" in listed
