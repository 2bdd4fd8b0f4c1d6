import json
import resource
import shlex
import shutil
import signal
import subprocess
from pathlib import Path

import psutil
import pytest

from agent_eval.eval import InputError, load_run, resume, sweep
from support.play import COMMAND, alive, cli, flags, game_workers, play, start_cli, wait_for
from support.recovery import cut_short, lines_in, outcome, steady_reply
from support.server import Answer, ScriptedServer, refusal

DEMO = {"env": "alfworld_demo", "max_steps": 3}
DOOM = {"env": "deadly_corridor", "episodes": 6, "max_steps": 4, "latency": "mixed:0,3"}


@pytest.fixture
def served(server):
    server.respond = steady_reply
    return {"model": "scripted", "base_url": server.url}


def printed_command(stderr):
    return shlex.split(stderr.rpartition("run: agent-eval ")[2].splitlines()[0])


@pytest.mark.parametrize("sent", [signal.SIGKILL, signal.SIGINT, signal.SIGTERM])
def test_a_stopped_run_resumes_to_the_uninterrupted_result(sent, served, server):
    play(**served, **DOOM, concurrency=2, out="clean")
    server.respond = lambda request: steady_reply(request, delay_s=60 if lines_in("my run") else 0)
    with start_cli(*flags(served | DOOM), "--concurrency", 2, "--out", "my run") as harness:
        wait_for(lambda: lines_in("my run"))
        harness.send_signal(sent)
        said = harness.communicate()[1]
    assert lines_in("my run") < 6
    server.respond = steady_reply
    assert cli(*(["resume", "my run"] if sent == signal.SIGKILL else printed_command(said))).returncode == 0
    assert outcome("my run") == outcome("clean")


def test_exactly_the_missing_and_failed_episodes_are_played(served, server):
    play(**served, **DEMO, repeats=2, out="clean")
    server.requests.clear()
    server.respond = lambda request: refusal(400, "odd") if len(server.requests) == 2 else steady_reply(request)
    play(**served, **DEMO, repeats=2, concurrency=1, out="out")
    server.respond = steady_reply
    cut_short("out", 9, torn=100)
    server.requests.clear()
    assert resume("out").summary.complete and len(server.requests) == 4 * 3 - 1
    assert outcome("out") == outcome("clean") and load_run("out").manifest.discarded_tokens == 0
    before = {file: file.read_bytes() for file in Path("out").glob("*.json*")}
    assert cli("resume", "out").returncode == 0 and len(server.requests) == 4 * 3 - 1
    assert {file: file.read_bytes() for file in Path("out").glob("*.json*")} == before


def test_a_run_that_was_killed_as_it_began_or_among_its_baselines_resumes():
    play(model="random", **DEMO, baselines=True, out="clean")
    for name in ("begun", "late"):
        shutil.copytree("clean", name)
    for path in ("begun/episodes.jsonl", "begun/summary.json"):
        Path(path).unlink()
    shutil.rmtree("begun/baselines")
    cut_short("late/baselines/expert", 2, torn=9)
    assert not load_run("late").summary.complete
    assert outcome(resume("begun").folder) == outcome(resume("late").folder) == outcome("clean")


def test_the_recorded_template_games_and_latencies_stand_in_for_changed_files(served):
    Path("mine.jinja").write_text('{% extends "default" %}')
    tasks = [task.id for task in play(model="random", **DEMO).manifest.tasks]
    Path("games.txt").write_text("\n".join(tasks[:3]))
    play(**served, **DOOM, out="times")
    runs = {"text": DEMO | {"games": "games.txt"}, "doom": DOOM | {"latency": "recorded:times", "baselines": True}}
    for name, settings in runs.items():
        play(**served, **settings | {"max_steps": 2, "episodes": 3}, prompt="mine.jinja", out=name)
        shutil.copytree(name, f"{name}-clean")
        cut_short(name, 1)
    Path("mine.jinja").write_text("{{ broken")
    Path("games.txt").write_text(tasks[5])
    shutil.rmtree("times")
    for name in runs:
        assert outcome(resume(name).folder) == outcome(f"{name}-clean")


def test_the_recorded_commit_is_loaded_after_the_hub_has_moved_on(tiny_qwen, tmp_path, monkeypatch):
    repository = tmp_path / "hub" / "models--owner--tiny"
    shutil.copytree(tiny_qwen, repository / "snapshots" / ("a" * 40))
    (repository / "refs").mkdir()
    (repository / "refs" / "main").write_text("a" * 40)
    monkeypatch.setenv("HF_HUB_CACHE", str(tmp_path / "hub"))
    monkeypatch.setenv("HF_HUB_OFFLINE", "1")
    settings = {"model": "owner/tiny", **DEMO, "episodes": 2, "max_steps": 1, "max_tokens": 4, "concurrency": 1}
    assert cli(*flags(settings), "--out", "out").returncode == 0
    replies = [episode.steps[0].reply for episode in load_run("out").episodes()]
    cut_short("out", 1)
    (repository / "refs" / "main").write_text("b" * 40)
    assert cli("resume", "out").returncode == 0
    resumed = load_run("out")
    assert (resumed.manifest.model.revision, resumed.manifest.config.revision) == ("a" * 40, None)
    assert [episode.steps[0].reply for episode in resumed.episodes()] == replies


def test_it_goes_on_from_another_folder_and_at_a_new_address(served, server, monkeypatch):
    Path("moves.txt").write_text("look")
    for name, player in {"script": {"model": "script:moves.txt"}, "served": served}.items():
        cut_short(play(**player, **DEMO, out=name).folder, 2)
    server.respond = lambda _: refusal(404, "gone")
    monkeypatch.chdir("..")
    assert cli("resume", "work/script").returncode == 0
    with ScriptedServer() as moved:
        done = cli("resume", "work/served", "--base-url", moved.url, "--json")
    assert json.loads(done.stdout)["scored"] == 6 and len(moved.requests) == 4 * 3


