import ast
from importlib.util import resolve_name

from agent_eval.envs.registry import ENVS
from support.play import ROOT

WORLDS = {entry.world.__module__.split(".")[2] for entry in ENVS.values()}
MAY_IMPORT = {
    "envs/registry.py": WORLDS,
    "envs/gym/__init__.py": WORLDS,
    "envs/gym/alfworld.py": {"alfworld"},
    "envs/gym/doom.py": {"doom"},
    "eval/benchmark/entries.py": {"alfworld"},  # The size of a split that a benchmark names
    "eval/cli/check_engine.py": {"alfworld"},
    "eval/cli/data.py": {"alfworld"},
    "eval/cli/doctor.py": {"alfworld"},
    "eval/export/configuration.py": {"doom"},  # Its file format is for Deadly Corridor alone.
}


def imported_worlds(path):
    package = ".".join(("agent_eval", *path.relative_to(ROOT).parent.parts))
    for node in ast.walk(ast.parse(path.read_text())):
        if isinstance(node, ast.ImportFrom):
            module = resolve_name("." * node.level + (node.module or ""), package)
            for name in (f"{module}.{alias.name}." for alias in node.names):
                yield from (world for world in WORLDS if name.startswith(f"agent_eval.envs.{world}."))


def test_generic_code_imports_no_particular_world():
    paths = (path for layer in ("envs", "prompts", "agents", "eval") for path in (ROOT / layer).rglob("*.py"))
    found = {
        path.relative_to(ROOT).as_posix(): worlds
        for path in paths
        if (worlds := {world for world in imported_worlds(path) if not path.is_relative_to(ROOT / "envs" / world)})
    }
    assert found["envs/registry.py"] == WORLDS
    assert not {file: worlds for file, worlds in found.items() if worlds - MAY_IMPORT.get(file, set())}
