"""A `Text` space that works in an asynchronous vector environment."""

from collections.abc import Sequence
from typing import Any

from gymnasium import spaces
from gymnasium.vector.utils import read_from_shared_memory


class SharedText(spaces.Text):
    """`AsyncVectorEnv` reads its shared memory once, and expects a view of it. For `Text` it gets a copy."""


class _View(Sequence[str]):
    def __init__(self, space: SharedText, memory: Any, n: int) -> None:
        self._space = space
        self._memory = memory
        self._n = n

    def __len__(self) -> int:
        return self._n

    def __getitem__(self, index: Any) -> Any:
        return self._texts()[index]

    def __deepcopy__(self, memo: object) -> tuple[str, ...]:
        """This is what `reset` and `step` return, unless the environment was made with `copy=False`."""
        return self._texts()

    def _texts(self) -> tuple[str, ...]:
        return tuple(read_from_shared_memory.dispatch(spaces.Text)(self._space, self._memory, self._n))


@read_from_shared_memory.register(SharedText)
def _view(space: SharedText, shared_memory: Any, n: int = 1) -> Any:
    return _View(space, shared_memory, n)
