"""Old results are never taken for those of another model, world or agent."""

import json
from pathlib import Path

import pytest

from agent_eval.eval import InputError, compare, resume, sweep
from agent_eval.eval.analysis.comparison import wording
from support.play import ROOT, play
from support.plugins import WORLD, put
from support.recovery import cut_short
from support.server import Answer, ScriptedServer, completion, refusal, text_of

DEMO = {"env": "alfworld_demo", "episodes": 2, "max_steps": 1, "model": "scripted"}


def serve(server, root, **listed):
    server.pages["/v1/models"] = Answer({"data": [{"id": "scripted", "root": root, **listed}]})


def test_a_sweep_a_resume_and_the_cache_all_see_that_a_server_has_other_weights(server):
    base = DEMO | {"base_url": server.url, "out": "sweep", "cache": "cache"}
    serve(server, "/weights/a")
    first = sweep(base=base, axes={"history": [0, 1]}).runs["history=0"]
    asked = len(server.requests)
    assert sweep(base=base, axes={"history": [0, 1]}).complete and len(server.requests) == asked

    serve(server, "/weights/b")
    second = sweep(base=base, axes={"history": [0]}).runs["history=0"]
    assert second.folder != first.folder and second.summary.cache_hits == 0 and len(server.requests) == asked + 2
    assert compare(first.folder, second.folder).arms[1].settings["model.weights"].arm == "/weights/b"
    cut_short(first.folder, 1)
    with pytest.raises(InputError, match="from /weights/a as it was then, not scripted from /weights/b"):
        resume(first.folder)
    serve(server, "/weights/a")
    assert resume(first.folder).summary.complete


def test_servers_with_other_weights_make_no_pool(server):
    with ScriptedServer() as other:
        serve(server, "/weights/a")
        serve(other, "/weights/b")
        with pytest.raises(InputError, match="differ in their weights"):
            play(**DEMO, base_url=[server.url, other.url])


def test_a_server_that_comes_back_with_other_weights_stops_the_run(server):
    def restart(_):
        serve(server, "/weights/b")
        server.respond = lambda _: completion("look")
        return refusal(503, "loading", retry_after="0.01")

    serve(server, "/weights/a")
    server.respond = restart
    summary = play(**DEMO, base_url=server.url, concurrency=1).summary
    assert summary.scored == 0 and "come back with the weights /weights/b" in next(iter(summary.errors))


def test_a_sweep_with_no_folder_goes_on_only_where_the_player_is_known_to_be_the_same(server):
    served = [sweep(base=DEMO | {"base_url": server.url}).folder for _ in range(2)]
    assert served[0] != served[1] and len(server.requests) == 4
    base = DEMO | {"model": "random"}
    first, more, unrelated = (sweep(base=base, axes={"max_steps": steps}) for steps in ([1], [1, 2], [3]))
    assert first.folder == more.folder != unrelated.folder


def test_a_sweep_into_the_folder_of_another_keeps_its_list_of_arms():
    base = DEMO | {"model": "random", "out": "sweep"}
    sweep(base=base, axes={"max_steps": [1]})
    listed = Path("sweep/sweep.json").read_text()
    sweep(base=base, axes={"max_steps": [2]})
    assert Path("sweep/sweep-2.json").read_text() == listed != Path("sweep/sweep.json").read_text()


def test_a_chat_template_that_renders_another_date_is_named(server):
    def on(date):
        serve(server, None, owned_by="llamacpp")
        server.posts["/apply-template"] = lambda _: Answer({"prompt": f"{'Rules. ' * 40}Today is {date}. ?"})
        return play(**DEMO, base_url=server.url).folder

    monday, tuesday = on("4 May"), on("5 May")
    ((name, change),) = compare(monday, tuesday).arms[1].settings.items()
    said = wording.change(name, change)
    assert said.startswith("model.rendering") and "4 May" in said and "5 May" in said and len(said) < 160
    cut_short(monday, 1)
    with pytest.raises(InputError, match="renders otherwise"):
        resume(monday)


@pytest.mark.parametrize(
    ("asked", "listed", "answered", "scored"),
    [
        ("big", ["small", "tiny"], "small", 0),
        ("big", ["big", "small"], "small", 0),
        ("big-latest", ["big-20260101", "small"], "big-20260101", 2),
        ("big", ["big", "small"], "some/inner-name", 2),
    ],
)
def test_a_reply_in_the_name_of_another_listed_model_has_no_score(asked, listed, answered, scored, server):
    server.pages["/v1/models"] = Answer({"data": [{"id": name} for name in listed]})
    server.respond = lambda _: Answer(completion("look").body | {"model": answered})
    assert play(**DEMO | {"model": asked}, base_url=server.url).summary.scored == scored


READING_WORLD = (
    WORLD
    + """
import prizes
DATA = __file__.rpartition("/")[0] + "/level.txt"
Game.result = lambda self, end: Transition(see(open(DATA).read()), prizes.PRIZE, "won" if end else None, end)
"""
)


@pytest.mark.parametrize("edited", ["reading.py", "prizes.py", "level.txt"])
def test_an_edit_of_what_a_world_rests_on_gives_a_refusal_or_a_new_arm(edited):
    put({"reading.py": READING_WORLD, "prizes.py": "PRIZE = 1.0\n", "level.txt": "A door."})
    base = {"model": "random", "env": "python:reading:W", "episodes": 2, "out": "sweep"}
    (first,) = sweep(base=base).runs.values()
    assert set(first.manifest.files) == {"reading.py", "prizes.py", "level.txt"}
    assert sweep(base=base).runs["base"].folder == first.folder
    Path(edited).write_text(Path(edited).read_text() + "# more\n")
    second = sweep(base=base).runs["base"]
    assert second.folder != first.folder and f"file.{edited}" in compare(first.folder, second.folder).arms[1].settings
    cut_short(first.folder, 1)
    with pytest.raises(InputError, match=f"the file {edited}"):
        resume(first.folder)


def test_a_file_that_an_agent_reads_counts_and_one_that_it_writes_does_not(server):
    agent = """
from pathlib import Path
from agent_eval.agents import Message
class A:
    def __init__(self, model, task, earlier): self.model = model
    async def act(self, turn):
        with open("diary.txt", "a") as diary: diary.write("x")
        Path("diary.txt").read_text()
        return turn.read(await self.model.generate([Message("user", Path("tips.txt").read_text())]))
"""
    put({"tipped.py": agent, "tips.txt": "Look first."})
    folder = play(**DEMO, base_url=server.url, agent="python:tipped:A").folder
    assert text_of(server.requests[0]) == "Look first."
    cut_short(folder, 1)
    assert resume(folder).summary.complete
    cut_short(folder, 1)
    Path("tips.txt").write_text("Run.")
    with pytest.raises(InputError, match=r"the file tips\.txt"):
        resume(folder)


def test_a_stored_run_goes_on_with_the_sampling_that_it_began_with(server):
    stored = json.loads((ROOT / "tests/stored/format-3-alfworld/run.json").read_text())
    stored["model"]["server"] = "vLLM"
    Path("old").mkdir()
    Path("old/run.json").write_text(json.dumps(stored))
    serve(server, "/weights/a", owned_by="vllm")
    server.posts["/tokenize"] = lambda _: Answer(b"", 404)
    assert resume("old", base_url=server.url).summary.complete
    assert server.requests and not any("top_k" in request for request in server.requests)
