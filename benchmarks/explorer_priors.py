"""Writes the two files that the package derives from the games in $ALFWORLD_DATA.

    python benchmarks/explorer_priors.py

The explorer's priors are counted in alfworld_dev, so no game that evaluation plays has a part in them. The digests are
those of the 395 games on which the reference scores are measured.
"""

import json
import re
from collections import Counter, defaultdict
from collections.abc import Iterable
from typing import Any

from agent_eval.envs.alfworld import reference
from agent_eval.envs.alfworld.download import data_root
from agent_eval.envs.alfworld.explorer import priors
from agent_eval.envs.alfworld.games import game_parts
from agent_eval.envs.alfworld.splits import DEV, EVALUATION_SPLITS, load_split
from agent_eval.envs.core import Task


def count_priors(tasks: Iterable[Task]) -> dict[str, Any]:
    together, holding = Counter[tuple[str, str]](), Counter[tuple[str, str]]()
    receptacles, closed = Counter[str](), Counter[str]()
    for task in tasks:
        start = game_parts(task)[2].lower().partition("(:goal")[0]
        things = dict(re.findall(r"\(objecttype (\S+) (\w+)type\)", start))
        places = dict(re.findall(r"\(receptacletype (\S+) (\w+)type\)", start))
        inside = re.findall(r"\(inreceptacle (\S+) (\S+)\)", start)
        holding.update({(things[thing], places[place]) for thing, place in inside if place in places})
        together.update((thing, place) for thing in set(things.values()) for place in set(places.values()))
        receptacles.update(places.values())
        closed.update(places[place] for place in re.findall(r"\(openable (\S+)\)", start) if place in places)
    holds: defaultdict[str, dict[str, float]] = defaultdict(dict)
    for (thing, place), count in sorted(holding.items()):
        holds[thing][place] = round(count / together[thing, place], 4)
    return {"holds": holds, "closed": {place: round(n / receptacles[place], 3) for place, n in sorted(closed.items())}}


if __name__ == "__main__":
    priors.FILE.write_text(json.dumps(count_priors(load_split(data_root(), DEV)), indent=1) + "\n")
    games = (task for split in EVALUATION_SPLITS for task in load_split(data_root(), split))
    reference.DIGESTS.write_text("".join(sorted(f"{reference.digest(task)}\n" for task in games)))
