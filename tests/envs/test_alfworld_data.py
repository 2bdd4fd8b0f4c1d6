import hashlib
import io
import json
import os
import shutil
import zipfile
from collections import Counter
from pathlib import Path

import pytest

from agent_eval.envs import fetching
from agent_eval.envs.alfworld import download
from agent_eval.envs.alfworld.download import ensure_games, ensure_hard_list
from agent_eval.envs.alfworld.games import TASK_TYPES
from agent_eval.envs.fetching import Source
from agent_eval.envs.registry import make_world
from agent_eval.envs.settings import WorldSettings
from agent_eval.eval import InputError
from support.games import write_game
from support.play import cli
from support.server import Answer

GAME = "valid_seen/pick_and_place_simple-Key-None-Shelf-1/trial_1"


@pytest.fixture
def root():
    return Path(os.environ["ALFWORLD_DATA"])


def tasks(env="alfworld", **settings):
    return make_world(WorldSettings(env=env, **settings)).tasks()


def test_real_splits_have_their_published_games(real_games, monkeypatch, caplog):
    monkeypatch.setenv("ALFWORLD_DATA", str(real_games["0.4"]))
    counts = Counter((task.split, task.type) for task in tasks())
    table = {split: [counts[split, kind] for kind in TASK_TYPES.values()] for split, _ in counts}
    assert table == {
        "alfworld_seen": [35, 13, 27, 16, 25, 24],
        "alfworld_unseen": [24, 18, 31, 23, 21, 17],
        "alfworld_hard": [8, 10, 21, 9, 29, 44],
    }
    assert len(tasks(episodes=6)) == 18 and not caplog.records
    checked = cli("data")
    assert checked.returncode == 0 and "3553 games" in checked.stdout


def test_episodes_takes_the_types_in_turn_and_a_larger_number_holds_a_smaller(root):
    for folder in TASK_TYPES:
        for trial in range(3):
            write_game(root, f"valid_seen/{folder}-A-None-B-1/trial_{trial}")
    everything = tasks("alfworld_seen")
    assert [task.type for task in everything] == list(TASK_TYPES.values()) * 3
    assert [task.id[-1] for task in everything[::6]] == [
        "0",
        "2",
        "1",
    ]  # Pinned: a new order would change every --episodes.
    assert tasks("alfworld_seen", episodes=7) == everything[:7]


def test_games_that_alfworld_skips_are_skipped_and_the_count_is_warned_of(root, caplog):
    path = write_game(root, GAME)
    write_game(root, f"{GAME}0", solvable=False)
    write_game(root, "valid_seen/pick_and_place_with_movable_recep-Key-Box-Shelf-1/trial_1")
    write_game(root, "valid_seen/pick_and_place_simple-AppleSliced-None-Shelf-1/trial_1")
    (path.parents[1] / "trial_without_game").mkdir()
    (task,) = tasks("alfworld_seen")
    assert (task.id, task.sha256) == (GAME, hashlib.sha256(path.read_bytes()).hexdigest())
    assert "has 1 games" in caplog.text and "140" in caplog.text


@pytest.mark.parametrize(
    "text",
    [
        GAME,
        f"\ufeff\r\n# mine\r\n  {GAME}/  \r\n\r\n",
        GAME.upper(),
        f"{GAME}\n{GAME}",
        f"/another/machine/json_2.1.1/{GAME}/game.tw-pddl",
        '"C:\\data\\json_2.1.1\\' + GAME.replace("/", "\\") + '\\game.tw-pddl"',
        json.dumps({"game_file": f"/nas/json_2.1.1/{GAME}/game.tw-pddl"}),
        f"../alfworld/json_2.1.1/{GAME}",
    ],
)
def test_a_game_list_is_read_however_it_was_saved(text, root):
    write_game(root, GAME)
    Path("games.txt").write_bytes(text.encode())
    assert [(task.id, task.split) for task in tasks(games="games.txt")] == [(GAME, "alfworld_seen")]


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (b"\n\n", "is empty"),
        (f"{GAME}\nvalid_seen/no/such".encode(), "line 2"),
        (b'{"file": 1}', "game_file"),
        (GAME.encode("utf-16"), "Save it as UTF-8"),
        (b"games.txt", "not valid JSON"),
        (f"{GAME}\nold/json_2.1.1/{GAME}".encode(), "same id"),
    ],
)
def test_a_bad_game_list_names_its_fault(content, message, root):
    write_game(root, GAME)
    write_game(Path("old"), GAME, old_wording=True)
    Path("games.txt").write_bytes(content)
    with pytest.raises(InputError, match=message):
        tasks(games="games.txt")


