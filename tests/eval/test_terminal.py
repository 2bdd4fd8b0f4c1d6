import json

from support.play import cli
from support.server import completion


def test_a_terminal_with_only_ascii_gets_escapes_and_valid_json(server, monkeypatch):
    monkeypatch.setenv("LC_ALL", "C")
    monkeypatch.setenv("PYTHONUTF8", "0")
    server.respond = lambda _: completion("<action>go to café 🚪</action>")
    served = ("--model", "scripted", "--base-url", server.url, "--env", "alfworld_demo", "--episodes", 1)
    done = cli(*served, "--max-steps", 2, "--watch", "--json", "--out", "run")
    assert list(json.loads(done.stdout)["splits"]["alfworld_demo"]["actions"]) == ["go to café 🚪"]
    assert "go to caf\\xe9" in cli("prompts", "--run", "run", "--step", 1).stdout
    for command in ("resume", "replay", "report"):
        assert cli(command, "run").returncode == 0, command
