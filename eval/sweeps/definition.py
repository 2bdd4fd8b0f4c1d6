"""A sweep as it is written down: a base, axes and named arms, in a file or as keywords."""

from pathlib import Path
from typing import Annotated, Any

from pydantic import BaseModel, BeforeValidator, Field, ValidationError, create_model

from ...envs.errors import InputError
from ...envs.settings import Settings
from ..file_errors import explain
from ..settings_files import TABLES, as_field_names, beside, of_run_settings, read_settings_file

Values = Annotated[list[Any], Field(min_length=1)]


_Definition = create_model(
    "Definition",
    __base__=Settings,
    format_version=(Annotated[int, Field(ge=1, le=1)], 1),
    base=(of_run_settings("Base", Any), None),
    axes=(of_run_settings("Axes", Values, **dict.fromkeys(TABLES, dict[str, Values])), None),
    arms=(dict[Annotated[str, BeforeValidator(str)], of_run_settings("Arm", Any)], {}),  # pyright: ignore
    each_block=(bool, False),
)


class Definition(BaseModel):
    base: dict[str, Any] = {}
    axes: dict[str, Any] = {}
    arms: dict[str, dict[str, Any]] = {}
    each_block: bool = False


def check_keys(content: object, source: Path | str) -> Definition:
    try:
        written = _Definition.model_validate(as_field_names(content))
    except ValidationError as error:
        raise explain(error, _Definition, source) from None
    except ValueError as error:
        raise InputError(f"{source} {error}.") from None
    known = Definition.model_validate(written.model_dump(exclude_unset=True))
    # The order of the axes decides the order of the arms, and Pydantic would give that of the fields.
    order = list(as_field_names(as_field_names(content).get("axes")))  # pyright: ignore
    return known.model_copy(update={"axes": {name: known.axes[name] for name in order}})


def read_definition(file: Path) -> Definition:
    written = check_keys(read_settings_file(file, "sweep file"), file)
    for table in (written.base, *written.arms.values()):
        table.update({name: beside(file, name, value) for name, value in table.items()})
    for name in written.axes.keys() - set(TABLES):
        written.axes[name] = [beside(file, name, value) for value in written.axes[name]]
    return written
