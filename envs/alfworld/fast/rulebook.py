"""A domain and a grammar, compiled and checked against each other. Games in one process share the compiled parts."""

from functools import lru_cache, partial

from .actions import Action, is_certain
from .facts import Relation, Row
from .grammar import read_grammar
from .pddl import read_domain
from .queries import Query, Scope, Variable
from .refusals import MAX_GRAMMAR_CHARACTERS, excerpt, malformed, unsupported
from .search import relations
from .text import LIST_SYMBOLS, Narrator, Use, Writer, compile_text


class CompiledDomain:
    """It also keeps the texts compiled for it, one by one: no two grammars are equal, as each holds its task."""

    def __init__(self, source: str) -> None:
        self.domain = domain = read_domain(source)
        effects = [(schema, effect) for schema in domain.schemas for effect in schema.effects]
        self.changing = {effect.atom.predicate for _, effect in effects}
        # Fast Downward drops an action that has no effects.
        self.actions = [Action(schema, self.changing) for schema in domain.schemas if schema.effects]
        self.relations = relations(case for schema in domain.schemas for case in schema.precondition)
        self.query = lru_cache(1024)(partial(Query, ancestors=domain.ancestors))
        self.text = lru_cache(1024)(partial(compile_text, query=self.query))

        # TextWorld's grammar sees a copy of the facts, to which it applies every effect that Fast Downward kept,
        # whether or not its condition holds. A deleted fact leaves a `not_` fact there.
        self.unreadable: dict[Relation, str] = {}
        for schema, effect in effects:
            predicate, arity = effect.atom.relation
            if effect.conditional:
                self.unreadable[predicate, arity] = self.unreadable[f"not_{predicate}", arity] = "a `when` changes"
            elif not all(is_certain(effect, case) for case in schema.precondition):
                self.unreadable[f"not_{predicate}", arity] = "an action deletes without requiring it"


_compile_domain = lru_cache(4)(CompiledDomain)


def _remembered(write: Writer) -> Writer:
    """For a text of names alone, such as a command. It is written again after every step."""
    written: dict[Row, str] = {}

    def remembered(narrator: Narrator, row: Row) -> str:
        if row not in written:
            written[row] = write(narrator, row)
        return written[row]

    return remembered


class Rulebook:
    """Everything of one game but its problem. Making one refuses what the fast engine cannot play."""

    def __init__(self, domain: str, grammar: str) -> None:
        self.compiled = _compile_domain(domain)
        self.relations = set(self.compiled.relations)
        """What the preconditions and the texts read."""
        self.rules: dict[Use, list[tuple[Query | None, Writer]]] = {}
        self._grammar = read_grammar(grammar)
        self._waiting: list[Use] = []
        self._characters = 0
        self.intro = self._text("#intro#", ())
        self.actions: list[tuple[Action, Writer, Writer]] = []
        """Each with its command and its feedback."""
        for action in self.compiled.actions:
            name, parameters = action.schema.name, action.schema.parameters
            if name not in self._grammar.actions:
                raise malformed(f"its grammar lacks the action {excerpt(name)}")
            scope = tuple(Variable(name.strip("?"), type_, is_parameter=True) for name, type_ in parameters.items())
            template, feedback = self._grammar.actions[name]
            self.actions.append((action, self._text(template, scope), self._text(feedback, scope)))
        self._link()

    def _link(self) -> None:
        """Compile the rules that the texts lead to. A grammar may keep others for actions that are gone."""
        while self._waiting:
            symbol, scope = use = self._waiting.pop()
            if use in self.rules:
                continue
            rules = self._grammar.rules.get(symbol, [])
            if not rules and symbol not in LIST_SYMBOLS:
                raise malformed(f"its grammar has no rule for {excerpt(symbol)}")
            self.rules[use] = [(self._query(condition, scope), self._text(text, scope)) for condition, text in rules]

    def _text(self, source: str, scope: Scope) -> Writer:
        self._count(source)
        text = self.compiled.text(source, scope)
        self._waiting += text.uses
        self._reads(text.relations)
        return text.write if text.uses or text.relations else _remembered(text.write)

    def _query(self, source: str, scope: Scope) -> Query | None:
        if not source:
            return None
        self._count(source)
        query = self.compiled.query(source, scope)
        self._reads(query.relations)
        return query

    def _count(self, source: str) -> None:
        self._characters += len(source) + 1
        if self._characters > MAX_GRAMMAR_CHARACTERS:
            raise unsupported(f"a grammar whose rules in use have more than {MAX_GRAMMAR_CHARACTERS:,} characters")

    def _reads(self, read: frozenset[Relation] | set[Relation]) -> None:
        self.relations |= read
        if refused := read & self.compiled.unreadable.keys():
            predicate, _ = relation = min(refused)
            reason = self.compiled.unreadable[relation]
            raise unsupported(f"a grammar condition on {excerpt(predicate)}, a fact that {reason}")
