"""Reading a PDDL domain and a problem."""

from collections import defaultdict
from collections.abc import Mapping
from typing import NamedTuple

from .brackets import Form, read_form, typed_names, words
from .facts import Relation, Row
from .formulas import Case, Effect, FormulaReader
from .refusals import MAX_CASES, MAX_DEPTH, MAX_TYPES, excerpt, malformed, unsupported


class Schema(NamedTuple):
    """An action as it is written."""

    name: str
    parameters: dict[str, str]
    """The type of each, by its name as written."""
    variables: tuple[str, ...]
    """The parameters as the conditions and effects name them."""
    precondition: list[Case]
    effects: list[Effect]


class Domain(NamedTuple):
    name: str
    ancestors: dict[str, tuple[str, ...]]
    """For each type, those above it."""
    constants: dict[str, str]
    arities: dict[str, int]
    schemas: list[Schema]


class Problem(NamedTuple):
    types: dict[str, str]
    """The type of each id."""
    facts: dict[Relation, list[Row]]
    mentioned: set[str]
    """The ids that occur in a fact."""
    goal: list[Case]


def read_domain(source: str) -> Domain:
    name, sections = _sections(source, "domain", ":requirements :types :constants :predicates :functions :action")
    ancestors = _ancestors(typed_names(_only(sections, ":types")))
    arities = {"=": 2}
    for form in _only(sections, ":predicates"):
        match form:
            case [str(predicate), *_] if predicate.startswith("not_"):
                raise unsupported(f"a predicate whose name starts with not_, as {excerpt(predicate)} does")
            case [str(predicate), *parameters]:
                arities[predicate] = len(typed_names(parameters))
            case _:
                raise malformed(f"{excerpt(form)} is not a predicate")
    reader = FormulaReader(arities, ancestors)
    schemas: dict[str, Schema] = {}
    for form in sections[":action"]:
        schema = _schema(form, reader)
        if schemas.setdefault(schema.name, schema) is not schema:
            raise unsupported(f"two actions with the name {excerpt(schema.name)}")
    return Domain(name, ancestors, typed_names(_only(sections, ":constants")), arities, list(schemas.values()))


def read_problem(source: str, domain: Domain) -> Problem:
    _, sections = _sections(source, "problem", ":domain :requirements :objects :init :goal :metric")
    if _only(sections, ":domain") != [domain.name]:
        raise malformed(f"its problem is not for the domain {excerpt(domain.name)}")
    types = domain.constants | typed_names(_only(sections, ":objects"))
    for name, type_ in types.items():
        if type_ not in domain.ancestors:
            raise malformed(f"the type {excerpt(type_)} of {excerpt(name)} is not declared")
    facts = defaultdict(list)
    for form in _only(sections, ":init"):
        if not form or form[0] not in ("=", "not"):  # Numbers serve only costs, and what is not stated is false.
            predicate, *ids = words(form or [form])
            facts[predicate, len(ids)].append(tuple(ids))
    mentioned = {id_ for rows in facts.values() for row in rows for id_ in row}
    if undeclared := mentioned - types.keys():
        raise malformed(f"{excerpt(min(undeclared))} is not among its objects")
    reader = FormulaReader(domain.arities, domain.ancestors)
    match _only(sections, ":goal"):
        case [goal]:
            return Problem(types, facts, mentioned, reader.condition(goal, {}))
    raise malformed("its problem should have one :goal")


def _sections(source: str, kind: str, known: str) -> tuple[str, defaultdict[str, list[list[Form]]]]:
    match read_form(source):
        case ["define", [found, str(name)], *forms] if found == kind:
            pass
        case _:
            raise malformed(f"its {kind} should start with (define ({kind} NAME)")
    sections = defaultdict(list)
    for form in forms:
        match form:
            case [str(keyword), *content] if keyword in known.split():
                sections[keyword].append(content)
            case [str(keyword), *_]:
                raise unsupported(f"the PDDL construct {excerpt(keyword)}")
            case _:
                raise malformed(f"{excerpt(form)} is not a part of a {kind}")
    return name, sections


def _only(sections: Mapping[str, list[list[Form]]], keyword: str) -> list[Form]:
    first, *others = sections.get(keyword) or [[]]
    if others:
        raise malformed(f"its PDDL has {keyword} twice")
    return first


def _ancestors(parents: Mapping[str, str]) -> dict[str, tuple[str, ...]]:
    if len(parents) > MAX_TYPES:
        raise unsupported(f"more than {MAX_TYPES} types")
    ancestors = {}
    for type_ in ("object", *parents):
        line = [type_]
        while line[-1] != "object" and line[-1] in parents:
            line.append(parents[line[-1]])
            if len(line) > MAX_DEPTH:
                raise unsupported(f"types that form a circle or are nested more than {MAX_DEPTH} deep")
        ancestors[type_] = tuple(line[1:])
    return ancestors


def _schema(form: list[Form], reader: FormulaReader) -> Schema:
    keywords = words(form[1::2])
    fields = dict(zip(keywords, form[2::2], strict=False))
    if len(form) % 2 == 0 or len(fields) != len(keywords) or ":effect" not in fields or not isinstance(form[0], str):
        raise malformed(f"the action {excerpt(form)} should have a name, :parameters, :precondition and :effect")
    if others := fields.keys() - {":parameters", ":precondition", ":effect"}:
        raise unsupported(f"the PDDL construct {excerpt(min(others))}")
    parameters = fields.get(":parameters", [])
    scope, typed = reader.declare(parameters, {})
    precondition = reader.both(typed, reader.condition(fields.get(":precondition") or ["and"], scope))
    effects = list(reader.effects(fields[":effect"] or ["and"], scope, [Case()], conditional=False))
    if len(effects) > MAX_CASES:
        raise unsupported(f"an action with more than {MAX_CASES} effects")
    return Schema(form[0], typed_names(parameters), tuple(scope.values()), precondition, effects)
