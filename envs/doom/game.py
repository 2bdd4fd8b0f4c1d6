"""ViZDoom's stock Deadly Corridor scenario, one tic at a time."""

from pathlib import Path
from typing import NamedTuple

import numpy as np
import vizdoom
from numpy.typing import NDArray

from ..errors import WorldError
from ..settings import DoomSettings
from .actions import LABELS
from .expert.scene import Scene, prepare, read_scene

RESOLUTIONS = {name[4:].lower(): value for name, value in vizdoom.ScreenResolution.__members__.items()}

Pixels = NDArray[np.uint8]


class Tic(NamedTuple):
    reward: float
    ending: str | None
    kills: int
    """So far in the episode, like `cost`. Monsters that shoot each other count too."""
    cost: float
    """Damage taken."""


class Corridor:
    def __init__(self, settings: DoomSettings, *, window: bool = False) -> None:
        assert settings.resolution and settings.skill
        game = self._game = vizdoom.DoomGame()
        game.load_config(str(Path(vizdoom.scenarios_path, "deadly_corridor.cfg")))
        game.set_doom_skill(settings.skill)
        game.set_screen_resolution(RESOLUTIONS[settings.resolution])
        game.set_screen_format(vizdoom.ScreenFormat.RGB24)
        game.set_render_hud(bool(settings.hud))
        game.set_window_visible(window)
        game.set_sound_enabled(False)
        prepare(game)
        try:
            game.init()
        except vizdoom.ViZDoomErrorException as error:
            fix = " Check DISPLAY, or leave out --watch." if window else ""
            raise WorldError(f"ViZDoom did not start: {' '.join(str(error).split())}.{fix}") from None
        # Both processes have mapped these by now. ViZDoom would leave them behind if it were killed.
        for name in Path("/dev/shm").glob(f"ViZDoom*{game.get_instance_id()}"):
            name.unlink(missing_ok=True)
        order = [button.name for button in game.get_available_buttons()]
        self._pressed = [[name in label.split(" + ") for name in order] for label in LABELS]

    def reset(self, seed: int) -> None:
        self._game.set_seed(seed)
        self._game.new_episode()

    def tick(self, action_id: int) -> Tic:
        """Each tic is drawn. After several at once the game is the same, but its picture is not."""
        reward = self._game.make_action(self._pressed[action_id], 1)
        read = self._game.get_game_variable
        kills, cost = read(vizdoom.GameVariable.KILLCOUNT), read(vizdoom.GameVariable.DAMAGE_TAKEN)
        return Tic(reward, self._ending(), int(kills), cost)

    def tick_and_look(self, action_id: int) -> tuple[Tic, Pixels | None]:
        return self.tick(action_id), self.pixels()

    def pixels(self) -> Pixels | None:
        """`None` once the episode has ended, when ViZDoom has no state."""
        state = self._game.get_state()
        return state.screen_buffer if state else None

    def scene(self) -> Scene:
        return read_scene(self._game)

    def close(self) -> None:
        self._game.close()

    def _ending(self) -> str | None:
        if not self._game.is_episode_finished():
            return None
        if self._game.is_player_dead():
            return "death"
        return "timeout" if self._game.is_episode_timeout_reached() else "vest"
