"""Jinja for templates from anywhere: no Python objects, no chance, and bounded work."""

import re
from collections.abc import Callable, Iterable, Mapping
from functools import wraps
from itertools import groupby, islice
from typing import Any

from jinja2 import FunctionLoader, StrictUndefined, Template, TemplateError, nodes
from jinja2.compiler import CodeGenerator, Frame
from jinja2.runtime import Context
from jinja2.sandbox import ImmutableSandboxedEnvironment

from .catalog import builtin_name, file_key
from .markup import RoleTags

MAX_CHARACTERS = 4_000_000
"""In the output, and in any value on the way to it."""
MAX_WORK = 1_000_000
"""Turns of loops and calls in one rendering."""
_COPIES = 50
"""All values together may be this many times as long."""
_MAX_BITS = 4096
_WIDENING = ("center", "ljust", "rjust", "zfill", "expandtabs", "indent", "batch", "slice")
_INCLUDE_AT_LINE_END = re.compile(r"""(\{%[-+]?\s*include\s*["']([^"'\n]+)["'][\w ]*)%\}(?=\n)""")
_HUGE_WIDTH = re.compile(r"(%[-+ #]*|\{[^{}:]*:[^{}\d]*)(\d*\.)?\d{8}")


def _require_size(size: int) -> None:
    if size > MAX_CHARACTERS:
        raise TemplateError(f"it makes a text or list of over {MAX_CHARACTERS:,} characters. Shorten it or --history")


def _sized(value: Any) -> Any:
    if isinstance(value, str | list | tuple):
        _require_size(len(value))
    return value


def _require_modest(name: str, subject: Any, arguments: Iterable[Any]) -> None:
    """For operations whose result a small argument can make huge."""
    if name in _WIDENING:
        _require_size(max((number for number in arguments if isinstance(number, int)), default=0))
    elif name == "format" and isinstance(subject, str) and _HUGE_WIDTH.search(subject):
        _require_size(MAX_CHARACTERS + 1)


def _word_pieces(text: object) -> int:
    """AgentBench's measure of length. Up to seven letters count 1, as does any other sign but a space or line break."""
    runs = ((letters, "".join(run)) for letters, run in groupby(str(text), str.isalpha))
    return sum(-(-len(run) // 7) if letters else len(run) - run.count(" ") - run.count("\n") for letters, run in runs)


def _bounded_filter(name: str, function: Callable[..., Any]) -> Callable[..., Any]:
    @wraps(function)
    def bounded(subject: Any, *arguments: Any, **keywords: Any) -> Any:
        _require_modest(name, subject, (*arguments, *keywords.values()))
        return _sized(function(subject, *arguments, **keywords))

    return bounded


class _Generator(CodeGenerator):
    """The sandbox has no hook for loops and for `~`, so they get a filter."""

    def visit_Template(self, node: nodes.Template, frame: Frame | None = None) -> None:
        def through(name: str, value: Any) -> nodes.Expr:
            return nodes.Filter(value, name, [], [], None, None, lineno=value.lineno, environment=self.environment)

        for loop in list(node.find_all(nodes.For)):
            loop.iter = through("_counted", loop.iter)
        for concat in list(node.find_all(nodes.Concat)):
            concat.nodes = [through("_sized", part) for part in concat.nodes]
        super().visit_Template(node, frame)


class Sandbox(ImmutableSandboxedEnvironment):
    code_generator_class = _Generator
    intercepted_binops = frozenset(("*", "**", "+", "%"))

    def __init__(self, family: str, name: str, sources: Mapping[str, str]) -> None:
        """It loads nothing but `sources`, of which `name` is the one to render."""
        super().__init__(
            loader=FunctionLoader(self._load),
            extensions=[RoleTags],
            undefined=StrictUndefined,
            trim_blocks=True,
            lstrip_blocks=True,
            auto_reload=False,
            optimized=False,
        )
        self._family = family
        self._name = name
        self._sources = sources
        self._work = self._made = 0
        # Both draw unseeded random numbers, which would make a run impossible to repeat.
        del self.globals["lipsum"], self.filters["random"]
        self.filters |= {"_counted": self._counted, "_sized": _sized, "word_pieces": _word_pieces}
        for name in self.filters.keys() & {*_WIDENING, "format", "join", "replace"}:
            self.filters[name] = _bounded_filter(name, self.filters[name])

    def render(self, template: Template, values: Mapping[str, Any]) -> str:
        self._work = self._made = 0
        text, pieces = "", template.generate(values)
        while some := list(islice(pieces, 32)):
            text += "".join(some)
            _require_size(len(text))
        return text

    def join_path(self, template: str, parent: str) -> str:
        self._spend(1)
        key = file_key(template)
        return key if key in self._sources and key != self._name else builtin_name(template, self._family)

    def _load(self, name: str) -> tuple[str, str, None] | None:
        """Jinja drops the line break that ends a file and the one after a tag, so an included file would run on."""

        def keep_line_break(tag: re.Match[str]) -> str:
            key = file_key(tag[2])
            return f"{tag[1]}+%}}" if "." in key and key in self._sources and key != self._name else tag[0]

        source = self._sources.get(name)
        return None if source is None else (_INCLUDE_AT_LINE_END.sub(keep_line_break, source), name, None)

    def concat(self, pieces: Iterable[str]) -> str:  # pyright: ignore[reportIncompatibleVariableOverride]
        """Jinja joins the output of macros and `set` blocks with this."""
        pieces = list(pieces)
        _require_size(sum(map(len, pieces)))
        return "".join(pieces)

    def call(self, context: Context, function: Any, /, *arguments: Any, **keywords: Any) -> Any:  # pyright: ignore
        self._spend(1)
        subject = getattr(getattr(function, "__wrapped__", function), "__self__", None)
        _require_modest(getattr(function, "__name__", ""), subject, (*arguments, *keywords.values()))
        return self._kept(super().call(context, function, *arguments, **keywords))

    def call_binop(self, context: Context, operator: str, left: Any, right: Any) -> Any:
        if isinstance(left, int) and isinstance(right, int):
            bits = left.bit_length() * right if operator == "**" else left.bit_length() + right.bit_length()
            if bits > _MAX_BITS:
                raise TemplateError(f"it makes a number of over {_MAX_BITS:,} bits")
        elif operator == "*":
            many, times = (left, right) if isinstance(right, int) else (right, left)
            if isinstance(many, str | list | tuple) and isinstance(times, int):
                _require_size(len(many) * times)
        elif operator == "%":
            _require_modest("format", left, ())
        return self._kept(super().call_binop(context, operator, left, right))

    def _kept(self, value: Any) -> Any:
        """A `set` block or a macro holds on to what its loops make."""
        if isinstance(_sized(value), str | list | tuple):
            self._made += len(value)
            _require_size(self._made // _COPIES)
        return value

    def _counted(self, items: Iterable[Any]) -> list[Any]:
        items = list(items)
        self._spend(len(items))
        return items

    def _spend(self, work: int) -> None:
        self._work += work
        if self._work > MAX_WORK:
            raise TemplateError(f"it takes over {MAX_WORK:,} turns of loops and calls. Shorten its loops")
