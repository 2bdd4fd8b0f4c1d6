"""One scenario on ViZDoom, one tic at a time."""

from pathlib import Path
from typing import Any

import vizdoom

from ..errors import WorldError
from ..images import Pixels
from ..latency.env import Tic
from ..settings import RealTimeSettings
from .actions import game_labels
from .configuration import Configuration
from .expert.scene import Scene, prepare, read_scene
from .scenarios import Scenario
from .sight import read_sight

RESOLUTIONS = {name[4:].lower(): value for name, value in vizdoom.ScreenResolution.__members__.items()}

_MOST_BOB = 16
"""How far the weapon sways when the player runs, in the units by which each drawing can change that."""


class Game:
    def __init__(
        self,
        scenario: Scenario,
        configuration: Configuration,
        settings: RealTimeSettings,
        *,
        window: bool = False,
        pixels: bool = True,
    ) -> None:
        assert settings.resolution
        self._scenario, self._hud = scenario, bool(settings.hud)
        game = self._game = vizdoom.DoomGame()
        configuration.apply_to(game)
        game.set_mode(vizdoom.Mode.PLAYER)
        game.set_doom_skill(settings.skill or configuration.skill)
        game.set_screen_resolution(RESOLUTIONS[settings.resolution])
        # Doom draws with a palette, and turning each tic's picture into RGB takes longer than drawing it.
        game.set_screen_format(vizdoom.ScreenFormat.RGB24 if pixels else vizdoom.ScreenFormat.DOOM_256_COLORS8)
        game.set_render_hud(self._hud)
        game.set_window_visible(window)
        game.set_sound_enabled(False)
        game.set_audio_buffer_enabled(False)
        game.set_labels_buffer_enabled(settings.has_text)
        game.set_depth_buffer_enabled(settings.has_text)
        game.set_objects_info_enabled(False)
        self._fix = "Check DISPLAY, or leave out --watch." if window else f"Check {configuration.file}."
        self._looked_at = pixels or settings.has_text
        self._actions: list[int] = []
        self._start()
        order = [button.name for button in game.get_available_buttons()]
        self._pressed = [[name in label.split(" + ") for name in order] for label in game_labels(configuration.buttons)]

    def reset(self, seed: int) -> None:
        if self._actions and self._looked_at:
            self._forget_the_picture()
        self._seed, self._actions = seed, []
        self._game.set_seed(seed)
        self._game.new_episode()

    def tick(self, action_id: int) -> Tic:
        """Each tic is drawn. After several at once the game is the same, but its picture is not."""
        game = self._game
        self._actions.append(action_id)
        reward = game.make_action(self._pressed[action_id], 1)
        if not game.is_episode_finished():
            return Tic(reward, None)
        dead, timeout = game.is_player_dead(), game.is_episode_timeout_reached()
        return Tic(reward, self._scenario.ending(dead=dead, timeout=timeout, kills=self._kills()))

    def metrics(self) -> dict[str, Any]:
        """So far in the episode. The cost is the damage taken, and monsters that shoot each other count as kills."""
        values = {"kills": self._kills(), "cost": self._game.get_game_variable(vizdoom.GameVariable.DAMAGE_TAKEN)}
        return {name: values[name] for name in self._scenario.metrics}

    def tick_and_look(self, action_id: int) -> tuple[Tic, dict[str, Any], Pixels | None]:
        return self.tick(action_id), self.metrics(), self.pixels()

    def pixels(self) -> Pixels | None:
        """`None` once the episode has ended, when ViZDoom has no state."""
        state = self._game.get_state()
        return state.screen_buffer if state else None

    def sight(self) -> dict[str, Any] | None:
        return read_sight(self._game, hud=self._hud)

    def scene(self) -> Scene:
        """Listing the objects slows every tic, so it begins when an expert first asks, in a game that starts anew."""
        if not self._game.is_objects_info_enabled():
            self._game.close()
            prepare(self._game, walls=self._scenario.expert == "gathering")
            self._start()
            played, self._actions = self._actions, []
            self.reset(self._seed)
            for action_id in played:
                self.tick(action_id)
        return read_scene(self._game)

    def close(self) -> None:
        self._game.close()

    def _forget_the_picture(self) -> None:
        """A new episode resets the game, but not two variables of ZDoom's renderer.

        The weapon's sway (`curbob` in p_pspr.cpp) dies down as a player at rest is drawn. Nothing resets the shimmer of
        a spectre (`fuzzpos` in r_draw.cpp), so a scenario that may have one gets a new process.
        """
        if not self._scenario.stock:
            self._game.close()
            self._start()
            return
        self._game.new_episode()
        for _ in range(_MOST_BOB):
            self._game.make_action(self._pressed[0], 1)

    def _start(self) -> None:
        try:
            self._game.init()
        except (vizdoom.ViZDoomErrorException, vizdoom.ViZDoomUnexpectedExitException) as error:
            why = " ".join(str(error).split()).rstrip(".")
            raise WorldError(f"ViZDoom did not start: {why}. {self._fix}") from None
        # Both processes have mapped these by now. ViZDoom would leave them behind if it were killed.
        for name in Path("/dev/shm").glob(f"ViZDoom*{self._game.get_instance_id()}"):
            name.unlink(missing_ok=True)

    def _kills(self) -> int:
        return int(self._game.get_game_variable(vizdoom.GameVariable.KILLCOUNT))
