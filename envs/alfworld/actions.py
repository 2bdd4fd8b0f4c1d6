"""ALFWorld's commands."""

import re

from ..actions import Commands

_IN_OR_ON = r"(?:[io]n(?:to)?(?: ?\\?/ ?| or ))?(?:inside|[io]n(?:to)?)"
_PLACING = re.compile(rf"put (.{{1,80}}?) {_IN_OR_ON} (.{{1,80}})|move (.{{1,80}}) to (.{{1,80}})")


class _Household(Commands):
    """Games from before ALFWorld 0.4.0 say `put X in/on Y`, and later ones `move X to Y`. Each is read as the other."""

    def _key(self, command: str) -> str:
        plain = super()._key(command)
        placing = _PLACING.fullmatch(plain)
        return "move {} to {}".format(*filter(None, placing.groups())) if placing else plain

    @property
    def _joiner(self) -> str:
        return f"(?:{super()._joiner}|{_IN_OR_ON})"


_FORMS = (
    *("look", "inventory", "help"),
    *("go to {}", "open {}", "close {}", "examine {}", "use {}"),
    *("take {} from {}", "put {} in/on {}", "move {} to {}"),
    *("heat {} with {}", "cool {} with {}", "clean {} with {}", "slice {} with {}"),
)


def actions_with(*more_forms: str) -> Commands:
    return _Household(*_FORMS, *more_forms, thing=r"[a-z]{1,30} \d{1,4}")


ACTIONS = actions_with()
