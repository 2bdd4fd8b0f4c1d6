"""Only `envs/` knows the built-in worlds, and there only their own folders, their Gymnasium ids and one list."""

import ast
import re
import subprocess
import sys
from importlib.util import resolve_name

import pytest

from agent_eval.envs import built_in
from support.play import ROOT

WORLDS = {entry.world.partition(".")[0] for entry in built_in.ENVS.values()}


def test_no_code_outside_envs_names_a_world_or_its_players():
    names = re.compile(
        "|".join({*WORLDS, *built_in.ENVS, *built_in.PLAYERS, "textworld"} - {"basic", "gym"}), re.IGNORECASE
    )
    paths = [path for layer in ("prompts", "agents", "eval") for path in (ROOT / layer).rglob("*.py")]
    assert paths and not {str(path): found for path in paths if (found := names.findall(path.read_text()))}
    assert names.search((ROOT / "envs" / "built_in.py").read_text())


def imported_worlds(path):
    package = ".".join(("agent_eval", *path.relative_to(ROOT).parent.parts))
    for node in ast.walk(ast.parse(path.read_text())):
        if isinstance(node, ast.ImportFrom):
            module = resolve_name("." * node.level + (node.module or ""), package)
            for name in (f"{module}.{alias.name}." for alias in node.names):
                yield from (world for world in WORLDS if name.startswith(f"agent_eval.envs.{world}."))


def test_the_generic_code_of_envs_imports_no_particular_world():
    paths = (path for path in (ROOT / "envs").rglob("*.py") if not path.is_relative_to(ROOT / "envs" / "gym"))
    crossing = {
        path.name for path in paths for world in imported_worlds(path) if not path.is_relative_to(ROOT / "envs" / world)
    }
    assert crossing == {"built_in.py"}


@pytest.mark.parametrize(("env", "absent"), [("basic", "alfworld"), ("alfworld_demo", "vizdoom")])
def test_a_run_imports_nothing_of_the_other_world(env, absent):
    code = (
        "import sys; from agent_eval.eval import RunConfig, run; "
        f"run(RunConfig(model='random', env='{env}', episodes=1, max_steps=1)); print(*sys.modules)"
    )
    modules = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, check=True).stdout
    assert "agent_eval.eval.play.rollout" in modules and absent not in modules