def test_a_missing_split_is_not_played_as_no_games(root):
    write_game(root, GAME)
    with pytest.raises(InputError, match=r"alfworld_unseen has no games.*valid_unseen.*unzip"):
        tasks()


@pytest.fixture
def archive(server, tmp_path, monkeypatch):
    write_game(tmp_path / "packed", GAME)
    content = Path(shutil.make_archive(tmp_path / "games", "zip", tmp_path / "packed")).read_bytes()
    server.pages["/games.zip"] = Answer(content)
    monkeypatch.delenv("AGENT_EVAL_MIRROR")
    return Source(f"{server.root}/games.zip", hashlib.sha256(content).hexdigest())


@pytest.mark.parametrize("other_files", [False, True])
def test_games_are_downloaded_once(other_files, archive, server, root):
    kept = root / "json_2.1.1" / GAME / "traj_data.json"
    if other_files:
        kept.parent.mkdir(parents=True)
        kept.touch()
    ensure_games(root, archive)
    ensure_games(root, archive)
    assert [task.id for task in tasks("alfworld_seen")] == [GAME]
    assert len(server.seen) == 1 and kept.exists() == other_files


def test_the_hard_list_is_downloaded_and_matched_on_this_machine(server, root, monkeypatch):
    hard = GAME.replace("valid_seen", "train")
    write_game(root, hard)
    write_game(root, f"{hard}0")
    listing = json.dumps({"game_file": f"/nas/json_2.1.1/{hard}/game.tw-pddl"}).encode()
    server.pages["/hard.jsonl"] = Answer(listing)
    monkeypatch.setenv("AGENT_EVAL_MIRROR", server.root)
    ensure_hard_list(root, Source("http://127.0.0.1:1/hard.jsonl", hashlib.sha256(listing).hexdigest()))
    assert [(task.id, task.split) for task in tasks("alfworld_hard")] == [(hard, "alfworld_hard")]


@pytest.mark.parametrize(("answer", "cause"), [(Answer(b"other"), "SHA-256"), (Answer(b"", 404), "HTTP 404")])
def test_a_first_run_downloads_and_a_failure_names_the_way_by_hand(answer, cause, server, root, monkeypatch):
    server.pages["/json_2.1.2_tw-pddl.zip"] = answer
    monkeypatch.setenv("AGENT_EVAL_MIRROR", server.root)
    with pytest.raises(InputError, match=f"no ALFWorld games in {root}.*{cause}.*unzip it into {root}"):
        tasks()
    assert {path.name for path in root.iterdir()} <= {".download.lock"}


def serving(server, members):
    with zipfile.ZipFile(packed := io.BytesIO(), "w", zipfile.ZIP_DEFLATED) as archive:
        for name, content in members.items():
            archive.writestr(name, content)
    server.pages["/games.zip"] = Answer(packed.getvalue())
    return Source(f"{server.root}/games.zip", hashlib.sha256(packed.getvalue()).hexdigest())


def test_an_archive_cannot_write_outside_its_folder(server, root, tmp_path, monkeypatch):
    monkeypatch.setenv("AGENT_EVAL_MIRROR", server.root)
    names = ["json_2.1.1/kept", "../escaped", "../../escaped", "json_2.1.1/../../../escaped", f"{tmp_path}/escaped"]
    ensure_games(root, serving(server, dict.fromkeys(names, "x")))
    assert (root / "json_2.1.1/kept").exists()
    assert all(path.is_relative_to(root / "json_2.1.1") for path in tmp_path.rglob("escaped"))


@pytest.mark.parametrize(
    ("limit", "cause"), [("MAX_DOWNLOAD_BYTES", "over the limit"), ("MAX_UNPACKED_BYTES", "unpacks")]
)
def test_a_huge_archive_is_refused(limit, cause, server, root, monkeypatch):
    monkeypatch.setenv("AGENT_EVAL_MIRROR", server.root)
    monkeypatch.setattr(download if hasattr(download, limit) else fetching, limit, 100)
    with pytest.raises(InputError, match=cause):
        ensure_games(root, serving(server, {"json_2.1.1/large": "x" * 101}))
    assert not (root / "json_2.1.1").exists()
