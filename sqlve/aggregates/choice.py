"""Choose between elimination and the statement as it was written."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import partial

from sqlglot import exp

from sqlve.aggregates import profiles
from sqlve.aggregates.asking import STEP, Asker
from sqlve.aggregates.estimates import Size
from sqlve.aggregates.tree import Tree, as_written, best_tree
from sqlve.compiler.aggregates import samples
from sqlve.compiler.aggregates.expressions import tables_of
from sqlve.compiler.aggregates.factors import JoinFactor, JoinModel
from sqlve.compiler.aggregates.joins import Join, grouping_select
from sqlve.compiler.aggregates.rewrite import Rewrite, output_names
from sqlve.compiler.aggregates.splitting import Splitter
from sqlve.compiler.aggregates.statement import Statement, Unsuited
from sqlve.compiler.sql.dialects import Dialect
from sqlve.engines import Engine
from sqlve.errors import EngineError, InputError, TooLarge
from sqlve.planning import costs

MULTIPLYING = 2  # times the rows of all the tables
WORTH_A_LOOK = 3e7  # joined rows
FEW_ROWS = 1e13  # counts of no more are far from overflowing 64 bits, even if the estimate is well off


@dataclass(frozen=True)
class Eliminated:
    """`joined` estimates the rows of the engine's own largest join, and `names` are the answer's columns."""

    split: Splitter
    tree: Tree
    joined: float | None
    names: list[str]

    def text(
        self,
        dialect: Dialect,
        names: list[exp.Identifier] | None = None,
        is_vast: bool = False,
        spell: Callable[..., str] | None = None,
    ) -> str:
        """If `is_vast`, counts have the widest type, even in the answer."""
        join = self.split.model.join
        fits = (
            self.joined is not None and self.joined < FEW_ROWS and not is_vast and not dialect.hides_overflow
        )
        spell = spell or partial(join.statement.spelled, target=dialect)
        rewrite = Rewrite(self.split, self.tree.network, dialect, "BIGINT" if fits else "HUGEINT", spell)
        return rewrite.text(self.tree.root, names or output_names(join, self.names, dialect), is_vast)


def choose(statement: Statement, engine: Engine) -> Eliminated | str:
    """An elimination, or the reason for none. A fault in the statement is left for the engine to report."""
    try:
        return _eliminated(statement, engine)
    except Unsuited as reason:
        return str(reason)
    except RecursionError:
        return "its expressions are nested too deeply"
    except (EngineError, InputError, TooLarge) as error:
        return (
            f"the engine refused a part of it: {str(error).splitlines()[0].removeprefix(f'{STEP} failed: ')}"
        )


def _eliminated(statement: Statement, engine: Engine) -> Eliminated:
    asker = Asker(engine, statement)
    select = grouping_select(statement)
    if engine.alters_queries():
        raise Unsuited("the connection has settings that change what SQL means")
    join = Join(statement, select, asker)
    split = Splitter(JoinModel(join))
    joined, tree = _weighed(split, asker)
    floats = [term for term in dict.fromkeys(split.float_terms) if len(tables_of(term)) == 1]
    if engine.warehouse is None and any(asker.rows(samples.not_finite(split.model, t)) for t in floats):
        split = Splitter(JoinModel(join), splits_floats=False)
        joined, tree = _weighed(split, asker)
    cells = [cell for factor in split.model.factors.values() for cell in factor.variables.values()]
    cells += split.compared
    asker.require_plain_text(join, cells, split.model.types(cells))
    if engine.warehouse is not None:
        return Eliminated(split, tree, None, [])
    wanted = engine.columns(statement.as_written(), STEP)
    found = Eliminated(split, tree, joined, [name for name, _ in wanted])
    if engine.columns(exp.Var(this=found.text(engine.dialect)), STEP) != wanted:
        raise Unsuited("elimination would change the type of a column")
    return found


def _weighed(split: Splitter, asker: Asker) -> tuple[float, Tree]:
    """The rows of the engine's join, and a tree that is worth taking in its place."""
    model, gain = split.model, asker.engine.tuning.least_gain
    scopes = profiles.bundles(model, split.kept)
    if asker.engine.warehouse is not None:
        return 0, best_tree(model, split.kept, profiles.assumed(model, scopes))
    profiler = profiles.Profiler(model, scopes, asker)
    parts = profiler.joined_by_engine() if gain else [list(model.factors.values())]
    if not parts:
        raise Unsuited("the engine itself groups the tables before it joins them")

    def gaining(unsampled: float) -> tuple[float, Tree]:
        for factors, measured in profiler.rounds():
            profiler.measure(factors, measured)
            sizes = profiler.sizes
            joined, seconds = max(as_written(model, {f: sizes[f] for f in part}) for part in parts)
            if gain and joined <= MULTIPLYING * max(unsampled, _total(sizes)):
                raise Unsuited("its joins do not multiply rows, so there is nothing to gain")
        tree = best_tree(model, split.kept, sizes)
        if seconds < gain * (tree.seconds + unsampled * costs.GROUPED_ROW):
            raise Unsuited("elimination would handle nearly as many rows as the join itself")
        return as_written(model, sizes)[0], tree

    try:
        return gaining(0)
    except Unsuited:
        # A filter may keep just the commonest keys, which only a second look can tell.
        worst, likely = (as_written(model, sizes)[0] for sizes in (profiler.found, profiler.sizes))
        if worst < max(WORTH_A_LOOK, 10 * likely) or not profiler.narrow():
            raise
    return gaining(_total(profiler.found))


def _total(sizes: Mapping[JoinFactor, Size]) -> float:
    return sum(size.rows for size in sizes.values())
