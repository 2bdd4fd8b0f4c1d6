"""The tasks and defaults of one scenario, of the user's own, or of the whole suite."""

import hashlib
from collections.abc import Mapping
from dataclasses import replace
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any, ClassVar

from ..core import Observation, RealtimeEnv, Task, World
from ..errors import InputError
from ..latency.world import ClockedWorld
from ..metrics import Metric
from ..settings import WorldSettings
from .actions import ACTIONS, NOOP, actions_with
from .scenarios import SCENARIOS, SUITE, Scenario

if TYPE_CHECKING:
    from .configuration import Configuration

_METRICS = {"kills": Metric("Kills"), "cost": Metric("Cost (damage)", higher_is_better=False)}
_FORWARD = "MOVE_FORWARD"
_BLANK = {
    "things": [],
    "walls": dict.fromkeys(("left", "ahead", "right")),
    "health": None,
    "ammo": None,
    "sentences": dict.fromkeys(("things", "walls", "status"), ""),
}


class Doom(ClockedWorld):
    """Each scenario is a split. What the class declares holds for the suite, and one scenario narrows it."""

    family = "doom"
    actions = ACTIONS
    metrics = _METRICS
    defaults: Mapping[str, Any] = {
        **ClockedWorld.defaults,
        "max_steps": Scenario.max_steps,
        "expert": None,
        "skill": None,
        "frame_skip": 4,
        "observation": "image",
        "resolution": "320x240",
        "hud": True,
    }
    optional_variables: ClassVar[Mapping[str, str]] = {
        **ClockedWorld.optional_variables,
        "sentences": "With text: its parts things, walls and status",
        "things": "With text: those in view, nearest first, each with kind, category, side, bearing and distance",
        "walls": "With text: the distances left, ahead and right; none where it is too far to tell",
        "health": "With text: as in the status bar; none with --no-hud",
        "ammo": "The same",
    }
    text_variables = ("observation", *_BLANK)
    packages = ("vizdoom", "pillow", "numpy")

    def __init__(self, settings: WorldSettings) -> None:
        from .game import RESOLUTIONS

        settings, self.scenarios = _scenarios(settings)
        self.typical_rounds = sum(each.typical_rounds for each, _ in self.scenarios.values()) // len(self.scenarios)
        self.has_expert = all(each.expert for each, _ in self.scenarios.values())
        # Its two templates of their own are as published runs recorded them.
        self.template_variant = None if settings.env == "deadly_corridor" else "scenarios"
        if settings.expert and not all(each.has_reactive_expert for each, _ in self.scenarios.values()):
            raise InputError(f"{settings.env} has no choice of experts; deadly_corridor has. Leave out --expert.")
        if settings.env != SUITE:
            self._narrow(*next(iter(self.scenarios.values())))
        self.defaults = {**self.defaults, "max_steps": max(each.max_steps for each, _ in self.scenarios.values())}
        super().__init__(settings)
        if settings.env != SUITE:
            ((split, (scenario, configuration)),) = self.scenarios.items()
            self.return_range = _range(scenario.returns_within(self.most_tics))
            then = _FORWARD if _FORWARD in configuration.buttons else scenario.constants[-1]
            self.tape = self.tape_of(split, then) if scenario.expert else None
        if self.settings.resolution not in RESOLUTIONS:
            raise InputError(f"ViZDoom cannot draw {settings.resolution}. Use one of: {', '.join(RESOLUTIONS)}.")

    def _narrow(self, scenario: Scenario, configuration: "Configuration") -> None:
        self.actions = actions_with(configuration.buttons)
        self.metrics = {name: replace(_METRICS[name], range=_range(ends)) for name, ends in scenario.metrics.items()}
        self.has_success = scenario.success is not None
        self.floors = ("random", *(f"constant:{label}" for label in scenario.constants))
        self.defaults = {**self.defaults, "skill": configuration.skill}

    @property
    def shares_process(self) -> bool:
        return True

    def of_split(self, split: str) -> World:
        return self._parts[split] if self.settings.env == SUITE else self

    @cached_property
    def _parts(self) -> dict[str, World]:
        return {name: Doom(self.settings.model_copy(update={"env": name})) for name in self.scenarios}

    @cached_property
    def file_hashes(self) -> Mapping[str, str]:  # pyright: ignore[reportIncompatibleVariableOverride]
        own = self.settings.env.startswith(f"{SUITE}:")
        return next(iter(self.scenarios.values()))[1].hashes() if own else {}

    @property
    def _sha256(self) -> str | None:
        return hashlib.sha256(" ".join(self.file_hashes.values()).encode()).hexdigest() if self.file_hashes else None

    def tasks(self) -> list[Task]:
        settings, sha256 = self.settings, self._sha256
        return [
            Task(f"{name}/{seed}" if settings.env == SUITE else str(seed), name, sha256=sha256)
            for name in self.scenarios
            for seed in self.seeds
        ]

    def find(self, recorded: Task) -> Task:
        if recorded.sha256 != self._sha256:
            raise InputError(
                f"The files of {self.settings.env} have changed since the run. Restore them; its run.json has their "
                "hashes under versions."
            )
        return recorded

    def blanked(self, observation: Observation) -> Observation:
        variables = {name: _BLANK.get(name, value) for name, value in observation.variables.items()}
        return replace(super().blanked(observation), variables=variables)

    def make_env(self, *, watch: bool, frames: bool) -> RealtimeEnv:
        from .env import DoomEnv

        return DoomEnv(self.scenarios, self.settings, watch=watch, frames=frames)


def _range(ends: Any) -> tuple[float, float] | None:
    return (float(ends[0]), float(ends[1])) if ends else None


def _scenarios(settings: WorldSettings) -> tuple[WorldSettings, dict[str, tuple[Scenario, "Configuration"]]]:
    """A user's file is recorded by its absolute path, so that the run can be replayed from any folder."""
    from .configuration import Configuration

    name, own, given = settings.env.partition(":")
    if not own:
        names = SCENARIOS if name == SUITE else [name]
        return settings, {name: (SCENARIOS[name], Configuration.stock(name)) for name in names}
    if not given.strip():
        raise InputError("--env doom: needs a file after the colon, as in doom:my_map.cfg.")
    configuration = Configuration.read(file := Path(given.strip()).expanduser().absolute())
    scenario = Scenario(
        title=file.stem.replace("_", " ").title(),
        goal="Score as many points as you can.",
        metrics=dict.fromkeys(_METRICS, ()),
        constants=(NOOP, *configuration.buttons),
        stock=False,
    )
    return settings.model_copy(update={"env": f"{SUITE}:{file}"}), {file.stem: (scenario, configuration)}
