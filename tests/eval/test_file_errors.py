import tomllib
from pathlib import Path

import pytest
from pydantic import BaseModel, Field, ValidationError

from agent_eval.envs.file_errors import explain


class Part(BaseModel, extra="forbid"):
    trials: int = Field(ge=1)
    latency: int | str | None = None


class Whole(BaseModel, extra="forbid"):
    base: Part | None = None
    tasks: list[Part] = []
    arms: dict[str, Part] = {}
    either: Part | list[Part] = []


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("taks = []", "f.toml, line 1: unknown key taks. Did you mean 'tasks'?"),
        ("[base]\ntrails = 1", "f.toml, line 2: unknown key base.trails. Did you mean 'trials'?"),
        ("tasks = [{trials=1},\n{Trials=1}]", "f.toml, line 2: unknown key tasks[1].Trials. Did you mean 'trials'?"),
        ("[arms.a]\nzz = 1\n[arms.b]\nzz = 1", "f.toml: unknown key arms.a.zz. Known: trials, latency."),
        ("[[either]]\ntrails = 1", "f.toml, line 2: unknown key either[0].trails. Did you mean 'trials'?"),
        ("[[tasks]]", "f.toml: tasks[0].trials is missing. Add it."),
        ("base.trials = 0", "f.toml: base.trials should be greater than or equal to 1."),
        ("base = {trials = 1, latency = []}", "f.toml: base.latency should be a valid integer."),
        ("base = 3", "f.toml: base should hold keys with their values."),
    ],
)
def test_a_fault_gets_its_place_and_the_nearest_key(text, message):
    Path("f.toml").write_text(text)
    with pytest.raises(ValidationError) as caught:
        Whole.model_validate(tomllib.loads(text))
    assert str(explain(caught.value, Whole, Path("f.toml"))) == message
