"""Where the games live, and fetching them when they are missing."""

import contextlib
import os
import shutil
import tempfile
import zipfile
from collections.abc import Iterator
from pathlib import Path

from ..errors import InputError
from ..fetching import Source, fetch_into
from .games import GAME_FILE, GAMES_FOLDER

MAX_UNPACKED_BYTES = 2 * 2**30


GAMES = Source(
    "https://github.com/alfworld/alfworld/releases/download/0.4.0/json_2.1.2_tw-pddl.zip",
    "eea90499df27b9cb3147d1d1927264146d38194b575e25f70a82875545742dcb",
)
HARD_LIST = Source(
    "https://raw.githubusercontent.com/kokolerk/TCOD/465eef4406ad0cff675b36bd46f37f28b1736ff9"
    "/TCOD_examples/alfworld/alfworld_data/train_hard.jsonl",
    "87362b434edf814bbdf016daffcd00733ebe8f7a4cb5eeeaf1b14081e9ee3dbd",
)


def data_root() -> Path:
    return Path(os.environ.get("ALFWORLD_DATA") or "~/.cache/alfworld").expanduser().absolute()


def by_hand(root: Path) -> str:
    return (
        f"Download {GAMES.url} and unzip it into {root}, or set ALFWORLD_DATA to a folder that holds {GAMES_FOLDER}/. "
        "--env alfworld_demo needs no download."
    )


def ensure_games(root: Path, source: Source = GAMES) -> None:
    """Download the games unless `root` has some. Games that are already there are never touched."""
    if has_games(root):
        return
    with _staging(root, f"There are no ALFWorld games in {root}", by_hand(root)) as staging:
        if has_games(root):  # Another run fetched them while this one waited for the lock.
            return
        with zipfile.ZipFile(fetch_into(staging, source)) as archive:
            # ZipFile reads no more than the declared size, and drops ".." and a leading "/" from names.
            if sum(member.file_size for member in archive.infolist()) > MAX_UNPACKED_BYTES:
                raise ValueError(f"it unpacks to more than {MAX_UNPACKED_BYTES >> 30} GiB")
            archive.extractall(staging)
        if (root / GAMES_FOLDER).exists():  # ALFWorld's other archives unpack to the same folder.
            shutil.copytree(staging / GAMES_FOLDER, root / GAMES_FOLDER, dirs_exist_ok=True)
        else:
            (staging / GAMES_FOLDER).rename(root / GAMES_FOLDER)


def ensure_hard_list(root: Path, source: Source = HARD_LIST) -> None:
    target = root / HARD_LIST.name
    if not target.exists():
        with _staging(root, f"{target} is missing", f"Download {source.url} into {root}.") as staging:
            fetch_into(staging, source).replace(target)


def has_games(root: Path) -> bool:
    return any((root / GAMES_FOLDER).glob(f"*/*/*/{GAME_FILE}"))


@contextlib.contextmanager
def _staging(root: Path, problem: str, fix: str) -> Iterator[Path]:
    """A locked scratch folder in `root`, so that a download that is cut off never looks complete."""
    from filelock import FileLock

    try:
        root.mkdir(parents=True, exist_ok=True)
        with FileLock(root / ".download.lock"), tempfile.TemporaryDirectory(dir=root, prefix=".download-") as folder:
            yield Path(folder)
    except (OSError, ValueError, zipfile.BadZipFile) as error:
        raise InputError(f"{problem}, and the download failed ({error}). {fix}") from None
