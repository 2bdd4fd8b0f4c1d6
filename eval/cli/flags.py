"""Kinds of flags that several commands have."""

from collections.abc import Container
from dataclasses import make_dataclass
from pathlib import Path
from typing import Annotated, Any, get_args

from cyclopts import Parameter

from ...envs.errors import InputError
from ...envs.settings import Trait, meanings
from ...envs.terminal import complain
from ..config import RunConfig

Switch = Annotated[bool, Parameter(negative=())]
LISTS = RunConfig.having(Trait.LIST)
_SEVERAL = LISTS | {name for name, field in RunConfig.model_fields.items() if field.default == ()}


def repeatable_flags(shown: Container[str] = RunConfig.model_fields) -> Any:
    """A dataclass with a tuple for each flag. The values are text, and are checked where they come together."""
    RunConfig.model_rebuild()
    fields, said = [], meanings(RunConfig)
    for name, field in RunConfig.model_fields.items():
        switch = bool in (field.annotation, *get_args(field.annotation))
        about = Parameter(help=said[name], show_default=False, show=name in shown)
        fields.append((name, Annotated[tuple[bool, ...] if switch else tuple[str, ...], about], ()))
    return make_dataclass("Flags", fields, kw_only=True, namespace={"__module__": __name__})


def given_in(flags: Any) -> dict[str, Any]:
    """The values in a dataclass of `repeatable_flags`. The last one counts, unless the setting takes several."""
    given = {name: values for name, values in (vars(flags) if flags else {}).items() if values}
    return {name: values if name in _SEVERAL else values[-1] for name, values in given.items()}


def located(folder: Path) -> Path:
    """`latest` stands for the newest run or sweep under `runs/`, unless a folder has that name."""
    if folder != Path("latest") or folder.exists():
        return folder
    from ..analysis.listing import list_runs

    if not (found := list_runs(Path("runs"))):
        raise InputError("latest is the newest run under runs/, and there is none. Name the run's folder.")
    complain(f"The latest is {found[0].folder}.")
    return found[0].folder
