"""The examples in the docs run."""

import re
from pathlib import Path

import pytest

from support.play import ROOT, play


def examples(language):
    pages = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
    blocks = [block for page in pages for block in re.findall(rf"```{language}\n(.*?)```", page.read_text(), re.S)]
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