def test_another_model_or_setting_is_refused_and_the_folder_stays(served, server):
    Path("moves.txt").write_text("look")
    for name, player in {"script": {"model": "script:moves.txt"}, "served": served}.items():
        cut_short(play(**player, **DEMO, out=name).folder, 2, torn=5)
    before = {file: file.read_bytes() for file in Path().glob("s*/*.json*")}
    Path("moves.txt").write_text("inventory")
    server.pages["/v1/models"] = Answer({"data": [{"id": "other"}]})
    for arguments, message in {
        "script": "begun by another model",
        "served": "serves 'other', not 'scripted'",
        "served --model other": "begun by scripted, not other",
        "served --temperature 1": "another --temperature",
        "nowhere": "no run was begun there",
    }.items():
        done = cli("resume", *arguments.split())
        assert done.returncode == 2 and message in done.stderr
    assert {file: file.read_bytes() for file in Path().glob("s*/*.json*")} == before


def test_a_server_that_answers_as_another_model_is_not_scored(served, server):
    cut_short(play(**served, **DEMO, out="out").folder, 2)
    server.respond = lambda request: Answer({**steady_reply(request).body, "model": "newer"})
    summary = resume("out").summary
    assert summary.scored == 2 and "answers as 'newer'" in next(iter(summary.errors))


def test_an_address_with_a_key_is_asked_for_again(served, server):
    address = f"{server.url}?key=secret-in-query"
    cut_short(play(**served | {"base_url": address}, **DEMO, out="out").folder, 2)
    with pytest.raises(InputError, match="Give it again with --base-url"):
        resume("out")
    assert resume("out", base_url=address).summary.complete and "secret-in" not in Path("out/run.json").read_text()


def test_other_package_versions_are_said_and_recorded(caplog):
    cut_short(play(model="random", **DEMO, out="out").folder, 2)
    manifest = json.loads(Path("out/run.json").read_text())
    now, manifest["versions"]["jinja2"] = manifest["versions"]["jinja2"], "0.1"
    Path("out/run.json").write_text(json.dumps(manifest))
    resumed = resume("out").manifest
    assert (resumed.versions["jinja2"], resumed.later_versions) == ("0.1", [{"jinja2": now}])
    assert f"jinja2 {now} (was 0.1)" in caplog.text


def test_two_processes_cannot_write_one_folder(served, server):
    server.respond = lambda request: steady_reply(request, delay_s=60)
    with start_cli(*flags(served | DEMO), "--out", "out") as harness:
        wait_for(lambda: server.requests)
        second = cli("resume", "out")
        harness.kill()
    assert second.returncode == 2 and "Another process is writing" in second.stderr
    server.respond = steady_reply
    assert resume("out").summary.complete


def test_a_sweep_is_sent_to_its_own_command():
    folder = sweep(base=DEMO, axes={"model": ["random", "expert"]}).folder
    with pytest.raises(InputError, match="Run its command again"):
        resume(folder)


def test_a_full_disk_gives_a_message_and_a_folder_that_resumes(served):
    play(**served, **DEMO, out="clean")
    room = Path("clean/episodes.jsonl").stat().st_size // 2
    done = subprocess.run(
        [COMMAND, *flags(served | DEMO), "--out", "out"],
        preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (room, room)),
        capture_output=True,
        text=True,
    )
    assert done.returncode == 1 and "Cannot write out" in done.stderr and "Traceback" not in done.stderr
    assert 0 < load_run("out").summary.scored < 6
    assert cli(*printed_command(done.stderr)).returncode == 0 and outcome("out") == outcome("clean")


@pytest.mark.parametrize("victim", ["vizdoom", "worker"])
@pytest.mark.parametrize("sent", [signal.SIGKILL, signal.SIGSTOP], ids=["crash", "hang"])
def test_a_game_that_crashes_or_hangs_is_replaced_and_no_reply_is_asked_for_again(victim, sent, served, server):
    settings = served | DOOM | {"episodes": 2, "concurrency": 1}
    play(**settings, out="clean")
    struck = []

    def strike_once(request):
        if not struck:
            (game,) = (child for child in psutil.Process().children(recursive=True) if child.name() == "vizdoom")
            struck.extend([game, game.parent()])
            struck[victim == "worker"].send_signal(sent)
        return steady_reply(request)

    server.requests, server.respond = [], strike_once
    play(**settings, game_timeout_s=5, out="out")
    assert outcome("out") == outcome("clean") and len(server.requests) == 2 * 4
    wait_for(lambda: not alive(struck))


def test_no_game_outlives_a_harness_that_is_killed_with_its_workers(served, server):
    server.respond = lambda request: steady_reply(request, delay_s=60)
    with start_cli(*flags(served | DOOM), "--concurrency", 1) as harness:
        wait_for(lambda: server.requests)
        process = psutil.Process(harness.pid)
        everything, scratch = process.children(recursive=True), Path(game_workers(harness.pid)[0].cwd())
        (game,) = (child for child in everything if child.name() == "vizdoom")
        shared = [Path(m.path.removesuffix(" (deleted)")) for m in game.memory_maps() if "/ViZDoom" in m.path]
        for each in (*game_workers(harness.pid), *process.children(), process):
            each.kill()
    wait_for(lambda: not alive(everything))
    assert shared and not any(path.exists() for path in (scratch, *shared))
