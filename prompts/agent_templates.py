"""The templates of an agent. Each is one file, which sees the prompt's variables and the values that the agent adds."""

import logging
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from jinja2 import Template, TemplateSyntaxError, meta, nodes

from ..envs.core import Observation, World
from ..envs.errors import InputError, did_you_mean
from .catalog import AGENT_TEMPLATES, read_template
from .conversation import Round
from .markup import to_messages
from .messages import Message
from .sandbox import Sandbox
from .template import blaming
from .variables import frames_of, reserved_variables, template_values

logger = logging.getLogger(__name__)


class AgentTemplates:
    """Templates that have compiled, by name. Every fault in one is an `InputError`."""

    def __init__(self, sources: Mapping[str, str], world: World) -> None:
        self.sources = dict(sources)
        self._world = world
        self._jinja = Sandbox(world.family, "", self.sources)
        self._templates: dict[str, Template] = {}
        self.variables: dict[str, set[str]] = {}
        for name, source in self.sources.items():
            with blaming(name, self.sources):
                tree = self._jinja.parse(source, name, name)
                if tag := next(tree.find_all((nodes.Extends, nodes.Include, nodes.Import, nodes.FromImport)), None):
                    raise TemplateSyntaxError("an agent's template cannot draw on another", tag.lineno, name, name)
                self._templates[name] = self._jinja.get_template(name)
                self.variables[name] = meta.find_undeclared_variables(tree)

    def render(
        self, name: str, values: Mapping[str, Any], observation: Observation, step: int, history: Sequence[Round]
    ) -> list[Message]:
        if name not in self.sources:
            raise InputError(
                f"The agent has no template {name!r}.{did_you_mean(name, self.sources)} "
                "Declare it in the templates of its AgentKind."
            )
        with blaming(name, self.sources):
            seen = template_values(self._world, observation, step, history, self.variables[name])
            rendered = self._jinja.render(self._templates[name], {**seen, **values})
            return to_messages(rendered, frames_of(observation, step, history))

    def text(self, name: str, /, **values: object) -> str:
        """For a template that sees no observation."""
        with blaming(name, self.sources):
            return "\n\n".join(each.text for each in to_messages(self._jinja.render(self._templates[name], values), {}))


def load_agent_templates(declared: Mapping[str, Path | str], folder: Path | None, world: World) -> AgentTemplates:
    """`declared` are the agent's own, as files or as text. A file `NAME.jinja` in `folder` replaces one."""
    own = AgentTemplates({name: _source(given) for name, given in declared.items()}, world)
    if folder is None:
        return own
    if not declared:
        raise InputError(
            "This --agent and --memory have no templates, so --agent-templates has no meaning. Leave it out."
        )
    files = {file.stem.lower(): file for file in sorted(folder.glob("*")) if file.suffix.lower() == ".jinja"}
    replaced = {name: read_template(files[name.lower()]) for name in declared if name.lower() in files}
    if not replaced:
        wanted = " or ".join(f"{name}.jinja" for name in declared)
        raise InputError(f"--agent-templates should be a folder that holds {wanted}, and {folder} is not.")
    known = {name.lower() for name in declared} | {file.stem for file in AGENT_TEMPLATES.iterdir()}
    for name in sorted(files.keys() - known):
        logger.warning("%s replaces no template of the agent.%s", files[name], did_you_mean(name, declared))
    templates = AgentTemplates(own.sources | replaced, world)
    for name in replaced:  # Now, so that a slip in one that is needed late does not stop a run halfway.
        given = sorted(own.variables[name] | {*reserved_variables(world), *world.optional_variables})
        if unknown := min(templates.variables[name] - set(given), default=None):
            raise InputError(
                f"Template {files[name.lower()]}: unknown variable {unknown!r}.{did_you_mean(unknown, given)} "
                f"Known: {', '.join(given)}."
            )
    return templates


def _source(given: Path | str) -> str:
    return read_template(given) if isinstance(given, Path) else given
