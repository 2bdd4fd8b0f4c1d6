"""The page: overview and script first, so that it shows at once, then each episode's steps and frames as inert data."""

import base64
import gzip
import hashlib
import json
from collections.abc import Sequence
from contextlib import aclosing
from pathlib import Path
from statistics import median
from typing import Any, BinaryIO

import jinja2
from pydantic import TypeAdapter

from ....agents.episode import Episode, Step
from ...analysis import failures
from ...analysis.comparison.wording import amount, pairing, with_interval
from ...analysis.failures import step_faults
from ...play.blocking import wait_for
from ...record.lines import Packer
from . import Contents, charts, numbers
from .files import SIGNATURE
from .frames import reels
from .overview import ArmOverview, EpisodeRow, baselines_of, by_split, leader, measures
from .plots import Plot

_STYLES = ("base.css", "overview.css", "episodes.css")
_SCRIPTS = ("dom.js", "data.js", "list.js", "step.js", "calls.js", "timeline.js", "pairing.js", "viewer.js", "main.js")


def write_page(file: BinaryIO, contents: Contents, plots: Sequence[Plot], frames_limit_bytes: int) -> int:
    """Holds one episode at a time. Call inside `charts.style()`. Returns the number of frames on the page."""
    file.write(_opening(contents, plots).encode())
    for arm in contents.arms:
        for block, episode in arm.episodes():
            file.write(_data_block(f"steps-{block}", packed(episode)))
    shown = wait_for(_write_frames(file, [arm for arm in contents.arms if arm.frame_count], frames_limit_bytes))
    file.write(b"</body>\n</html>\n")
    return shown


async def _write_frames(file: BinaryIO, arms: Sequence[ArmOverview], limit_bytes: int) -> int:
    shown = 0
    for arm in arms:
        async with aclosing(reels(arm, limit_bytes // len(arms))) as made:
            async for reel in made:
                file.write(_data_block(f"frames-{reel.block}", json.dumps(reel._asdict()).encode()))
                shown += len(reel.urls)
    return shown


def _data_block(name: str, content: bytes) -> bytes:
    return b'<script type="text/plain" id="%s">%s</script>\n' % (name.encode(), content)


def _assets(names: Sequence[str]) -> str:
    return "\n".join((Path(__file__).with_name("assets") / name).read_text(encoding="utf-8") for name in names)


def _opening(contents: Contents, plots: Sequence[Plot]) -> str:
    templates = jinja2.Environment(
        loader=jinja2.FunctionLoader(lambda name: _assets([name])),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    templates.filters |= {
        "measures": measures,
        "baselines": baselines_of,
        "leader": leader,
        "number": numbers.number,
        "interval": numbers.interval,
        "bounds": numbers.bounds,
        "duration": numbers.duration,
        "count": "{:,}".format,
        "median": lambda counts: median(counts.elements()),
        "pairing": pairing,
        "amount": amount,
        "with_interval": with_interval,
        "svg": charts.as_element,
    }
    script = _assets(_SCRIPTS)
    return templates.get_template("page.html").render(
        vars(contents),
        signature=SIGNATURE,
        splits=by_split(contents.arms),
        plots=plots,
        causes=failures.CAUSES,
        index=_index(contents.arms),
        style=_assets(_STYLES),
        script=script,
        script_sha256=base64.b64encode(hashlib.sha256(script.encode()).digest()).decode(),
    )


def _index(arms: Sequence[ArmOverview]) -> dict[str, Any]:
    return {
        "arms": [arm.name for arm in arms],
        "metrics": {name: one.label for arm in reversed(arms) for name, one in arm.run.manifest.metrics.items()},
        "outcomes": {key: outcome._asdict() for key, outcome in failures.OUTCOMES.items()},
        "has_frames": any(arm.run.manifest.world.has_frames for arm in arms),
        "tics_per_s": arms[0].run.manifest.latency.tics_per_s,
        "fields": EpisodeRow._fields,
        "rows": [row for arm in arms for row in arm.rows],
    }


_JSON = TypeAdapter(Any)
_IN_ITS_ROW = {"task", "split", "repeat", "trial", "restarts", "task_type"}
_NOT_SHOWN = {"served_model", "provider", "server", "frame", "action_admissible", "in_flight", "lag_s"}
_NOT_SHOWN |= {"format_version", "game_sha256", "started_at", "ended_at"}
_USUAL = {"calls": [{"purpose": "act"}], "deciding": 0}


def packed(episode: Episode) -> bytes:
    """Base64 has no `<`, so nothing that a model wrote reaches the HTML parser."""
    record, packer = episode.model_dump(exclude_none=True, exclude={"steps", *_IN_ITS_ROW, *_NOT_SHOWN}), Packer()
    record["steps"] = [_step(step, packer) for step in episode.steps]
    text = _JSON.dump_json([record, step_faults(episode.steps)])
    return base64.b64encode(gzip.compress(text, compresslevel=6, mtime=0))


def deciding_call(step: Step) -> int | None:
    """The place of the call whose reply was read for the action. Of several that are alike, the first."""
    calls = list(enumerate(step.calls))
    whole = [at for at, call in calls if (call.reply, call.tool_calls) == (step.reply, step.tool_calls)]
    asked = [at for at in whole if step.calls[at].request == step.request]
    # With constrained decoding after reasoning, the step's reply joins those of two calls.
    ending = [at for at, call in calls if call.action and step.reply and step.reply.endswith(call.reply or "")]
    return next(iter(asked or whole or [at for at in ending if step.calls[at].action == step.action]), None)


def _step(step: Step, packer: Packer) -> dict[str, Any]:
    stored = packer.step(step)
    own = {name: value for name, value in stored.items() if value is not None and name not in ("calls", *_NOT_SHOWN)}
    calls = [{name: v for name, v in call.items() if name not in ("action", *_NOT_SHOWN)} for call in stored["calls"]]
    made = {"calls": calls, "deciding": deciding_call(step)}
    return own if made == _USUAL else own | made
