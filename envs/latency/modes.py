"""The values of `--latency`."""

import math
import random
import re
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Literal

TICS_PER_S = 35
"""Unless a world declares another rate."""
MAX_TICS = 2100

Mode = Literal["fixed", "mixed", "uniform", "normal", "recorded", "trace", "tokens", "measured", "realtime"]

_FORMS = (
    "should be tics (2), milliseconds (100ms), mixed:0,2,4, uniform:0,6, normal:3,1, recorded:RUN, trace:FILE, "
    "tokens:50ms,10ms, measured or realtime"
)


def to_tics(seconds: float, tics_per_s: float = TICS_PER_S) -> int:
    """Rounds up, with room for float error: 28.571428571428573 ms is one tic, and 29 ms is two."""
    return max(math.ceil(seconds * tics_per_s - 1e-6), 0)


@dataclass(frozen=True)
class Latency:
    mode: Mode
    values: tuple[float, ...] = ()
    """The value, the list, the two bounds, the mean and the deviation, or the cost of a call and of a token."""
    in_ms: bool = False
    run: str | None = None
    """In recorded and trace modes, the folder or file whose times become the `values`."""
    tics_per_s: float = TICS_PER_S

    @property
    def fixed_tics(self) -> int | None:
        return self.draw(random.Random(0)) if self.mode == "fixed" else None

    @property
    def timed(self) -> bool:
        """Whether it is the player's real time."""
        return self.mode in ("measured", "realtime")

    @property
    def is_the_players(self) -> bool:
        """Whether it depends on what the player does, and so is known only once that has answered."""
        return self.timed or self.mode == "tokens"

    def charge_s(self, tokens_written: Sequence[int]) -> float:
        """Under the token clock, for the calls of one decision."""
        return (self.values[0] * len(tokens_written) + self.values[1] * sum(tokens_written)) / 1000

    def draw(self, rng: random.Random) -> int:
        """A latency in tics, in a mode that draws one."""
        if self.mode == "uniform":
            low, high = self.values
            value = rng.uniform(low, high) if self.in_ms else rng.randint(int(low), int(high))
        elif self.mode == "normal":
            value = max(rng.normalvariate(*self.values), 0)
        else:
            value = rng.choice(self.values)
        return to_tics(value / 1000, self.tics_per_s) if self.in_ms else round(value)


def parse_latency(given: int | str, tics_per_s: float = TICS_PER_S) -> Latency:
    """Raises `ValueError` with a text that can follow the flag's name."""
    return replace(_parse(given), tics_per_s=tics_per_s)


def _parse(given: int | str) -> Latency:
    name, colon, rest = (part.strip() for part in str(given).partition(":"))
    name = name.lower()
    if name in ("measured", "realtime") and not colon:
        return Latency(name)
    if name in ("recorded", "trace") and rest:
        return Latency(name, run=rest)
    if not colon and "," not in name:
        return _with_values("fixed", name)
    if name in ("mixed", "uniform", "normal", "tokens"):
        return _with_values(name, rest)
    raise ValueError(_FORMS)


def _with_values(mode: Mode, text: str) -> Latency:
    parts = [re.fullmatch(r"\s*(\d+(?:\.\d+)?)\s*(ms)?\s*", part, re.IGNORECASE) for part in text.split(",")]
    amounts = [(float(part[1]), bool(part[2])) for part in parts if part]
    if len(amounts) < len(parts) or (mode in ("uniform", "normal", "tokens") and len(amounts) != 2):
        raise ValueError(_FORMS)
    values, in_ms = tuple(value for value, _ in amounts), any(unit for _, unit in amounts)
    if in_ms and any(value and not unit for value, unit in amounts):
        raise ValueError("should have ms after every value or after none")
    if mode == "tokens" and any(values) and not in_ms:
        raise ValueError("should give milliseconds for a call and for a token, as in tokens:50ms,10ms")
    if not in_ms and mode != "normal" and not all(value.is_integer() for value in values):
        raise ValueError("should be in whole tics; for milliseconds, add ms")
    if mode == "uniform" and values[0] > values[1]:
        raise ValueError("should give the lower bound first")
    if max(values) > (MAX_TICS * 1000 / TICS_PER_S if in_ms else MAX_TICS):
        raise ValueError(f"should be at most {MAX_TICS} tics")
    return Latency(mode, values, in_ms)
