import ast
import shutil
import subprocess
import sys
import zipfile
from graphlib import TopologicalSorter
from pathlib import Path

from support.play import ROOT

LAYERS = ["envs", "prompts", "agents", "eval"]


def source_files():
    return [p for layer in LAYERS for p in (ROOT / layer).rglob("*") if p.is_file() and "__pycache__" not in p.parts]


def test_imports_run_one_way():
    crossings = set()
    for path in (path for path in source_files() if path.suffix == ".py"):
        parts = path.relative_to(ROOT).parts
        for node in ast.walk(ast.parse(path.read_text())):
            if isinstance(node, ast.ImportFrom) and node.level == len(parts):
                crossings.add((parts[0], node.module.partition(".")[0]))
            elif isinstance(node, ast.Import | ast.ImportFrom):
                assert "agent_eval" not in ast.unparse(node), f"{path} should import relatively"
    assert ("eval", "agents") in crossings
    assert all(LAYERS.index(user) > LAYERS.index(used) for user, used in crossings), crossings


def imported_files(path):
    """Also those that are imported in a function or for types alone, and the packages that Python runs on the way."""
    for node in ast.walk(ast.parse(path.read_text())):
        if isinstance(node, ast.ImportFrom) and node.level:
            base = path.parents[node.level - 1].joinpath(*(node.module or "").split("."))
            for target in (base / name.name for name in node.names):
                places = (
                    target.with_suffix(".py"),
                    target / "__init__.py",
                    base.with_suffix(".py"),
                    base / "__init__.py",
                )
                yield (found := next(place for place in places if place.is_file()))
                entered = set(found.parents) - set(path.parents) - {ROOT / layer for layer in LAYERS}
                yield from (package / "__init__.py" for package in entered)


def test_no_modules_import_each_other_in_a_circle():
    graph = {path: set(imported_files(path)) for path in source_files() if path.suffix == ".py"}
    assert ROOT / "agents" / "model.py" in graph[ROOT / "eval" / "play" / "episode.py"]
    TopologicalSorter(graph).prepare()


def test_the_wheel_holds_every_source_file_and_nothing_else(tmp_path):
    for layer in LAYERS:
        shutil.copytree(ROOT / layer, layer)
    for name in ("pyproject.toml", "README.md", "LICENSE"):
        shutil.copy(ROOT / name, name)
    subprocess.run([sys.executable, "-m", "build", "--no-isolation", "-o", tmp_path], capture_output=True, check=True)
    with zipfile.ZipFile(next(tmp_path.glob("*.whl"))) as wheel:
        held = {name for name in wheel.namelist() if ".dist-info/" not in name}
    assert held == {f"agent_eval/{path.relative_to(ROOT)}" for path in source_files()}
    assert all(f"agent_eval/{layer}/py.typed" in held for layer in LAYERS)
    assert not Path(ROOT, "__init__.py").exists()
