"""The page: overview and script first, so that it shows at once, then each episode's steps and frames as inert data."""

import base64
import gzip
import hashlib
import json
from collections.abc import Sequence
from pathlib import Path
from statistics import median
from typing import Any, BinaryIO

import jinja2

from ...envs.latency.modes import TICS_PER_S
from ..comparison.wording import pairing, with_interval
from ..record.episodes import Episode
from . import charts, failures, wording
from .contents import Contents
from .frames import reels
from .output import SIGNATURE
from .plots import Plot
from .survey import Row, Survey, by_split

_STYLES = ("base.css", "overview.css", "episodes.css")
_SCRIPTS = ("dom.js", "data.js", "list.js", "step.js", "timeline.js", "viewer.js", "main.js")


def write_page(file: BinaryIO, contents: Contents, plots: Sequence[Plot], frames_limit_bytes: int) -> int:
    """Holds one episode at a time. Call inside `charts.style()`. Returns the number of frames on the page."""
    file.write(_opening(contents, plots).encode())
    for arm in contents.arms:
        for block, episode in arm.episodes():
            file.write(_data_block(f"steps-{block}", _packed(episode)))
    shown, filmed = 0, [arm for arm in contents.arms if arm.frame_count]
    for arm in filmed:
        for reel in reels(arm, frames_limit_bytes // len(filmed)):
            file.write(_data_block(f"frames-{reel.block}", json.dumps(reel._asdict()).encode()))
            shown += len(reel.urls)
    file.write(b"</body>\n</html>\n")
    return shown


def _packed(episode: Episode) -> bytes:
    """Base64 has no `<`, so nothing that a model wrote reaches the HTML parser."""
    record = episode.model_dump_json(exclude_none=True).encode()
    faults = json.dumps(failures.step_faults(episode.steps)).encode()
    return base64.b64encode(gzip.compress(b"[%s,%s]" % (record, faults), compresslevel=6, mtime=0))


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
        "headline": wording.headline,
        "number": wording.number,
        "interval": wording.interval,
        "duration": wording.duration,
        "count": "{:,}".format,
        "median": lambda counts: median(counts.elements()),
        "pairing": pairing,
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


def _index(arms: Sequence[Survey]) -> dict[str, Any]:
    return {
        "arms": [arm.name for arm in arms],
        "outcomes": {key: outcome._asdict() for key, outcome in failures.OUTCOMES.items()},
        "tics_per_s": TICS_PER_S,
        "fields": Row._fields,
        "rows": [row for arm in arms for row in arm.rows],
    }
