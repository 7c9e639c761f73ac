"""Give each variable one type of label, whatever types its tables have."""

from collections.abc import Mapping, Sequence
from dataclasses import replace

from sqlve.compiler.queries.rows import null_of
from sqlve.compiler.tables.factor_tables import Source
from sqlve.compiler.tables.labels import LabelColumn, sql_type
from sqlve.model import Factor, Model, Rows
from sqlve.model.labels import WHOLE_DOUBLES, LabelType, State
from sqlve.model.variable import mixed_type_classes

_DOUBLE = LabelType("number", None)


def conform(
    model: Model, sources: Mapping[Factor, Source]
) -> tuple[dict[str, LabelType], dict[Factor, Source]]:
    """The type of each variable, and the sources with their keys read in those types."""
    columns: dict[str, dict[str, tuple[LabelColumn, Source]]] = {name: {} for name in model.variables}
    for factor, source in sorted(sources.items(), key=lambda item: not item[1].rows):
        for name, found in zip(factor.scope, () if _is_untyped(source) else source.labels):
            columns[name].setdefault(found.type, (found, source))
    types, compared = {}, {}
    listed = {id(variable.states): variable.states for variable in model.variables.values()}
    own = {key: LabelType.of(states) for key, states in listed.items() if states}  # many share their states
    for name, variable in model.variables.items():
        if columns[name] or not variable.states:
            types[name], compared[name] = _types(name, variable.states, name in model.open, columns[name])
        else:
            types[name] = compared[name] = own[id(variable.states)]
    caseless = {name for name, found in columns.items() if any(c.is_caseless for c, _ in found.values())}

    made: dict[object, Source] = {}  # a table that serves many factors stays one source
    conformed = {}
    for factor, source in sources.items():
        wanted = tuple(compared[name] for name in factor.scope)
        folded = tuple(name in caseless for name in factor.scope)
        if (key := (source, wanted, folded)) not in made:
            made[key] = replace(_conformed(source, wanted), caseless=folded)
        conformed[factor] = made[key]
    return types, conformed


def _types(
    name: str,
    states: Sequence[State] | None,
    is_open: bool,
    columns: Mapping[str, tuple[LabelColumn, Source]],
) -> tuple[LabelType, LabelType]:
    """The type of a variable's states, and the one that its columns are compared in."""
    places = {LabelType.of(states): "the model's other tables or domains"} if states else {}
    for found, source in columns.values():
        if source.rows or all(found.holds.type_class == other.type_class for other in places):
            places.setdefault(found.holds, source.factor.title)
    first, *others = places or [LabelType("text")]
    for other in others:
        if other.type_class != first.type_class:
            raise mixed_type_classes(name, {first.type_class: places[first], other.type_class: places[other]})
    if not others:
        return first, first
    common = LabelType("number", max(found.places or 0 for found in places))
    # Listed states stay as they are, so they can meet doubles only if engines compare them exactly.
    if _DOUBLE in places and (is_open or first == _DOUBLE or _are_small_integers(states or ())):
        common = _DOUBLE
    return common if is_open else first, common


def _are_small_integers(states: Sequence[State]) -> bool:
    return all(isinstance(state, int) and abs(state) <= WHOLE_DOUBLES for state in states)


def _is_untyped(source: Source) -> bool:
    return not source.rows and isinstance(source.factor.source, Rows)


def _conformed(source: Source, wanted: Sequence[LabelType]) -> Source:
    if _is_untyped(source):
        return replace(source, keys=tuple(null_of(_empty_type(kind)) for kind in wanted))
    read = [
        found.conformed(kind) if found.holds.type_class == kind.type_class else (found.key, None)
        for found, kind in zip(source.labels, wanted)
    ]
    return replace(source, keys=tuple(key for key, _ in read), inexact=tuple(changed for _, changed in read))


def _empty_type(kind: LabelType) -> str:
    return "INT" if kind == LabelType("number") else sql_type(kind)
