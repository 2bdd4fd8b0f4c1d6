"""What keeps working from release to release. `public.json` and the folders in `stored/` are only ever added to."""

import importlib
import inspect
import json
import shutil
from functools import cached_property
from pathlib import Path

import pytest

from agent_eval.eval import load_run, resume
from agent_eval.eval.cli.app import app
from agent_eval.eval.record.manifest import FORMAT_VERSION
from support.play import ROOT, cli
from support.recovery import cut_short

PUBLIC_MODULES = ("eval", "envs", "envs.gym", "envs.alfworld.compat", "agents")
STORED = sorted((ROOT / "tests" / "stored").iterdir())


def public_methods(member):
    """Those that the project defines, with their parameters. A property has none."""
    ours = [cls for cls in getattr(member, "__mro__", ()) if cls.__module__.startswith("agent_eval")]
    for name in sorted({name for cls in ours for name in vars(cls) if not name.startswith("_")}):
        if inspect.isroutine(method := getattr(member, name)) and not isinstance(method, cached_property):
            yield name, " ".join(inspect.signature(method).parameters)
        elif isinstance(method, property | cached_property):
            yield name, ""


def public_surface():
    surface = {}
    for module in (importlib.import_module(f"agent_eval.{name}") for name in PUBLIC_MODULES):
        for name in module.__all__:
            member = getattr(module, name)
            named = inspect.isfunction(member) or (inspect.isclass(member) and hasattr(member, "__dataclass_fields__"))
            parts = inspect.signature(member).parameters if named else getattr(member, "model_fields", ())
            surface[f"{module.__name__}.{name}"] = " ".join(parts)
            surface |= {f"{module.__name__}.{name}.{method}": takes for method, takes in public_methods(member)}
    for command in (name for name in app if not name.startswith("-")):
        arguments = (
            app[command].assemble_argument_collection(default_parameter=app.default_parameter).filter_by(show=True)
        )
        flags = (name for argument in arguments for name in argument.names if name.startswith("--"))
        surface[f"agent-eval {command}"] = " ".join(sorted(flags))
    return surface


def test_the_public_names_and_flags_are_the_declared_ones():
    assert public_surface() == json.loads((ROOT / "tests" / "public.json").read_text())


def test_there_is_a_stored_run_of_each_format():
    versions = {json.loads((folder / "run.json").read_text())["format_version"] for folder in STORED}
    assert versions == set(range(1, FORMAT_VERSION + 1))


@pytest.mark.parametrize("stored", STORED, ids=lambda folder: folder.name)
def test_a_stored_run_opens_whole_replays_and_resumes(stored, server):
    run = load_run(shutil.copytree(stored, "out"))
    then, now = json.loads(Path("out/summary.json").read_text()), run.summary.model_dump()
    assert (now["scored"], now["tokens"]) == (then["scored"], then["tokens"])
    assert now["metrics"] == pytest.approx(then["metrics"])
    for line, episode in zip(Path("out/episodes.jsonl").read_text().splitlines(), run.episodes(), strict=True):
        written, read = json.loads(line), episode.model_dump(mode="json")
        for before, after in zip(written.pop("steps"), read["steps"], strict=True):
            if written.get("format_version", 3) >= 5:  # It stores the rest of these only once.
                assert before.pop("request")[-1] == after["request"][-1]
                assert all(a.items() <= b.items() for a, b in zip(before.pop("calls"), after["calls"], strict=True))
            assert before.items() <= after.items()
        assert written.items() <= read.items()
    assert cli("replay", "out").returncode == cli("report", "out").returncode == 0
    cut_short("out", 1)
    again = resume("out", base_url=server.url).summary
    assert again.complete and again.tokens.model_dump() == then["tokens"]


def test_a_stored_episode_that_was_killed_in_its_last_call_goes_on(server):
    (episode,) = resume(shutil.copytree(ROOT / "tests" / "stored_unfinished", "out"), base_url=server.url).episodes()
    assert (episode.status, episode.restarts, len(list(episode.all_calls())), len(server.requests)) == ("ok", 0, 4, 1)
