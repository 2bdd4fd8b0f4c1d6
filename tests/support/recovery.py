"""A deterministic player behind a server, and what must be equal however its run was disturbed."""

import json
import random
import zlib
from pathlib import Path

from support.server import completion, text_of

_DOOM = ["MOVE_FORWARD", "MOVE_FORWARD + ATTACK", "TURN_LEFT + MOVE_FORWARD"]
_TIMES = ("started_at", "ended_at", "model_s", "retries", "server")


def steady_reply(request, delay_s=0.0):
    """It depends on the seed and on every byte of the messages."""
    listed = text_of(request).partition("Admissible commands:\n")[2].partition("\n\n")[0]
    draw = random.Random(zlib.crc32(json.dumps([request["seed"], request["messages"]]).encode()))
    return completion(f"<action>{draw.choice(listed.splitlines() or _DOOM)}</action>", delay_s=delay_s)


def outcome(folder):
    """Every line, frame and figure of a run folder, without times."""

    def timeless(fields):
        return {name: value for name, value in fields.items() if name not in _TIMES and "time/" not in name}

    lines = [json.loads(line, object_hook=timeless) for line in Path(folder, "episodes.jsonl").read_text().splitlines()]
    summary = json.loads(Path(folder, "summary.json").read_text(), object_hook=timeless)
    del summary["paid_tokens"]
    frames = {str(file.relative_to(folder)): file.read_bytes() for file in Path(folder).glob("frames/*/*/*")}
    return sorted(lines, key=lambda line: (line["task"], line["repeat"])), summary, frames


def lines_in(folder):
    file = Path(folder, "episodes.jsonl")
    return file.read_bytes().count(b"\n") if file.exists() else 0


def cut_short(folder, lines, torn=0):
    file = Path(folder, "episodes.jsonl")
    whole = file.read_bytes().splitlines(keepends=True)
    file.write_bytes(b"".join(whole[:lines]) + whole[lines][:torn])
    Path(folder, "summary.json").unlink()
