"""Loading, checking and rendering one template."""

import hashlib
import traceback
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from typing import Any, Self

from jinja2 import TemplateError, TemplateSyntaxError, meta, nodes

from ..envs.core import Observation, World
from ..envs.errors import InputError, did_you_mean
from .conversation import Round, without_system_role
from .examples import Examples, example_values, read_examples
from .markup import prose_of, to_messages
from .messages import Message
from .rewording import reworded, shielded_rounds, shielded_values
from .sandbox import Sandbox
from .settings import MAX_HISTORY, PromptSettings
from .sources import Sources
from .variables import (
    PUBLISHED_FIELDS,
    describe_variables,
    frames_of,
    optional_variables,
    reserved_variables,
    template_values,
)

_STATED_DEFAULTS = {"default_max_tokens": ("max_tokens", 1), "default_history": ("history", 0)}
"""What a template may set at its top level: the setting that it gives a default for, and its least value."""


def _emptied(_: object) -> Iterator[str]:
    """A block as if a child template had emptied it."""
    return iter(())


class Prompt:
    """A template that has compiled and names no unknown variable. Every fault in it is an `InputError`."""

    def __init__(
        self,
        name_or_file: str,
        world: World,
        *,
        variables: Mapping[str, Any] | None = None,
        without: Sequence[str] = (),
        sources: Mapping[str, str] | None = None,
        examples: Examples | None = None,
        verbatim: bool = False,
        system: bool = True,
    ) -> None:
        """`name_or_file` may also be the template's text, and `variables` are the user's own.

        `sources` are those of a recorded template, which no file then replaces.
        """
        self.world = world
        self.examples = examples or {}
        self._verbatim, self._system = verbatim, system
        self._given = dict(variables or {})
        self._finder = Sources(name_or_file, world, [*describe_variables(world), *self._given], sources, verbatim)
        self.name, self.is_built_in = self._finder.name, self._finder.is_built_in
        self.sources = self._finder.found
        """The template's source, then that of each one that it draws on, all as Jinja."""
        self.recorded = bool(sources)
        self.defaults: dict[str, int] = {}
        """The settings for which it states a default."""
        self._jinja = Sandbox(world.family, self.name, self.sources)
        with blaming(self.name, self.sources):
            trees: dict[str, nodes.Template] = {}
            self._parse(self.name, trees)
            self.variables = self._check_variables(trees)
            """The world's variables that it uses."""
            for name in trees:
                if name == self.name or "." in name:  # The user's own files.
                    self._check_blocks(name, trees)
            self._template = self._jinja.get_template(self.name)
        self.has_format_string = self._finder.has_format_string
        derived = optional_variables(world).keys() - world.optional_variables.keys()
        self._optional = [name for name in self.variables if name in derived]
        blocks = {block.name: block for tree in reversed(trees.values()) for block in tree.find_all(nodes.Block)}
        self.blocks = list(blocks)
        self.prose = {name: text for name, block in blocks.items() if (text := prose_of(block)) is not None}
        """The text of each block that holds nothing else."""
        for block in without:
            if block not in self.blocks:
                raise InputError(
                    f"The template {self.name} has no block {block!r} to leave out.{did_you_mean(block, self.blocks)} "
                    f"Blocks: {', '.join(self.blocks) or 'none'}."
                )
            self._template.blocks[block] = _emptied

    @classmethod
    def of(
        cls,
        settings: PromptSettings,
        world: World,
        sources: Mapping[str, str] | None = None,
        examples: Examples | None = None,
    ) -> Self:
        """`sources` and `examples` are those that a run recorded."""
        if settings.examples and not examples:
            examples = read_examples(settings.examples, world.task_type_names)
        return cls(
            next(iter(sources)) if sources else settings.prompt,
            world,
            variables=settings.variables,
            without=settings.without,
            sources=sources,
            examples=examples,
            verbatim=settings.verbatim,
            system=settings.system,
        )

    @property
    def sha256(self) -> str:
        return hashlib.sha256("\0".join(self.sources.values()).encode()).hexdigest()

    def render(
        self,
        observation: Observation,
        step: int,
        history: Sequence[Round],
        *,
        task_type: str | None = None,
        repeat: int = 0,
        without: Sequence[str] = (),
        of_agent: Mapping[str, Any] | None = None,
    ) -> list[Message]:
        """`without` are more blocks to leave out, where the template has them. `of_agent` are an agent's variables."""
        frames, blocks = frames_of(observation, step, history), self._template.blocks
        if reword := self.world.rewording(observation):
            history, of_agent = shielded_rounds(history, reword), shielded_values(of_agent or {}, reword)
        with blaming(self.name, self.sources):
            values = template_values(self.world, observation, step, history, self.variables)
            of_episode = {"task_type": task_type or "", "repeat": repeat, "reflections": [], "lost_trial": []}
            of_episode |= {"memories": [], "memory": ""}
            of_episode |= {**example_values(self.examples, task_type), **(of_agent or {})}
            for name in self._optional:
                values[name] = of_episode[name] if name in of_episode else PUBLISHED_FIELDS[name].value(values)
            self._template.blocks = blocks | dict.fromkeys(without, _emptied)
            try:
                rendered = self._jinja.render(self._template, {**values, **self._given})
            finally:
                self._template.blocks = blocks
            messages = to_messages(reworded(rendered, reword) if reword else rendered, frames, self._verbatim)
        return messages if self._system else without_system_role(messages)

    def _parse(self, name: str, trees: dict[str, nodes.Template]) -> None:
        trees[name] = self._jinja.parse(self._finder.source(name), name, name)
        self._read_defaults(name, trees[name])
        for node in trees[name].find_all((nodes.Extends, nodes.Include, nodes.Import, nodes.FromImport)):
            try:
                other = self._finder.add(getattr(node.template, "value", None))
            except TemplateSyntaxError:
                raise
            except TemplateError as error:
                raise TemplateSyntaxError(str(error), node.lineno, name, name) from None
            if other not in trees:
                self._parse(other, trees)

    def _read_defaults(self, name: str, tree: nodes.Template) -> None:
        for node in tree.body:
            if isinstance(node, nodes.Assign) and (stated := getattr(node.target, "name", "")) in _STATED_DEFAULTS:
                setting, least = _STATED_DEFAULTS[stated]
                value = getattr(node.node, "value", None)
                if setting == "history" and getattr(node.node, "name", None) == "max_steps":
                    value = self.world.settings.max_steps
                if type(value) is not int or value < least:
                    problem = f"{stated} should be a whole number of at least {least}"
                    raise TemplateSyntaxError(problem, node.lineno, name, name)
                self.defaults.setdefault(setting, min(value, MAX_HISTORY) if setting == "history" else value)

    def _check_variables(self, trees: dict[str, nodes.Template]) -> list[str]:
        """Looks at every branch, so that a slip in one that is taken late does not stop a run halfway."""
        # Jinja takes a name that is set outside a block and read inside it for undeclared.
        defined = {node.name for tree in trees.values() for node in tree.find_all(nodes.Macro)} | set(self._given)
        for assign in (node for tree in trees.values() for node in tree.find_all((nodes.Assign, nodes.AssignBlock))):
            defined |= {node.name for node in assign.find_all(nodes.Name) if node.ctx == "store"}
        reserved = reserved_variables(self.world)
        known = [name for name in describe_variables(self.world) if name in reserved or name not in defined]
        # An included file also sees the names that are bound around its tag, such as a loop's.
        bound = {node.name for tree in trees.values() for node in tree.find_all(nodes.Name) if node.ctx != "load"}
        bound |= {node.target for tree in trees.values() for node in tree.find_all(nodes.Import)}
        used: set[str] = set()
        for name, tree in trees.items():
            undeclared = meta.find_undeclared_variables(tree)
            used |= undeclared
            undeclared -= set() if name == self.name else bound
            for node in tree.find_all(nodes.Name):
                if node.name in undeclared and node.name not in known and node.name not in defined:
                    hint = did_you_mean(node.name, [*known, *self._given])
                    problem = f"unknown variable {node.name!r}.{hint} Known: {', '.join(known)}; --var adds your own"
                    raise TemplateSyntaxError(problem, node.lineno, name, name)
        for name in self._given:
            if name in reserved:
                raise TemplateError(f"{name} comes from the game, so --var cannot set it. Choose another name")
            if name not in used:
                raise TemplateError(f"it does not use the variable {name!r} of --var.{did_you_mean(name, used)}")
        return [name for name in known if name in used]

    def _check_blocks(self, name: str, trees: dict[str, nodes.Template]) -> None:
        """Jinja silently drops a child's misspelt block and its loose text, and the parent's prompt would be scored."""
        child, parents = trees[name], [tree for other, tree in trees.items() if other != name]
        if not child.find(nodes.Extends):
            return
        known = sorted({block.name for tree in parents for block in tree.find_all(nodes.Block)})
        for node in child.body:
            if isinstance(node, nodes.Block) and node.name not in known:
                hint = did_you_mean(node.name, known)
                problem = f"its parent has no block {node.name!r}.{hint} Blocks: {', '.join(known)}"
                raise TemplateSyntaxError(problem, node.lineno, name, name)
            if isinstance(node, nodes.Output) and any(getattr(part, "data", "?").strip() for part in node.nodes):
                problem = f"text outside a block is not sent. Put it into one of: {', '.join(known)}"
                raise TemplateSyntaxError(problem, node.lineno, name, name)


@contextmanager
def blaming(name: str, sources: Mapping[str, str]) -> Iterator[None]:
    """Turns any fault of the template `name` into an `InputError` that gives its place."""
    try:
        yield
    except Exception as error:  # A template's expressions can raise anything.
        if isinstance(error, TemplateSyntaxError):
            place, problem = f"{error.name or name}, line {error.lineno}", error.message
        else:
            frames = [f for f in traceback.extract_tb(error.__traceback__) if f.filename in sources]
            place = f"{frames[-1].filename}, line {frames[-1].lineno}" if frames else name
            problem = str(error) or type(error).__name__
        sentence = str(problem).rstrip(".")
        raise InputError(f"Template {place}: {sentence}{'' if sentence.endswith('?') else '.'}") from None
