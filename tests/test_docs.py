"""The manual's commands and examples run, its links lead somewhere, and its generated pages are up to date."""

import json
import re
import runpy
import shlex
import subprocess
import sys
from pathlib import Path

import pytest

from agent_eval.envs.alfworld.download import data_root
from agent_eval.eval.cli.app import app
from support.games import write_game
from support.play import ROOT, play
from support.server import completion, text_of

PAGES = [*sorted(ROOT.glob("*.md")), *sorted((ROOT / "docs").rglob("*.md"))]
TEACHING = [ROOT / "README.md", ROOT / "docs/tutorial.md", *sorted((ROOT / "docs/guides").glob("*.md"))]
BLOCK = re.compile(r"(?:Save this as `(?P<file>\S+)`:\s+)?```(?P<language>\w+)\n(?P<text>.*?)```", re.S)
SET_UP = ("python3 -m venv", "source ", ".venv/bin/", "pip install")
"""`.ci/run` does these."""
NO_MODELS = ("random", "expert", "explorer", "python:")


def examples(language):
    blocks = [block["text"] for page in PAGES for block in BLOCK.finditer(page.read_text()) if block[2] == language]
    assert blocks
    return pytest.mark.parametrize("source", blocks, ids=range(len(blocks)))


@examples("jinja")
def test_a_template_plays(source, server):
    Path("mine.jinja").write_text(source)
    settings = {"prompt": "mine.jinja", "episodes": 1, "max_steps": 2}
    assert play(model="scripted", base_url=server.url, env="deadly_corridor", **settings).summary.complete
    assert "image_url" in str(server.requests[1])


@examples("python")
def test_python_runs(source, capsys):
    exec(source, {})
    assert capsys.readouterr().out


def at_small_size(words, server, local_model):
    """A scripted server stands in for each model, but for one that has to be in process."""
    words = [server.url if word.startswith("http://") else word for word in words]
    if words[0] not in ("--model", "sweep", "optimize"):
        return words

    def put(flag, value):
        at = words.index(flag) if flag in words else len(words)
        words[at : at + 2] = [flag, str(value)]

    if "--model" not in words or not words[words.index("--model") + 1].startswith(NO_MODELS):
        if "score" in words:
            put("--model", local_model)
            words += ["--observation", "text"] * ("basic" in words)
        else:
            put("--model", "scripted")
            put("--base-url", server.url)
    put("--sample" if "--sample" in words else "--episodes", 1 if "doom" in words else 2)
    if "explorer" not in words:
        put("--max-steps", 2)
    if "--budget" in words:
        put("--budget", 24)
    return words


def reply(request):
    if "response_format" in request:
        return completion('{"action": "ATTACK"}')
    return completion("Be quick." if "<prompt>" in text_of(request) else "<action>look</action> ATTACK")


@pytest.mark.parametrize("page", TEACHING, ids=lambda page: page.stem)
def test_the_commands_of_a_page_work_in_its_order(page, server, tiny_qwen, monkeypatch):
    server.respond = reply
    for split, count in (("valid_seen", 2), ("valid_unseen", 2), ("train", 24)):
        names = [f"{split}/pick_and_place_simple-{number}/trial_1" for number in range(count)]
        games = [write_game(data_root(), name, walkthrough=[name]) for name in names]  # No two files are the same.
    (data_root() / "train_hard.jsonl").write_text(json.dumps({"game_file": str(games[0])}))
    Path("examples").symlink_to(ROOT / "examples")
    monkeypatch.syspath_prepend(Path.cwd())
    done = 0
    for block in BLOCK.finditer(page.read_text()):
        if block["file"]:
            Path(block["file"]).write_text(block["text"])
        for line in block["text"].replace("\\\n", "").splitlines() if block["language"] == "sh" else ():
            line = re.sub(r".*&& \.venv/bin/(?=agent-eval)", "", line)
            if line.startswith(SET_UP):
                continue
            program, *words = shlex.split(line, comments=True)
            if program == "python":
                subprocess.run([sys.executable, *words, *["--episodes=2"] * words[0].endswith(".py")], check=True)
            elif words[0] != "doctor":  # It imports every extra, and has a test of its own.
                assert program == "agent-eval"
                status = 1 if words[0] == "score" else 0  # At this size a benchmark lacks its trials, and has no total.
                assert app(at_small_size(words, server, tiny_qwen), exit_on_error=False) == status, line
            done += 1
    for module in ("catch", "careful", "wins", "examples", "examples.linear_policy"):
        sys.modules.pop(module, None)
    assert done or "```console" in page.read_text()  # Those commands wait for a client, and have tests of their own.


def anchors(page):
    headings = re.findall(r"^#+ (.*)", BLOCK.sub("", page.read_text()), re.M)
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


def test_every_link_leads_somewhere_and_every_page_has_one():
    broken, linked = [], set()
    for page in PAGES:
        for link in re.findall(r'(?:\]\(|src=")(?!https?:)([^)"]+)', BLOCK.sub("", page.read_text())):
            file, _, anchor = link.partition("#")
            linked.add(target := (page.parent / file).resolve() if file else page)
            if not target.exists() or (anchor and anchor not in anchors(target)):
                broken.append(f"{page.relative_to(ROOT)}: {link}")
    for source in (path for folder in ("envs", "agents", "eval", "examples") for path in (ROOT / folder).rglob("*.py")):
        broken += [name for name in re.findall(r"docs/[\w/-]+\.md", source.read_text()) if not (ROOT / name).exists()]
    assert not broken
    assert set(PAGES) - linked == {ROOT / "README.md"}


def test_the_help_and_the_reference_of_settings_are_those_of_the_code():
    pages = runpy.run_path(str(ROOT / "docs/generate.py"))["pages"]()
    assert {path: path.read_text() for path in pages} == pages, "Run: python docs/generate.py"


def test_the_manual_stays_short():
    assert sum(len(page.read_text().split()) for page in (ROOT / "docs").rglob("*.md")) <= 35_600
