"""`agent-eval data`."""

from ...envs.alfworld.download import data_root, ensure_games
from ...envs.alfworld.splits import SPLITS, load_split
from ...envs.errors import InputError
from .names import print_section


def check_games() -> bool:
    """Read every game and print each split's size. Returns whether all have their published size."""
    root = data_root()
    ensure_games(root)
    rows, whole = [], True
    for name, split in SPLITS.items():
        try:
            found = len(load_split(root, name))
            rows.append((name, f"{found} games" + ("" if found == split.size else f", {split.size} expected")))
        except InputError as error:
            found = 0
            rows.append((name, str(error)))
        whole &= found == split.size
    print_section(f"ALFWorld games in {root}", rows)
    return whole
