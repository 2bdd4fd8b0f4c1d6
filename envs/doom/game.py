"""The stock Deadly Corridor scenario, played tic by tic under an action delay."""

import hashlib
import io
import os
import sys
import time
from pathlib import Path

import vizdoom
from PIL import Image

from ..core import Frame, Observation, Task, Transition
from ..latency import ActionClock
from ..settings import DoomSettings, ImageFormat
from .actions import BUTTONS, LABELS, NOOP

TICS_PER_S = 35
RESOLUTIONS = {name[4:].lower(): value for name, value in vizdoom.ScreenResolution.__members__.items()}
# Level 1 is lossless like any PNG, and takes a quarter of the default level's time.
_ENCODER_OPTIONS = {"png": {"compress_level": 1}, "jpeg": {"quality": 90}}


def _has_display() -> bool:
    return sys.platform == "darwin" or any(os.environ.get(name) for name in ("DISPLAY", "WAYLAND_DISPLAY"))


class DoomEnv:
    def __init__(self, settings: DoomSettings, *, watch: bool) -> None:
        assert settings.resolution and settings.skill and settings.frame_skip and settings.image_format
        self._latency_tics = settings.latency or 0
        self._frame_skip = settings.frame_skip
        self._image_format: ImageFormat = settings.image_format
        self._windowed = watch and _has_display()
        self._clock = ActionClock(self._frame_skip, NOOP)
        self._tic = 0

        game = self._game = vizdoom.DoomGame()
        game.load_config(str(Path(vizdoom.scenarios_path, "deadly_corridor.cfg")))
        game.set_doom_skill(settings.skill)
        game.set_screen_resolution(RESOLUTIONS[settings.resolution])
        game.set_screen_format(vizdoom.ScreenFormat.RGB24)
        game.set_render_hud(bool(settings.hud))
        game.set_window_visible(self._windowed)
        game.set_sound_enabled(False)
        game.init()
        order = [button.name for button in game.get_available_buttons()]
        self._pressed = {label: [name in label.split(" + ") for name in order] for label in LABELS}

    def reset(self, task: Task) -> Observation:
        self._game.set_seed(int(task.id))
        self._game.new_episode()
        self._clock = ActionClock(self._frame_skip, NOOP)
        self._tic = 0
        return self._observe()

    def step(self, action: str | None) -> Transition:
        tic_applied = self._clock.submit(action or NOOP, self._latency_tics)
        reward = 0.0
        for held in self._clock.advance():
            reward += self._game.make_action(self._pressed[held], 1)
            self._tic += 1
            if self._windowed:
                time.sleep(1 / TICS_PER_S)
            if self._game.is_episode_finished():
                break
        ending = self._ending()
        return Transition(self._observe(), reward, ending, success=ending == "vest", tic_applied=tic_applied)

    def close(self) -> None:
        self._game.close()

    def _ending(self) -> str | None:
        if not self._game.is_episode_finished():
            return None
        if self._game.is_player_dead():
            return "death"
        return "timeout" if self._game.is_episode_timeout_reached() else "vest"

    def _observe(self) -> Observation:
        variables = {
            "buttons": BUTTONS,
            "latency": self._latency_tics,
            "latency_ms": self._latency_tics * 1000 / TICS_PER_S,
            "frame_skip": self._frame_skip,
        }
        return Observation(LABELS, LABELS, frame=self._frame(), tic=self._tic, variables=variables)

    def _frame(self) -> Frame | None:
        state = self._game.get_state()
        if state is None:  # ViZDoom has no state once the episode has ended.
            return None
        pixels = state.screen_buffer
        encoded = io.BytesIO()
        Image.fromarray(pixels).save(encoded, self._image_format, **_ENCODER_OPTIONS[self._image_format])
        return Frame(encoded.getvalue(), self._image_format, hashlib.sha256(pixels.tobytes()).hexdigest())
