"""ViZDoom's configuration files. ViZDoom parses them, and this checks what it found."""

import hashlib
import os
import re
import tempfile
from dataclasses import dataclass
from pathlib import Path
from typing import Self

import vizdoom

from ..errors import InputError
from ..user_files import read_text
from .actions import BUTTONS, actions_with
from .wads import require_map

_MOST_BYTES = 2**16
_FILE_KEYS = ("doom_scenario_path", "doom_game_path")
_REFUSED_ARGUMENTS = {"-host", "-join", "-deathmatch", "-file", "-iwad", "-config", "-loadgame", "-playdemo", "+exec"}
"""They wait for other players, or read files whose hashes would not be on record."""


@dataclass(frozen=True)
class Configuration:
    file: Path
    text: str
    wads: dict[str, Path]
    """By their keys in the file."""
    buttons: tuple[str, ...]
    """In the order of `BUTTONS`, and then any others."""
    skill: int

    @classmethod
    def stock(cls, name: str) -> Self:
        return cls.read(Path(vizdoom.scenarios_path, f"{name}.cfg"))

    @classmethod
    def read(cls, file: Path) -> Self:
        text = read_text(file, "scenario", _MOST_BYTES)
        game = _parsed(text, file)
        names = [button.name for button in game.get_available_buttons()]
        if (refused := [name for name in names if name.endswith("_DELTA")]) or not names:
            has = f"{', '.join(refused)}, which takes an amount and cannot be offered" if refused else "no button"
            raise InputError(f"{file} has {has}. Set available_buttons to some such as {', '.join(BUTTONS)}.")
        unusable = [
            *sorted(_REFUSED_ARGUMENTS.intersection(game.get_game_args().lower().split())),
            *(key for key in ("vizdoom_path", "doom_config_path") if getattr(game, f"get_{key}")()),
        ]
        if unusable:
            raise InputError(f"{file} sets {unusable[0]}, so its episodes could not be repeated. Remove that.")
        wads = {key: _wad(file, key, given) for key in _FILE_KEYS if (given := getattr(game, f"get_{key}")())}
        buttons = tuple(name for name in dict.fromkeys((*BUTTONS, *names)) if name in names)
        try:
            actions_with(buttons)
        except ValueError:
            raise InputError(f"The buttons of {file} make over 4,096 combinations. List fewer.") from None
        if file.parent != Path(vizdoom.scenarios_path):
            is_named = bool(re.search(r"^\s*doom_?map\s*=", text, re.IGNORECASE | re.MULTILINE))
            scenario, whole = wads.get(_FILE_KEYS[0]), wads.get(_FILE_KEYS[1], Path(vizdoom.root_path, "freedoom2.wad"))
            require_map(file, game.get_doom_map(), is_named, scenario, whole)
        return cls(file, text, wads, buttons, game.get_doom_skill())

    def apply_to(self, game: vizdoom.DoomGame) -> None:
        game.set_config(self.text)
        game.set_config({key: str(path) for key, path in self.wads.items()})

    def hashes(self) -> dict[str, str]:
        """By the names of its files. Line ends make no difference to the first."""
        contents = {self.file.name: self.text.encode()} | {wad.name: wad.read_bytes() for wad in self.wads.values()}
        return {name: hashlib.sha256(content).hexdigest() for name, content in contents.items()}


def _parsed(text: str, file: Path) -> vizdoom.DoomGame:
    """ViZDoom skips a line that it cannot read, and says which only on the process's standard error."""
    game, standard_error = vizdoom.DoomGame(), os.dup(2)
    with tempfile.TemporaryFile("w+", errors="replace") as warnings:
        os.dup2(warnings.fileno(), 2)
        try:
            if game.set_config(text):
                return game
        finally:
            os.dup2(standard_error, 2)
            os.close(standard_error)
        warnings.seek(0)
        problem = re.sub(r'^.*?"\. | Lines? ignored\.$', "", warnings.readline().strip())
    raise InputError(f"ViZDoom cannot read {file}: {problem[:200]} Correct it; a scenario is a .cfg file.")


def _wad(file: Path, key: str, given: str) -> Path:
    """Beside the configuration, or else among those that come with ViZDoom."""
    folders = (file.parent, Path(vizdoom.scenarios_path), Path(vizdoom.root_path))
    if found := next((folder / given for folder in folders if os.path.isfile(folder / given)), None):  # noqa: PTH113
        return found.absolute()
    raise InputError(f"{file} has the {key} {given}, which is not there. Put it beside that file, or correct the path.")
