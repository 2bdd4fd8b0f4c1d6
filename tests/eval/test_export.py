import asyncio
import base64
import hashlib
import json
import shutil
import signal
from contextlib import closing
from pathlib import Path

import datasets
import pyarrow as pa
import pytest
from pyarrow.parquet import ParquetFile

from agent_eval.envs.alfworld.actions import ACTIONS as COMMANDS
from agent_eval.envs.doom.actions import LABELS
from agent_eval.eval import AgentEvalError, InputError, load_run
from agent_eval.eval.cli.export import export as export_command
from agent_eval.eval.output.export import export_dataset
from agent_eval.eval.output.export.configuration import read_configuration
from agent_eval.eval.output.export.examples import AnswerForm
from agent_eval.eval.output.export.parquet import IMAGE, SplitFile
from agent_eval.eval.output.export.settings import ExportSettings, PlaySettings
from agent_eval.eval.output.export.splits import Selection
from agent_eval.prompts.messages import Message
from support.edits import edit_episodes, edit_manifest
from support.games import write_game
from support.play import cli, play, start_cli, wait_for
from support.server import Answer, completion, refusal

DOOM = {"env": "deadly_corridor", "resolution": "160x120", "concurrency": 1}
SMALL = {"latencies": [{"latency": 1, "episode_count": 1}], "max_steps_per_episode": 2}


def export(source, out="data", player=None, **settings):
    if isinstance(source, dict):
        Path("config.json").write_text(json.dumps(source))
        source = "config.json"
    chosen = ExportSettings(**{"evaluation_tasks": True} | settings)
    return asyncio.run(export_dataset([Path(source)], Path(out), chosen, PlaySettings(**player or {})))


def load(folder="data"):
    return datasets.load_dataset(str(folder), cache_dir="cache")


def on_the_wire(folder="data"):
    """The prompts of chat data, as a server would get them."""
    rows = load(folder)["train"]
    if "images" not in rows.features:
        return list(rows["prompt"])
    requests = []
    for row in rows.cast_column("images", datasets.List(datasets.Image(decode=False))):
        urls = (f"data:image/png;base64,{base64.b64encode(image['bytes']).decode()}" for image in row["images"])
        for message in row["prompt"]:
            parts = message["content"]
            parts[:] = [
                p if p["type"] == "text" else {"type": "image_url", "image_url": {"url": next(urls)}} for p in parts
            ]
        requests.append(row["prompt"])
    return requests


def targets(folder="data"):
    contents = [reply["content"] for (reply,) in load(folder)["train"]["completion"]]
    return [content if isinstance(content, str) else content[0]["text"] for content in contents]


@pytest.fixture(scope="module")
def random_run(tmp_path_factory):
    settings = {"episodes": 4, "seed": 98, "repeats": 2, "max_steps": 4, "latency": "mixed:1,6", "prompt": "mixed"}
    return play(model="random", **DOOM, **settings, out=tmp_path_factory.mktemp("random")).folder


