"""What the report's tests share."""

import json
import shutil
from pathlib import Path

HOSTILE = "</script><img src=x onerror='window.obeyed=1'><script>window.obeyed=1</script><!-- $^$ {{ 7 }}"
KEY = "sk-not-for-the-page"


def edited_copy(run, edit=lambda manifest, episodes: None, to="edited"):
    """A copy of a run folder, after `edit` has changed its manifest and its list of episodes in place."""
    folder = Path(shutil.copytree(run, to, ignore=shutil.ignore_patterns("report.html")))
    manifest = json.loads((folder / "run.json").read_text())
    episodes = [json.loads(line) for line in (folder / "episodes.jsonl").read_text().splitlines()]
    edit(manifest, episodes)
    (folder / "run.json").write_text(json.dumps(manifest))
    (folder / "episodes.jsonl").write_text("".join(f"{json.dumps(episode)}\n" for episode in episodes))
    return folder
