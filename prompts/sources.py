"""Finding the source of a template, and of each one that it extends or includes."""

import os
from collections.abc import Collection, Mapping
from pathlib import Path

from jinja2 import TemplateError

from ..envs.core import World
from ..envs.errors import InputError, did_you_mean
from ..envs.user_files import read_text
from .catalog import MAX_TEMPLATE_BYTES, builtin_name, builtin_parts, builtin_sources, file_key, without_line_end_spaces
from .format_strings import is_format_string, require_no_fields, to_jinja

TEXT_NAME = "<text>"
MAX_FILES = 100


def is_text(prompt: str) -> bool:
    """Whether the setting `prompt` holds a template, and not the name of one."""
    return ("{" in prompt or "\n" in prompt.strip()) and not os.path.isfile(prompt)  # noqa: PTH113 (never raises)


class Sources:
    """Collects Jinja sources by name, the template's own first. A format string is rewritten as it is read.

    A run records them in that form. So recorded ones are taken as they are, and no file is read for them.
    """

    def __init__(
        self, given: str, world: World, known: Collection[str], recorded: Mapping[str, str] | None, verbatim: bool
    ) -> None:
        self._verbatim = verbatim
        self.found: dict[str, str] = {}
        self.has_format_string = self.is_built_in = False
        self._family = world.family
        self._known = known
        self._builtins = builtin_sources(world)
        self._recorded = recorded or {}
        self._usable = {**builtin_parts(world), **self._builtins, **self._recorded}
        self._file: Path | None = None
        self._written: str | None = None
        self._bytes = 0
        builtin = builtin_name(given, world.family)
        if recorded:
            self.name, self.found[given] = given, recorded[given]
        elif given not in self._builtins and os.path.isfile(given):  # noqa: PTH113 (never raises, unlike Path.is_file)
            self.name, self._file = given, Path(given)
            self._written = read_text(self._file, "template", MAX_TEMPLATE_BYTES)
        elif is_text(given):
            self.name = TEXT_NAME
            self._written = given.removeprefix("\ufeff").replace("\r\n", "\n").replace("\r", "\n")
        elif builtin in self._builtins and "." not in given:  # A mistyped path such as react.jinja must not lead here.
            self.name, self.found[builtin], self.is_built_in = builtin, self._builtins[builtin], True
        else:
            raise InputError(
                f"The prompt {given!r:.200} is neither a file nor a built-in {world.family} template."
                f"{did_you_mean(builtin, self._builtins)} Built in: {', '.join(self._builtins)}."
            )

    def source(self, name: str) -> str:
        """Of the template, or of a name that `add` returned."""
        if name not in self.found:
            assert self._written is not None
            self._keep(name, self._written)
        return self.found[name]

    def add(self, given: object) -> str:
        """The name of what a tag such as `include` asks for. A bare name means a built-in template, if there is one."""
        if isinstance(given, str):
            key, builtin = file_key(given), builtin_name(given, self._family)
            if key != self.name and (key in self.found or key in self._recorded):
                self.found.setdefault(key, self._recorded.get(key, ""))
                return key
            file = self._beside(key)
            if builtin in self._usable and not (file and "." in key):
                self.found.setdefault(builtin, self._usable[builtin])
                return builtin
            if file:
                self._keep(key, read_text(file, "template", MAX_TEMPLATE_BYTES))
                return key
        raise TemplateError(
            f"{f'it cannot use {given!r:.200}' if given else 'a name should stand in quotes'}: a template can extend "
            f"or include only a built-in one ({', '.join(self._builtins)}), or another file in or below its own "
            "folder that is not hidden"
        )

    def _beside(self, key: str) -> Path | None:
        """A template may come from anywhere, and what it includes is sent to a server. So it stays in its folder."""
        if not self._file or key == self.name or not os.path.isfile(self._file.parent / key):  # noqa: PTH113
            return None
        folder, file = self._file.parent.resolve(), (self._file.parent / key).resolve()
        inside = file.is_relative_to(folder) and not any(p.startswith(".") for p in file.relative_to(folder).parts)
        return file if inside and file != self._file.resolve() else None

    def _keep(self, name: str, written: str) -> None:
        self._bytes += len(written.encode(errors="replace"))
        if self._bytes > MAX_TEMPLATE_BYTES or len(self.found) >= MAX_FILES:
            raise TemplateError(f"with what it includes, it is over the limit of 1 MiB or {MAX_FILES} files")
        if is_format_string(written, self._known):
            end = '{{ "" }}' * (self._verbatim and name == self.name)  # Jinja would drop a last line break.
            self.found[name], self.has_format_string = to_jinja(written, name, self._known) + end, True
        else:
            require_no_fields(written, name, self._known)
            self.found[name] = without_line_end_spaces(written, name)
