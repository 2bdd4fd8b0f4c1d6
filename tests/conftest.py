import gc
import os
import tarfile
from pathlib import Path

import pytest
from hypothesis import settings

from agent_eval.envs.launching import Launcher
from support import forking
from support.server import ScriptedServer

settings.register_profile("seeded", derandomize=True, database=None, deadline=None)
settings.load_profile("seeded")

# Several tests run at once, and torch's threads spin while they wait for a core.
os.environ["OMP_NUM_THREADS"] = "1"

# Real games, replies and plays that are not part of the project. CONTRIBUTING.md lists the files.
REFERENCE = os.environ.get("AGENT_EVAL_REFERENCE")


def pytest_collection_finish():
    """The tests' modules have imported torch and more, which every full collection would walk through."""
    gc.freeze()


@pytest.fixture(autouse=True)
def own_folder_and_environment(tmp_path, monkeypatch):
    """Every test starts in an empty folder, with no games, no keys, and no way to download games."""
    (tmp_path / "work").mkdir()
    monkeypatch.chdir(tmp_path / "work")
    monkeypatch.setenv("ALFWORLD_DATA", str(tmp_path / "alfworld"))
    monkeypatch.setenv("AGENT_EVAL_MIRROR", "http://127.0.0.1:1")
    monkeypatch.setenv("COLUMNS", "120")
    for name in ("OPENAI_API_KEY", "OPENAI_BASE_URL", "DISPLAY", "WAYLAND_DISPLAY", "FORCE_COLOR"):
        monkeypatch.delenv(name, raising=False)


@pytest.fixture(autouse=True)
def lasting_launcher():
    forking.LAUNCHER = Launcher.shared()


@pytest.fixture
def server():
    with ScriptedServer() as scripted:
        yield scripted


@pytest.fixture(scope="session")
def reference():
    if not REFERENCE:
        pytest.skip("AGENT_EVAL_REFERENCE does not name a folder of real ALFWorld data")
    assert Path(REFERENCE).is_absolute() and Path(REFERENCE).is_dir(), "AGENT_EVAL_REFERENCE is not a full path"
    return Path(REFERENCE)


@pytest.fixture(scope="session")
def real_games(reference, tmp_path_factory):
    """A data folder for each wording."""
    roots = {}
    for wording, name in (("0.4", "alfworld-games"), ("old", "alfworld-old-wording")):
        roots[wording] = tmp_path_factory.mktemp(name)
        with tarfile.open(reference / "data" / f"{name}.tar.xz") as archive:
            archive.extractall(roots[wording], filter="data")
    return roots


@pytest.fixture(scope="session")
def tiny_qwen_vl(tmp_path_factory):
    from support.published_qwen import save_published

    return save_published(tmp_path_factory.mktemp("tiny-qwen3-vl"), "qwen3_vl")


@pytest.fixture(scope="session")
def tiny_qwen(tmp_path_factory):
    from support.published_qwen import save_published

    return save_published(tmp_path_factory.mktemp("tiny-qwen2"), "qwen2_5")


@pytest.fixture(scope="session")
def tiny_model(tmp_path_factory):
    """In float32, as transformers saves it, with a short window and a template that has a switch for thinking."""
    from support.tiny_models import save_text_model

    return save_text_model(tmp_path_factory.mktemp("tiny-model"), "qwen2")
