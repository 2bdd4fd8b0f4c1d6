"""Where each kind of object tends to lie. `benchmarks/explorer_priors.py` counts it in `alfworld_dev`."""

import json
from functools import cache
from pathlib import Path
from typing import Any

FILE = Path(__file__).with_name("priors.json")
_NEVER_SEEN = 1e-4


@cache
def _counts() -> dict[str, Any]:
    return json.loads(FILE.read_text())


def chance_in_kind(thing: str, receptacle: str) -> float:
    """That some receptacle of this kind holds such an object, in a room that has both."""
    return _counts()["holds"].get(thing, {}).get(receptacle, _NEVER_SEEN)


def chance_closed(receptacle: str) -> float:
    return _counts()["closed"].get(receptacle, 0.0)
