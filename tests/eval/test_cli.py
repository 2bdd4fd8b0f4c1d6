import json
import signal
import subprocess
import sys
from pathlib import Path

import psutil
import pytest

from support.play import alive, cli, game_workers, start_cli, wait_for
from support.server import completion, refusal

DOOM = ("--env", "deadly_corridor", "--episodes", 2, "--max-steps", 2)


def test_a_run_prints_plain_progress_and_a_table(server):
    done = cli("--model", "scripted", "--base-url", server.url, *DOOM)
    assert done.returncode == 0
    assert "2/2 episodes, success 0%" in done.stderr and "\x1b" not in done.stderr + done.stdout
    for shown in ("0.0% [0.0%, 65.8%]", "Return", "4 calls, 40 tokens in", "agent-eval report runs/"):
        assert shown in done.stdout


def test_json_leaves_only_the_summary_on_standard_output_and_watch_shows_the_play(server):
    server.respond = lambda _: completion("[red]\x1b[2J <action>go to desk 1</action>")
    settings = ("--env", "alfworld_demo", "--episodes", 1, "--max-steps", 2, "--out", "out", "--json", "--watch")
    done = cli("run", "--model", "scripted", "--base-url", server.url, *settings)
    assert json.loads(done.stdout) == json.loads(Path("out/summary.json").read_text())
    assert "> go to desk 1" in done.stderr and "The desk 1 holds a pen 1." in done.stderr
    assert "[red]" in done.stderr and "\x1b" not in done.stderr


def test_a_failed_episode_is_counted_aloud_with_status_1(server):
    server.queued = [refusal(400, "odd")]
    done = cli("--model", "scripted", "--base-url", server.url, *DOOM)
    assert done.returncode == 1 and " 1 of 2 " in done.stdout
    assert "2 planned, 1 scored, 1 failed" in done.stderr


@pytest.mark.parametrize(
    ("arguments", "status", "message"),
    [
        ("--model qwn --env deadly_corridor", 2, "Did you mean 'qwen'"),
        ("--model random --env quake", 2, "deadly_corridor"),
        ("--model constant:JUMP --env deadly_corridor", 2, "not one of the 54 actions"),
        ("--model random", 2, "--env is required"),
        ("rnu --model random --env alfworld", 2, "rnu"),
        ("--model random --env alfworld --skil 3", 2, "Did you mean --skill"),
        ("--model random --env deadly_corridor --skill 6", 2, "--skill should be less than or equal to 5"),
        ("--model random --env deadly_corridor --resolution 100x100", 2, "160x120"),
        ("--model random --env alfworld_demo --skill 3", 2, "--skill has no meaning in alfworld_demo"),
        ("--model random --env alfworld_demo --base-url http://127.0.0.1:1", 2, "no meaning for a baseline"),
        ("--model random --env alfworld", 2, "There are no ALFWorld games in"),
        ("--model random --env deadly_corridor --out mine.jinja/run", 2, "not a writable folder"),
        ("--model smolvlm --env deadly_corridor --prompt mine.jinja", 2, "mine.jinja, line 2: unknown variable 'lag'"),
        ("--model x --env deadly_corridor --base-url localhost:8000", 2, "--base-url should be an address"),
        ("--model x --env deadly_corridor --base-url http://127.0.0.1:1/v1", 1, "Cannot reach http://127.0.0.1:1/v1"),
        ("--model random --env deadly_corridor --latency 1s", 2, "--latency should be tics (2), milliseconds"),
        ("--model smollm --env alfworld_demo --var place=caf\udce9", 2, "--var is not valid Unicode"),
        ("--model random --env alfworld_demo --out caf\udce9", 2, "--out is not valid Unicode"),
        ("prompts --run nowhere", 2, "not a run folder"),
    ],
)
def test_bad_input_gets_one_message_and_writes_nothing(arguments, status, message):
    Path("mine.jinja").write_text("{{ image }}\n{{ lag }}")
    done = cli(*arguments.split())
    assert (done.returncode, done.stdout) == (status, "")
    assert message in done.stderr and done.stderr.count("Error:") == 1 and "Traceback" not in done.stderr
    assert [path.name for path in Path.cwd().iterdir()] == ["mine.jinja"]


