"""The settings that a world declares for itself, which users give with `--set`."""

import json

from pydantic import ValidationError

from .errors import InputError, did_you_mean
from .pairs import read_pair
from .settings import Settings, WorldSettings, flag, meanings


def read_own_settings(declared: type[Settings], given: WorldSettings) -> Settings:
    values = dict(map(read_pair, given.set))
    for name in sorted(values.keys() - declared.model_fields.keys()):
        if name in WorldSettings.model_fields:
            raise InputError(f"--set does not take {name}, which has a flag of its own. Use {flag(name)}.")
        known = "".join(f"\n  {pair}  {meaning}".rstrip() for pair, meaning in describe(declared).items())
        raise InputError(
            f"{given.env} has no setting {name!r} for --set.{did_you_mean(name, declared.model_fields)} "
            + (f"Its settings, with their defaults:{known}" if known else "It has none, so leave it out.")
        )
    try:
        return declared.model_validate(values)
    except ValidationError as error:
        problem = error.errors()[0]
        name, fault = "".join(map(str, problem["loc"][:1])), problem["msg"].removeprefix("Value error, ").rstrip(".")
        quoted = f""" To give it as text, write --set '{name}="..."'.""" if problem["type"] == "string_type" else ""
        raise InputError(f"{f'--set {name}'.strip()}: {fault}.{quoted}") from None


def describe(declared: type[Settings]) -> dict[str, str]:
    """The help of each, by NAME=DEFAULT."""
    defaults = declared.model_construct().model_dump(mode="json")
    said = meanings(declared)
    return {f"{name}={json.dumps(default)}": said[name] for name, default in defaults.items()}
