"""Checking a scenario's WAD files. Where it lacks a map, ViZDoom plays another game's in its place, or hangs."""

import struct
import zipfile
from itertools import pairwise
from pathlib import Path

from ..errors import InputError

_HEADER, _ENTRY = struct.Struct("<4sii"), struct.Struct("<ii8s")
_AFTER_A_MAP = ("THINGS", "TEXTMAP")


def require_map(file: Path, name: str, is_named: bool, scenario: Path | None, game: Path) -> None:
    """`is_named` says whether the configuration `file` names the map, or leaves it at ViZDoom's default."""
    own, of_the_game = maps_in(scenario) if scenario else [], maps_in(game)
    if name.upper() in own or (name.upper() in of_the_game and not own and (is_named or not scenario)):
        return
    source, maps = (scenario, own) if scenario and (own or not is_named) else (game, of_the_game)
    has = f"its maps, such as {', '.join(maps[:5])}" if maps else f"a map of {game.name}, if it only changes the rules"
    raise InputError(f"{file} plays the map {name}, which {source.name} does not have. Set doom_map to one of {has}.")


def maps_in(wad: Path) -> list[str]:
    with wad.open("rb") as content:
        kind, count, start = _HEADER.unpack(content.read(_HEADER.size).ljust(_HEADER.size, b"\0"))
        if kind in (b"IWAD", b"PWAD") and 0 <= start <= start + count * _ENTRY.size <= wad.stat().st_size:
            content.seek(start)
            entries = _ENTRY.iter_unpack(content.read(count * _ENTRY.size))
            names = [name.partition(b"\0")[0].decode(errors="replace").upper() for _, _, name in entries]
            return [name for name, after in pairwise(names) if after in _AFTER_A_MAP]
    try:
        with zipfile.ZipFile(wad) as archive:
            paths = [Path(name.upper()) for name in archive.namelist()]
    except zipfile.BadZipFile:
        raise InputError(f"{wad} is not a whole WAD or PK3 file. Download or copy it again.") from None
    return [path.stem for path in paths if path.parent.name == "MAPS"]
