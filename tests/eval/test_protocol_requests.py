"""Each protocol sends what its paper's own loop sends, and ends as that loop does.

`paper_digests.json` has, for each game, a digest of all requests, their number, and the result of each trial. They
come from the papers' code at the pinned commits, on the stock engine and, for the old wording, on real old game files.
The replies were those of `support.papers`. The papers' texts are not in this project, so its stand-ins replaced them
in that code. The digests can be made again only by running that code.
"""

import json
from pathlib import Path

import pytest

from agent_eval.eval.studies.papers import template_of
from agent_eval.eval.studies.protocols import BUILT_IN, read_protocol
from support.papers import GAMES, digest, replies, stand_in, stand_in_chats
from support.play import ROOT, play
from support.server import in_turn

DIGESTS = json.loads((ROOT / "tests" / "eval" / "paper_digests.json").read_text())


@pytest.mark.parametrize("name", [name for name in BUILT_IN if read_protocol(name)[0].paper])
def test_every_request_and_result_is_the_papers(name, server, reference, real_games, monkeypatch):
    monkeypatch.setenv("ALFWORLD_DATA", str(real_games["0.4"]))
    protocol, fixed = read_protocol(name)
    texts = {start: stand_in(name, start) for starts in protocol.paper.blocks.values() for start in starts}
    Path("paper.jinja").write_text(template_of(protocol.paper, fixed["prompt"], texts))
    Path("chats.json").write_text(json.dumps(stand_in_chats()))
    examples = "chats.json" if name == "agentbench" else reference / "data" / "react-alfworld-examples.json"
    files = {"prompt": "paper.jinja", "examples": protocol.paper.examples and examples, "games": "game.txt"}
    found = {}
    for task_type, game in GAMES.items():
        Path("game.txt").write_text(f"valid_unseen/{game}")
        server.requests, server.respond = [], in_turn(replies(name, task_type))
        result = play(model="scripted", base_url=server.url, protocol=name, **files)
        found[task_type] = [digest(server.requests), len(server.requests), [e.success for e in result.episodes()]]
    assert found == DIGESTS[name]
    assert result.manifest.protocol.prompt == "other"
    if name == "agentbench":  # The last game was long enough to be trimmed.
        assert stand_in(name, "dc1cfd7f") in server.requests[-1]["messages"][0]["content"]
