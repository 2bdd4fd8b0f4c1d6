import base64
import gzip

import pytest

from agent_eval.eval import load_run
from agent_eval.eval.output.report.page import deciding_call, packed
from support.records import write_run
from support.reports import call, step_of


def episode_with(step):
    return next(load_run(write_run("run", [1], rounds=1, step=lambda _: step)).episodes())


@pytest.mark.parametrize(
    ("step", "place"),
    [
        (step_of(), None),
        (step_of(call("look")), 0),
        (step_of(call("wait"), call("look"), call("look")), 1),
        (step_of(call("look", "Take notes."), call("look")), 1),
        (step_of(call("", tool_calls=("wait",)), call("", tool_calls=("look",))), 1),
        (step_of(call("Hm. "), call("look", "Choose.", action="look"), deciding=0) | {"reply": "Hm. look"}, 1),
        (step_of(call("look")) | {"request": None, "reply": None}, None),
    ],
)
def test_the_call_that_gave_the_action_is_found(step, place):
    assert deciding_call(episode_with(step).steps[0]) == place


def test_each_request_and_reply_is_on_the_page_once():
    episode = episode_with(step_of(call("reply A", "request A"), call("reply B", "request B")))
    text = gzip.decompress(base64.b64decode(packed(episode))).decode()
    assert [text.count(f"{kind} {name}") for kind in ("request", "reply") for name in "AB"] == [1] * 4
