"""Changing a run folder after the fact."""

import json


def edit_episodes(folder, change):
    """`change` gets the list of episodes as plain JSON, and alters it in place."""
    file = folder / "episodes.jsonl"
    episodes = [json.loads(line) for line in file.read_text().splitlines()]
    change(episodes)
    file.write_text("".join(json.dumps(episode) + "\n" for episode in episodes))


def edit_manifest(folder, change):
    manifest = json.loads((folder / "run.json").read_text())
    change(manifest)
    (folder / "run.json").write_text(json.dumps(manifest))
