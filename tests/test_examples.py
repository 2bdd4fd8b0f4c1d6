"""Each sweep in examples/, at small size."""

import pytest

from agent_eval.eval import sweep
from agent_eval.eval.record.fingerprint import fingerprint
from support.play import ROOT
from support.server import Answer, completion

ARMS = {
    "zero_shot_doom.toml": ("deadly_corridor", 4),
    "zero_shot_alfworld.toml": ("alfworld_demo", 3),
    "latency_prompts.toml": ("deadly_corridor", 8),
    "does_thinking_pay.toml": ("basic", 4),
    "seeing_or_deciding.toml": ("basic", 3),
    "alfworld_ablation.yaml": ("alfworld_demo", 5),
    "worked_examples.toml": ("alfworld_demo", 2),
    "qwen25_published.toml": ("alfworld_demo", 2),
}


def test_every_sweep_is_listed():
    assert {path.name for path in (ROOT / "examples").glob("*.*ml")} == set(ARMS)


@pytest.mark.parametrize("name", ARMS)
def test_a_sweep_plays_arms_that_all_differ(name, server):
    env, arms = ARMS[name]
    server.pages["/v1/models"] = Answer(b"", 404)
    server.respond = lambda _: completion('{"action": "ATTACK"}')
    served = {"base_url": server.url} | ({"backend": "openai", "decode": "constrained"} if "thinking" in name else {})
    result = sweep(ROOT / "examples" / name, base={**served, "env": env, "episodes": 1, "max_steps": 2})
    assert result.complete and len({str(fingerprint(run.manifest)) for run in result.runs.values()}) == arms
    assert all(contrast.paired == 1 for contrast in result.comparison.contrasts)
