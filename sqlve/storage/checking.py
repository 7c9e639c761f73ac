"""Find all the problems of a model, where a question stops at the first."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from typing import Any

from sqlve.compiler.tables.factor_tables import Check, Source
from sqlve.engines import Scratch, engine_for
from sqlve.errors import InputError
from sqlve.formats.faults import Several
from sqlve.formats.files import PathLike, as_path, naming
from sqlve.model import Factor, Kind, Model, Stored
from sqlve.model.kinds.structure import Structure
from sqlve.runtime.structured import spell_out_noisy
from sqlve.sources.binding import Binding
from sqlve.sources.live_catalog import LiveCatalog
from sqlve.sources.predicates import is_rule
from sqlve.storage.descriptions import Description, describe
from sqlve.storage.models import format_of, read


class _Noting(LiveCatalog):
    """Notes each fault in a table's rows, and goes on."""

    def __init__(self, scratch: Scratch, factors: Iterable[Factor], problems: list[str]) -> None:
        super().__init__(scratch, factors)
        self.problems = problems

    def can_read(self, factor: Factor) -> bool:
        noted = len(self.problems)
        try:
            if isinstance(factor.source, Stored):
                self.source(factor)
        except InputError as error:
            if len(self.problems) == noted:  # or else it only follows from what was noted
                self.problems.append(str(error))
            return False
        return True

    def refuse(self, source: Source, checks: Iterable[Check]) -> None:
        for found in checks:
            try:
                super().refuse(source, [found])
            except InputError as error:
                self.problems.append(str(error))


def check(model: Model | PathLike, format: str | None = None, *, engine: Any = None) -> list[str]:
    """Every problem of a model or of a model file. A sound model has none.

    >>> check(rain)
    []
    """
    try:
        if not isinstance(model, Model):
            with naming(path := as_path(model)):
                if format_of(path, format) == "toml":
                    return _problems(describe(path), engine)
            model = read(path, format, engine=engine)
    except InputError as error:
        return error.problems if isinstance(error, Several) else [str(error)]
    return _problems(Description(list(model.factors), model.domains, None, model.upper_bound, []), engine)


def _problems(described: Description, engine: Any) -> list[str]:
    with Scratch(engine_for(engine)) as scratch:
        scratch.engine.require_rows()
        problems = list(described.problems)
        catalog = _Noting(scratch, described.factors, problems)
        readable = [factor for factor in described.factors if catalog.can_read(factor)]
        problems += _repeated_children(described.factors)
        is_whole = not described.problems and len(readable) == len(described.factors)
        factors = readable if is_whole else _with_known_states(readable, described.domains)
        over = described.over if is_whole else None
        try:
            model = Model(factors, described.domains, over, described.upper_bound)
            binding = Binding(model, scratch, catalog)
        except InputError as error:
            problems.append(str(error))
            for factor in factors:  # they do not fit together, but each can still be checked alone
                with suppress(InputError):
                    Binding(Model([factor], described.domains), scratch, catalog)
        else:
            for position in (at for at, f in enumerate(factors) if is_rule(f) or f.kind is Kind.NOISY_MAX):
                try:
                    spell_out_noisy(binding.network([], [position]), binding, can_sum=True)
                except InputError as error:
                    problems.append(str(error))
    return list(dict.fromkeys(problems))


def _repeated_children(factors: Iterable[Factor]) -> Iterator[str]:
    """The product of two conditional tables for one child is no conditional distribution."""
    first: dict[str, Factor] = {}
    for factor in factors:
        if factor.child in first:
            yield f"{factor.child} has two conditional tables, {first[factor.child]} and {factor}; keep one"
        elif factor.child is not None:
            first[factor.child] = factor


def _with_known_states(factors: Sequence[Factor], domains: Mapping[str, Any]) -> list[Factor]:
    """That a variable has no states is no problem of its own, if their table could not be read."""
    known = {*domains, *(name for factor in factors if factor.lists_states for name in factor.scope)}
    known |= {
        name
        for factor in factors
        for column, name in enumerate(factor.scope)
        if isinstance(factor.source, Structure) and factor.source.listed(column)
    }
    return [factor for factor in factors if known.issuperset(factor.scope)]
