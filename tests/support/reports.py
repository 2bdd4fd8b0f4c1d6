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


def call(reply, asked="What now?", **fields):
    """A call's record, with 10 tokens in and 3 out."""
    empty = dict.fromkeys(("reasoning", "action", "finish_reason", "cached_tokens", "served_model", "model_s"))
    request = [{"role": "user", "parts": [asked]}]
    usual = {"purpose": "act", "seed": 0, "tool_calls": (), "retries": 0, "prompt_tokens": 10, "completion_tokens": 3}
    return empty | usual | {"request": request, "reply": reply} | fields


def step_of(*calls, deciding=-1):
    """The fields of a step with these calls, for `write_run`."""
    if not calls:
        return {"prompt_tokens": None, "completion_tokens": None}
    own = {name: calls[deciding][name] for name in ("request", "reply", "tool_calls")}
    return own | {"calls": calls, "prompt_tokens": 10 * len(calls), "completion_tokens": 3 * len(calls)}
