"""What `--perturb` does to one game."""

from typing import NamedTuple

from ...errors import WorldError
from ...settings import PERTURBATIONS
from ..expert import Goal, read_goal
from .chance import Chance
from .dialect import Dialect, dialect_of, share_of, word_lists
from .rooms import Layout, add_clutter, kind_of, move_objects

DIALECT = "dialect"
"""The variable of an observation that holds its `dialect_key`."""


def type_of(goal: Goal) -> str:
    return "look" if goal.lamp_type else goal.treatment.verb if goal.treatment else "two" if goal.count > 1 else "pick"


def worded(sentence: str, goal: Goal) -> str:
    return sentence.format(o=kind_of(goal.object_type), r=kind_of(goal.lamp_type or goal.receptacle_type or ""))


class Changes(NamedTuple):
    kinds: tuple[str, ...] = ()
    seed: str = ""
    training: bool = False
    """Whether its words come from the lists that evaluation never uses."""

    @classmethod
    def of(cls, perturb: str | None, seed: int, task_id: str, training: bool) -> "Changes":
        key = f"{seed}/{task_id}"
        kinds = Chance(f"any/{key}").one_of(["", *PERTURBATIONS]) if perturb == "any" else perturb
        return cls(tuple(kinds.split(",")), key, training) if kinds else cls()

    @property
    def dialect_key(self) -> tuple[str, bool, bool, bool] | tuple[()]:
        """The arguments of `dialect_of`, if its names or verbs are new."""
        names, verbs = "names" in self.kinds, "verbs" in self.kinds
        return (self.seed, self.training, names, verbs) if names or verbs else ()

    @property
    def dialect(self) -> Dialect | None:
        return dialect_of(*key) if (key := self.dialect_key) else None

    def problem(self, problem: str) -> str:
        if not (changes := [kind for kind in ("places", "clutter") if kind in self.kinds]):
            return problem
        self._goal(problem)
        layout = Layout(problem)
        for kind in changes:
            (move_objects if kind == "places" else add_clutter)(layout, Chance(f"{kind}/{self.seed}"))
        return layout.problem()

    def sentence(self, problem: str) -> str | None:
        """In ALFWorld's names for things."""
        if "goal" not in self.kinds:
            return None
        goal = self._goal(problem)
        sentences = share_of(word_lists()["goals"][type_of(goal)], self.training)
        return worded(Chance(f"goal/{self.seed}").one_of(sentences), goal)

    def _goal(self, problem: str) -> Goal:
        try:
            return read_goal(problem)
        except ValueError:
            raise WorldError("This --perturb needs a goal of one of ALFWorld's six task types.") from None