def test_a_rollout_has_a_row_for_each_decision_and_no_task_in_both_splits(random_run, caplog):
    edited = shutil.copytree(random_run, Path("run"))
    edit_episodes(edited, list.reverse)
    export(edited)
    data, recorded = load(), {(e.task, e.repeat): e for e in load_run(random_run).episodes()}
    assert (len(data["train"]), len(data["validation"])) == (24, 8)
    assert set(data["train"]["seed"]) ^ set(data["validation"]["seed"]) == {98, 99, 100, 101}
    rows = sorted([*data["train"], *data["validation"]], key=lambda row: row["episode"])
    assert [(r["episode"], r["seed"], r["repeat"]) for r in rows[::4]] == [(n, 98 + n // 2, n % 2) for n in range(8)]
    for row in rows:
        step = recorded[row["task"], row["repeat"]].steps[row["step"]]
        assert hashlib.sha256(row["image"].tobytes()).hexdigest() == step.frame_sha256
        assert (LABELS[row["action_id"]], row["action_label"], row["reward"]) == (step.action, step.action, step.reward)
        assert row["latency_raw_frames"] == step.latency_tics == round(row["latency_ms"] * 35 / 1000)
        assert f"latency is {step.latency_tics} raw frames" in row["prompt"]
        assert row["done"] == (row["step"] == 3)
    metadata = json.loads(Path("data/export.json").read_text())
    assert (metadata["format_version"], metadata["action_labels"]) == (2, list(LABELS))
    assert "green armor vest" in metadata["runs"][0]["template"]["parents"]["base"]
    assert "evaluation plays: 2 of deadly_corridor" in caplog.text


@pytest.mark.parametrize(
    ("settings", "prompt", "form"),
    [
        (DOOM | {"latency": "uniform:0,6", "max_steps": 5}, "mixed", "{}"),
        (DOOM | {"max_steps": 5}, "frames", "{}"),
        ({"env": "alfworld_demo"}, "react", "<think></think>\n<action>{}</action>"),
    ],
)
def test_a_baselines_chat_data_is_what_a_model_that_learnt_it_is_sent(settings, prompt, form, server):
    player = "expert" if prompt == "react" else "random"
    baseline = play(model=player, episodes=1, frames=False, **settings)
    export(baseline.folder, format="chat", prompt=prompt)
    actions = [step.action for step in next(baseline.episodes()).steps]
    assert targets() == [form.format(action) for action in actions]

    server.queued = [completion(target) for target in targets()]
    student = play(model="scripted", base_url=server.url, episodes=1, prompt=prompt, **settings)
    assert on_the_wire() == [request["messages"] for request in server.requests]
    assert [step.action for step in next(student.episodes()).steps] == actions


def test_a_models_steps_keep_their_requests_and_the_expert_can_relabel_them(server):
    Path("mine.jinja").write_text('{% extends "reasoning" %}{% block goal %}Be {{ mood }}.{% endblock %}')
    replies = ["<think>two guards</think> <action>attack</action>", "no idea", "TURN_LEFT"]
    server.queued = [completion(reply) for reply in replies]
    settings = {"prompt": "mine.jinja", "var": "mood=bold", "max_steps": 3, "latency": 2, "expert_labels": True}
    result = play(model="scripted", base_url=server.url, episodes=1, **DOOM, **settings)
    sent = [request["messages"] for request in server.requests]
    Path("mine.jinja").unlink()

    assert export(result.folder, "own", format="chat").left_out.steps_without_target == 1
    assert on_the_wire("own") == [sent[0], sent[2]]
    assert targets("own") == [
        "<think>two guards</think>\n<action>ATTACK</action>",
        "<think></think>\n<action>TURN_LEFT</action>",
    ]

    labels = [step.expert_action for step in next(result.episodes()).steps]
    edit_episodes(result.folder, lambda episodes: [step.update(expert_action=None) for step in episodes[0]["steps"]])
    edit_manifest(result.folder, lambda manifest: manifest["config"].update(expert_labels=False))
    export(result.folder, "taught", target="expert", history=0)
    rows = load("taught")["train"]
    assert list(rows["action_label"]) == labels
    assert list(rows["played_action"]) == ["ATTACK", None, "TURN_LEFT"]
    assert rows[0]["prompt"].startswith("Be bold.")


@pytest.mark.parametrize(
    ("asked", "pattern", "action", "reasoning", "reply"),
    [
        ("Answer.", None, "look", "why", "look"),
        ("Use <action>.", None, "look", "why", "<action>look</action>"),
        ("Answer.", "Action: {action}", "look", None, "Action: look"),
        ("<think> <action>", None, "look", "<action>inventory</action>?", "<think></think>\n<action>look</action>"),
        ("Use <action>.", None, "dance", None, "<action>dance</action>"),
        ("Answer.", None, "dance", None, None),
        ("Use <action>.", None, None, "why", None),
    ],
)
def test_a_target_is_written_only_in_a_form_that_reads_back(asked, pattern, action, reasoning, reply):
    form = AnswerForm.asked_by([Message("user", (asked,))], COMMANDS, pattern)
    assert form.write(action, reasoning, ("look", "inventory")) == reply


def test_filters_and_failed_episodes_are_counted(random_run):
    def vary(episodes):
        for episode, return_ in zip(episodes, range(8), strict=True):
            episode.update({"return": return_, "success": return_ % 2 == 0})
        episodes[7].update(status="error", error="down")

    edit_episodes(shutil.copytree(random_run, Path("run")), vary)

    def kept(**settings):
        return sorted(episode.return_ for episode in Selection(ExportSettings(**settings)).episodes(load_run("run")))

    assert kept(min_return=4, evaluation_tasks=True) == [4, 5, 6]
    assert kept(only_successes=True, evaluation_tasks=True) == [0, 2, 4, 6]
    assert kept() == [2, 3, 6]
    with pytest.raises(AgentEvalError, match="success is True in the record"):
        export("run")
    assert list(Path().iterdir()) == [Path("run")]

    edit_episodes(shutil.copytree(random_run, Path("cut")), lambda episodes: episodes.pop())
    metadata = export("cut", evaluation_tasks=False, validation=0)
    counts = {name: count for name, count in metadata.left_out if count}
    assert counts == {"unscored_episodes": 1, "evaluation_episodes": 4}
    assert (list(load()), metadata.splits["train"].episodes, metadata.evaluation_tasks) == (["train"], 3, {})


def test_alfworlds_evaluation_tasks_include_the_hard_part_of_train(tmp_path, caplog, server, monkeypatch):
    monkeypatch.setenv("AGENT_EVAL_MIRROR", server.root)
    server.pages["/train_hard.jsonl"] = Answer(b"", 404)
    folders = ["train", "train", "valid_seen", "valid_unseen", "valid_train"]
    tasks = [f"{folder}/pick_and_place_simple-Key-None-Shelf-1/trial_{n}" for n, folder in enumerate(folders)]
    for task in tasks:
        write_game(tmp_path / "alfworld", task)
    Path("games.txt").write_text("\n".join(tasks))
    play(model="random", env="alfworld", games="games.txt", max_steps=1, out="run")
    assert export("run", "unsure").evaluation_tasks.get("alfworld_hard") is None
    assert caplog.text.count("may be in alfworld_hard") == 1
    with pytest.raises(InputError, match="list cannot be read"):
        export("run", evaluation_tasks=False)
    (tmp_path / "alfworld/train_hard.jsonl").write_text(json.dumps({"game_file": tasks[1]}))
    assert export("run").evaluation_tasks == {"alfworld_hard": 1, "alfworld_seen": 1, "alfworld_unseen": 1}
    export("run", "clean", evaluation_tasks=False, validation=0)
    assert list(load("clean")["train"]["task"]) == [tasks[0], tasks[4]]


@pytest.mark.parametrize("out", ["plain", "data [1]", "a*b?/[x]", "json", "it's.py", "é #1"])
def test_the_printed_line_loads_the_data(out, random_run, capsys, monkeypatch):
    monkeypatch.setattr(datasets.config, "HF_DATASETS_CACHE", Path("cache").absolute())
    export_command(random_run, out=Path(out), settings=ExportSettings(evaluation_tasks=True))
    loaded = eval(capsys.readouterr().out.partition("Load it with: ")[2])
    counts = json.loads(Path(out, "export.json").read_text())["splits"]
    assert loaded.num_rows == {split: count["rows"] for split, count in counts.items()}
    assert loaded["train"][0]["image"].mode == "RGB"


def test_whole_numbers_may_be_written_as_floats():
    def read(count):
        entry = {"latency": 2.0, "episode_count": count, "val_episode_count": count}
        counts = dict.fromkeys(("max_steps_per_episode", "num_envs", "row_buffer_size", "image_writer_workers"), count)
        Path("config.json").write_text(json.dumps({"latencies": [entry], "export_image_size": [count, 8], **counts}))
        return json.dumps(read_configuration(Path("config.json")).known_values())

    assert read(1.0) == read(1)
    for count in (1.5, True, "1", float("inf")):
        with pytest.raises(InputError, match="episode_count"):
            read(count)


def test_a_long_episode_is_written_in_pieces_of_bounded_size():
    row = {"images": [{"bytes": bytes(2**20), "path": None}] * 4}
    with closing(SplitFile(Path(), "train", {"images": pa.list_(IMAGE)}, buffer_rows=8192)) as file:
        for _ in range(10):
            file.append(row)
    written = ParquetFile(next(Path("data").iterdir())).metadata
    assert [written.row_group(index).num_rows for index in range(written.num_row_groups)] == [4, 4, 2]


def test_rendered_requests_know_their_tasks_type_and_repeat():
    play(model="random", env="alfworld_demo", episodes=1, repeats=2, max_steps=1, out="run")
    export("run", prompt="{task_type} {repeat} {observation}")
    assert [prompt[:6] for prompt in load()["train"]["prompt"]] == ["pick 0", "pick 1"]
    with pytest.raises(InputError, match="never shows the observation"):
        export("run", "blind", format="chat", prompt="Do this: {task}")


def test_the_reference_configuration_works_at_small_size_and_its_idle_keys_are_named(reference):
    configuration = json.loads((reference / "reference/export-config.json").read_text())
    configuration["latencies"][0].update(episode_count=2, val_episode_count=1)
    configuration |= {"max_steps_per_episode": 3, "row_buffer_size": 4, "num_env": 2}
    Path("config.json").write_text("\ufeff" + json.dumps(configuration))
    done = cli("export", "config.json", "--model", "expert", "--out", "data")
    assert done.returncode == 0, done.stderr
    assert "train: 2 episodes, 6 rows\nvalidation: 1 episodes, 3 rows" in done.stdout
    row = load()["validation"][0]
    assert (row["prompt"], row["image"].size, row["latency_raw_frames"]) == (configuration["prompt"], (320, 240), 1)
    assert ParquetFile(next(Path("data/data").glob("train*"))).num_row_groups == 2
    unused = json.loads(Path("data/export.json").read_text())["unused_keys"]
    assert set(unused) == {
        *("checkpoint_root", "latencies[].best_checkpoint", "latencies[].experiment_dir", "num_env"),
        *("mixed_prompt_template", "deterministic", "image_writer_workers"),
    }
    assert all(key in done.stderr for key in unused) and "Did you mean 'num_envs'" in done.stderr
    assert "evaluation plays" not in done.stderr


def test_a_mixed_configuration_gives_each_latency_its_own_seeds_and_its_text_stays_text(server):
    text = 'Say "{{ 7 * 7 }}" {% user %} \\n\né'
    configuration = {
        "dataset_mode": " Mixed_Latency",
        "latency_unit": "ms",
        "latencies": [{"latency": ms, "episode_count": 1, "val_episode_count": 1} for ms in (0, 100)],
        "prompt": text,
        "mixed_prompt_template": "{prompt} {{{latency}}} {latency_ms}",
        "export_image_size": [84, 60],
        "image_writer_workers": 2,
        "max_steps_per_episode": 1,
        "deterministic": False,
        "num_envs": 1,
        "api_key": "secret-value",
    }
    metadata = export(configuration, player={"model": "scripted", "base_url": server.url, "resolution": "160x120"})
    found = {
        name: [(r["seed"] - 2 * 10**6, r["prompt"], r["image"].size) for r in rows] for name, rows in load().items()
    }
    at_0, at_4 = f"{text} {{0}} 0.00", f"{text} {{4}} 114.29"
    assert found == {
        "train": [(0, at_0, (84, 60)), (2, at_4, (84, 60))],
        "validation": [(1, at_0, (84, 60)), (3, at_4, (84, 60))],
    }
    assert {request["temperature"] for request in server.requests} == {1}
    assert list(metadata.unused_keys) == ["api_key"]
    assert "secret-value" not in Path("data/export.json").read_text()


def test_a_configuration_whose_play_fails_exports_nothing_and_keeps_the_run(server):
    server.respond = lambda _: refusal(500, "down")
    with pytest.raises(AgentEvalError, match=r"Only 0 of 1 episodes .* kept in runs/"):
        export(SMALL, player={"model": "scripted", "base_url": server.url, "retries": 0})
    assert sorted(path.name for path in Path().iterdir()) == ["config.json", "runs"]


@pytest.mark.parametrize("stop", [signal.SIGINT, signal.SIGKILL])
def test_a_cut_off_export_does_not_load(stop, random_run):
    def many_repeats(episodes):
        episodes[:] = [episodes[0] | {"repeat": repeat} for repeat in range(2000)]

    edit_episodes(shutil.copytree(random_run, Path("run")), many_repeats)
    with start_cli("export", "run", "--out", "sets/data", "--evaluation-tasks") as process:
        wait_for(lambda: list(Path("sets").rglob("*.parquet")))
        process.send_signal(stop)
        process.communicate()
    left = list(Path("sets").iterdir())
    assert [path.name.partition("-")[0] for path in left] == ["data.unfinished"] * (stop == signal.SIGKILL)
    for folder in (Path("sets"), *left):
        with pytest.raises(FileNotFoundError):
            load(folder)


@pytest.mark.parametrize(
    ("source", "flags", "message"),
    [
        ("RUN", {"out": "mine"}, "exists already"),
        ("RUN", {"out": "mine/notes.txt"}, "exists already"),
        ("RUN", {"out": "mine/notes.txt/data"}, "Cannot write"),
        ("RUN", {"player": {"model": "expert"}}, "leave out --model"),
        ("RUN", {"only_successes": True}, "leave none of the 8 episodes"),
        ("RUN", {"prompt": "react"}, "neither a file nor a built-in doom template"),
        ("nowhere", {}, "does not exist"),
        ("mine", {}, "is not a run folder"),
        ("mine/notes.txt", {}, "Invalid JSON"),
        (SMALL, {"player": {}}, "Add --model expert"),
        (SMALL, {"player": {"model": "random", "latency": 2}}, "leave out --latency"),
        (SMALL, {"player": {"model": "constant:FLY"}}, "not one of the 54 actions"),
        (SMALL, {"validation": 0.5}, "leave out --validation"),
        (SMALL | {"env_name": "flappy"}, {}, "env_name should be 'deadly_corridor'"),
        (SMALL | {"action_labels": {"1": {"1": "NOOP"}}}, {}, "id 1 is not 'NOOP'"),
        (SMALL | {"export_image_size": [0, 9]}, {}, "export_image_size should be a width and a height"),
        (SMALL | {"dataset_mode": "mixed_latency", "mixed_prompt_template": "{lag}"}, {}, "{lag} has no value"),
        (SMALL | {"dataset_mode": "mixed_latency", "prompt": "Play."}, {}, "needs a mixed_prompt_template"),
        ({"latencies": [{"latency": 1}]}, {}, r"latencies\[0\].episode_count is missing"),
        ({"latencies": [{"latency": 1.5, "episode_count": 1}]}, {}, "whole number of raw frames"),
        ({"latencies": [{"latency": 1, "latency_ms": 100, "episode_count": 1}]}, {}, "is not 1 raw frames"),
    ],
)
def test_bad_input_gets_a_message_and_changes_nothing(source, flags, message, random_run):
    Path("mine").mkdir()
    Path("mine/notes.txt").write_text("mine")
    player = {"player": {"model": "random"}} if isinstance(source, dict) else {}
    with pytest.raises(InputError, match=message):
        export(random_run if source == "RUN" else source, **player | flags)
    assert {str(path) for path in Path().rglob("*")} - {"config.json", "runs"} == {"mine", "mine/notes.txt"}
    assert Path("mine/notes.txt").read_text() == "mine"


@pytest.mark.parametrize(
    "settings", [{"prompt": "dialogue"}, {"prompt": "action_only", "keep_chat": True, "history": 0}]
)
def test_an_episode_is_one_chat_whose_beginnings_are_the_requests_of_its_steps(settings):
    folder = play(model="explorer", env="alfworld_demo", episodes=2, **settings).folder
    export(folder, "steps", format="chat", validation=0)
    export(folder, "whole", format="episode", validation=0)
    chats = {row["task"]: row for row in load("whole")["train"]}
    steps = list(load("steps")["train"])
    assert len(chats) == 2 and len(steps) > 8
    for task, chat in chats.items():
        answers = [
            at for at, m in enumerate(chat["messages"]) if m["role"] == "assistant" and at >= chat["first_answer"]
        ]
        asked = [row["prompt"] + row["completion"] for row in steps if row["task"] == task]
        assert [chat["messages"][: at + 1] for at in answers] == asked


def test_an_episodes_chat_ends_before_a_step_with_no_target_and_needs_a_template_that_only_grows():
    Path("moves.json").write_text(
        json.dumps({"demo/pick_and_place_simple-Key-Shelf/trial_1": ["look", "inventory", None, "look"]})
    )
    settings = {"env": "alfworld_demo", "task_type": ["pick"], "max_steps": 4, "prompt": "dialogue"}
    folder = play(model="script:moves.json", **settings).folder
    export(folder, format="episode")
    ((*_, last),) = load()["train"]["messages"]
    assert last == {"role": "assistant", "content": "inventory"}
    with pytest.raises(InputError, match="--keep-chat --history 0"):
        export(folder, "other", format="episode", prompt="default")