def test_a_run_is_never_overwritten():
    assert cli("--model", "random", *DOOM, "--out", "out").returncode == 0
    before = {path: path.read_bytes() for path in Path("out").rglob("*.*")}
    again = cli("--model", "constant:NOOP", *DOOM, "--out", "out")
    assert again.returncode == 2 and "already holds a run" in again.stderr
    assert {path: path.read_bytes() for path in Path("out").rglob("*.*")} == before


@pytest.mark.parametrize("sent", [signal.SIGINT, signal.SIGTERM, signal.SIGKILL])
def test_no_game_outlives_a_stopped_run_and_ended_episodes_are_kept(sent):
    with start_cli("--model", "random", "--env", "deadly_corridor", "--episodes", 500, "--out", "out") as harness:
        wait_for(lambda: Path("out/episodes.jsonl").exists() and Path("out/episodes.jsonl").stat().st_size)
        children = psutil.Process(harness.pid).children(recursive=True)
        scratch = Path(game_workers(harness.pid)[0].cwd())
        assert any(child.name() == "vizdoom" for child in children)
        harness.send_signal(sent)
        assert "Traceback" not in harness.communicate()[1]
    wait_for(lambda: not alive(children) and not scratch.exists())
    if sent != signal.SIGKILL:
        summary = json.loads(Path("out/summary.json").read_text())
        assert harness.returncode == 130 and not summary["complete"] and summary["failed"] == 0 < summary["scored"]


def test_list_and_prompts_show_what_there_is():
    assert all(name in cli("list").stdout for name in ["Qwen/Qwen3-VL-2B-Instruct", "alfworld_hard"])
    catalog = cli("prompts").stdout
    assert all(name in catalog for name in ("mixed", "no_admissible", "latency_ms", "put_command"))


def test_prompts_shows_a_request_on_a_real_observation():
    shown = cli("prompts", "mixed", "--latency", 2).stdout
    assert "[image of step 0: 320x240 png]" in shown and "2 raw frames (57.14 ms)" in shown
    shown = cli("prompts", "action_only", "--step", 3).stdout
    assert "put a key on the shelf" in shown and "Action 3:" in shown and "Action 1:" not in shown


def imported_by(*arguments):
    code = "import sys; from agent_eval.eval.cli.entry import main; main(); print(*sys.modules, file=sys.stderr)"
    done = subprocess.run([sys.executable, "-c", code, *arguments], capture_output=True, text=True, check=True)
    return done.stdout, set(done.stderr.split())


@pytest.mark.parametrize(
    ("arguments", "shown"),
    [
        ("", "Examples"),
        ("-h", "check-engine"),
        ("run --help", "\nGames with a clock\n  --latency"),
        ("--model x -h", "--frame-skip"),
    ],
)
def test_help_fits_the_screen_and_imports_no_library(arguments, shown):
    text, modules = imported_by(*arguments.split())
    assert shown in text and max(map(len, text.splitlines())) <= 80
    assert "--frame-skip" in text or len(text.splitlines()) <= 70
    assert not {"pydantic", "cyclopts", "rich"} & modules


def test_a_demo_run_imports_nothing_heavy():
    text, modules = imported_by("--model", "random", "--env", "alfworld_demo", "--episodes", "2")
    assert "Progress [95% CI]" in text
    assert not {"torch", "transformers", "openai", "vizdoom", "numpy", "scipy", "textworld"} & modules


def test_bash_completes_commands_flags_and_choices():
    Path("completion").write_text(cli("completion", "bash").stdout)
    ask = """source completion; COMP_WORDS=(agent-eval "$@"); COMP_CWORD=$#
        $(complete -p agent-eval | grep -o '_[a-z_]*'); echo "${COMPREPLY[@]}" """
    for typed, offered in (("swe", "sweep"), ("report --plot-f", "--plot-format"), ("--decode sc", "score")):
        done = subprocess.run(["bash", "-c", ask, "bash", *typed.split()], capture_output=True, text=True, check=True)
        assert done.stdout.split() == [offered]
