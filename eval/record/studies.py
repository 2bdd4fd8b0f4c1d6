"""`sweep.json` and `search.json`, which list the ordinary run folders of a sweep and of a prompt search."""

import shutil
from pathlib import Path
from typing import Literal, TypeVar

from pydantic import BaseModel, JsonValue

from ...envs.errors import InputError
from ..analysis.statistics import Estimate
from .folder import numbered, write_model

SWEEP = "sweep.json"
SWEEP_FORMAT_VERSION = 1


class ArmRecord(BaseModel):
    name: str
    folder: str
    """Within the sweep's folder."""
    settings: dict[str, JsonValue]
    """What it sets over the sweep's base."""


class SweepRecord(BaseModel):
    format_version: int
    arms: list[ArmRecord]
    """The first is the baseline."""


def is_sweep(folder: Path) -> bool:
    return (folder / SWEEP).is_file()


_Study = TypeVar("_Study", SweepRecord, "Search")


def _read(file: Path, model: type[_Study], newest: int, damaged: str) -> _Study:
    try:
        record = model.model_validate_json(file.read_bytes())
    except ValueError:
        raise InputError(f"{file} is {damaged}") from None
    if (version := record.format_version) > newest:
        raise InputError(f"{file.parent} has {file.stem} format {version}, which needs a newer agent-eval.")
    return record


def read_sweep(folder: Path) -> SweepRecord:
    return _read(folder / SWEEP, SweepRecord, SWEEP_FORMAT_VERSION, "damaged. Remove it and run the sweep again.")


def write_sweep(folder: Path, arms: list[ArmRecord]) -> None:
    """An earlier list that has an arm which this one lacks is kept, as sweep-2.json and so on."""
    kept = {arm.folder for arm in arms}
    if is_sweep(folder) and any(arm.folder not in kept for arm in read_sweep(folder).arms):
        files = (stem.with_suffix(".json") for stem in numbered(folder / "sweep"))
        shutil.copy(folder / SWEEP, next(file for file in files if not file.exists()))
    write_model(folder / SWEEP, SweepRecord(format_version=SWEEP_FORMAT_VERSION, arms=arms))


def without_latency(name: str) -> str:
    """The part of an arm's name that it shares with its like at other latencies."""
    return ", ".join(part for part in name.split(", ") if not part.startswith("latency="))


SEARCH = "search.json"
SEARCH_FORMAT_VERSION = 1

Stage = Literal["learn", "choose", "confirm"]


class Proposal(BaseModel):
    """One call of the proposer."""

    iteration: int
    block: str
    request: str
    reply: str
    tokens: int | None
    text: str
    dropped: Literal["empty", "oversized", "cut_off", "unchanged"] | None


class Candidate(BaseModel):
    """Number 0 is the starting prompt."""

    number: int
    parent: int | None
    file: str
    texts: dict[str, str]
    """By block."""
    diff: str
    learning_gain: float | None = None
    """Over its parent, on the learning tasks that it last played."""
    score: float | None = None
    """On the choosing set, which it plays only after a gain on its learning tasks."""
    episodes: int | None = None
    """What the search had spent when it had that score."""


class Search(BaseModel):
    """The result of `optimize`. It has an `outcome` once it is complete."""

    format_version: int = SEARCH_FORMAT_VERSION
    folder: Path
    complete: bool = False
    outcome: Literal["better", "worse", "no_difference", "no_pairs"] | None = None
    verdict: str | None = None
    error: str | None = None
    notes: list[str] = []
    metric: str
    chosen: int = 0
    choosing_gain: float | None = None
    """The chosen prompt minus the starting one. It was chosen for this number, which therefore tends to be too good."""
    confirming_gain: Estimate | None = None
    budget: int
    episodes: int = 0
    player_tokens: int = 0
    proposer_tokens: int = 0
    dropped: dict[str, int] = {}
    iterations: int = 0
    candidates: list[Candidate] = []
    proposals: list[Proposal] = []
    confirmed: list[int] = []
    """Every candidate but the starting prompt that has played the confirming set."""
    tasks: dict[Stage, list[str]]
    """The learning tasks are played in this order, as far as the budget goes."""
    episodes_setting: int | None
    """The `--episodes` of the confirming set, given or derived."""
    rules: dict[str, JsonValue]
    """What must be the same for it to go on."""

    @property
    def share(self) -> float:
        """The chosen prompt's part of the chance of a false verdict. Those of all that may be confirmed add up to 1."""
        earlier = self.confirmed.index(self.chosen) if self.chosen in self.confirmed else 0
        return 0.2 / (earlier * (earlier + 1)) if earlier else 0.8

    @property
    def best(self) -> Path:
        """The chosen template."""
        return self.folder / "best.jinja"


def run_folder(candidate: int, stage: Stage) -> str:
    """Within the search's folder."""
    return f"runs/{candidate}-{stage}"


def read_search(folder: Path) -> Search | None:
    if not (folder / SEARCH).is_file():
        return None
    search = _read(folder / SEARCH, Search, SEARCH_FORMAT_VERSION, "damaged, or from a newer agent-eval. Restore it.")
    return search.model_copy(update={"folder": folder})
