"""Many small steps in one statement.

Small relations share the table `cells(f, k0.., v)`, where `f` numbers the relation. A row of the table
`steps` says which two of them a step joins, on which bits, and which bits it keeps. One fixed
statement then runs all the steps of a batch.
"""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass
from itertools import chain
from typing import Any

import numpy as np
from numpy.typing import NDArray
from sqlglot import exp

from sqlve.compiler.algebra.digits import Digits
from sqlve.compiler.algebra.numbers import Logs, Numbers, Value
from sqlve.compiler.sql.syntax import (
    Expr,
    bit_or,
    call,
    column,
    columns,
    equal,
    fill,
    join,
    label_text,
    literal,
    masked,
    multiply,
    over,
    select,
    table,
)
from sqlve.compiler.steps.layout import Layout
from sqlve.compiler.steps.views import View, converted, flat, keys_of, lifted
from sqlve.model import Rows
from sqlve.planning.steps import Leaf, Op, Pick, Relation, Scope, Step

ONE = 0  # the relation that is one, and so the second input of a step that has a single one


@dataclass
class Pool:
    cells: Expr
    layout: Layout
    numbers: Numbers

    @property
    def words(self) -> range:
        return range(self.layout.words)

    def view(self, number: int, scope: Scope, rows: float) -> View:
        """One relation of the pool."""
        keys = self.layout.keys(scope, [("t", scope)])
        outputs = keys | columns(self.numbers.columns, "t")
        # The limit cuts nothing. It tells the optimizer how small this side of a join is.
        most = self.layout.network.cells(scope)
        limit = (
            int(most)
            if most < 1e6 and not self.numbers.spans_rows and not _has_ruled_out(scope, self.layout)
            else None
        )
        query = select(outputs, self.cells, where=[equal(column("f", "t"), literal(number))], limit=limit)
        return View(query, scope, self.numbers, rows, sparse=rows < most)

    def rows_of(self, number: int, view: View) -> exp.Select:
        """A relation that was computed on its own, as rows of the pool."""
        view = converted(flat(view, self.layout), self.numbers, self.layout)
        keys = {f"k{word}": literal(0) for word in self.words} | keys_of(view, self.layout)
        return select({"f": literal(number), **keys, **columns(self.numbers.columns, "t")}, view.query)

    def loaded(self, cells: Expr, raw: Numbers) -> exp.Select:
        """Rows of the pool from those of `cells_table`, whose values have the form `raw`."""
        one = self.numbers.one()
        value = {
            name: fill("CASE WHEN weighted THEN :v ELSE :one END", v=cell, one=one[name])
            for name, cell in lifted(column("v"), raw, self.numbers).items()
        }
        return select(columns(["f", *(f"k{word}" for word in self.words)]) | value, cells)

    def shared(self, leaf: Leaf, rows: Expr, uses: Expr, raw: Numbers) -> exp.Select:
        """Rows of the pool for all the leaves of `uses_table`, which are like `leaf` and read `rows`."""
        packed = [index for index, variable in enumerate(leaf.variables) if variable in leaf.scope]
        fixed = [f"c{index}" for index in range(len(leaf.variables)) if index not in packed]
        keys = {
            f"k{word}": bit_or(
                [multiply([column(f"c{i}", "t"), column(f"unit{i}_{word}", "u")]) for i in packed]
            )
            for word in self.words
        }
        value = lifted(column("v", "t"), raw, self.numbers)
        on = [equal(column(name, "t"), column(name, "u")) for name in fixed]
        return select({"f": column("f", "u"), **keys, **value}, rows, joins=[join(uses, "u", on)])

    def keys_from(self, number: int) -> exp.Select:
        """The keys of the relations from a number on."""
        outputs = columns(["f", *(f"k{word}" for word in self.words)])
        return select(outputs, self.cells, where=[fill("f >= :number", number=number)])

    def by_state(self, asked: Expr, states: Expr) -> exp.Select:
        """The value at each state of variables whose beliefs are in the pool, or NULL."""
        key = bit_or([column(f"k{word}", "t") for word in self.words])
        on = [fill("t.f = a.f"), equal(key, fill("(s.code - a.observed) * a.unit"))]
        outputs = {
            "position": column("position", "a"),
            "code": column("code", "s"),
            "variable": column("variable", "a"),
        }
        outputs |= {
            "state": label_text(column("label", "s")),
            **columns(self.numbers.columns, "t"),
        }
        joins = [join(states, "s", [fill("s.domain = a.domain")]), join(self.cells, "t", on, "LEFT")]
        return select(outputs, asked, "a", joins)

    def summary(self, numbers: Sequence[int]) -> exp.Select:
        """For each of some relations: its number, its rows, and the least and greatest logarithm in it."""
        low = fill("MIN(v)") if isinstance(self.numbers, Logs) else literal(0.0)
        high = call("MAX", self.numbers.log(column("v"))) if isinstance(self.numbers, Logs | Digits) else low
        where = fill("f IN (:numbers)", numbers=[literal(number) for number in numbers])
        outputs = {"f": column("f"), "n": fill("COUNT(*)"), "low": low, "high": high}
        return select(outputs, self.cells, where=[where], group=[column("f")])

    def sums(self, mapping: Expr, op: Op) -> exp.Select:
        """Each relation `f` of a table of pairs, as the total of its relations `part`."""
        keys = {"f": column("f", "m"), **columns((f"k{word}" for word in self.words), "t")}
        rows = select({}, self.cells, joins=[join(mapping, "m", [fill("m.part = t.f")])])
        return self.numbers.total(op, rows, keys, columns(self.numbers.columns, "t"))

    def cut_to(self, numbers: Expr) -> Expr:
        """Delete the relations that are not in a table of numbers."""
        return fill(
            "DELETE FROM :cells WHERE f NOT IN (SELECT f FROM :numbers AS n)",
            cells=self.cells,
            numbers=numbers,
        )

    def results(self, steps: Expr, first: int, levels: Sequence[Sequence[Step]], few: bool) -> Expr:
        """The rows that some levels make. They are the batches of `steps` from `first` on.

        Planning a statement takes ten times as long as running a small level, so levels recurse.
        The recursion ends early at an empty level, but then the whole model is zero.
        """
        like = levels[0][0]
        if len(levels) == 1:
            return self.level(steps, literal(first), like, few)
        names = ["f", *(f"k{word}" for word in self.words), *self.numbers.columns]
        ours = select(
            {},
            steps,
            where=[fill("batch BETWEEN :first AND :last", first=first, last=first + len(levels) - 1)],
        )
        following = fill("(SELECT MAX(batch) + 1 FROM made)")
        made = Pool(table("recurring", "made"), self.layout, self.numbers)
        return fill(
            """
            WITH RECURSIVE ours AS MATERIALIZED (:ours), made AS (
                SELECT :names, :first - 1 AS batch FROM :cells AS c
                WHERE f IN (SELECT UNNEST([a, b, given]) FROM ours)
                UNION ALL
                SELECT :names, :following FROM :level AS l
            )
            SELECT :names FROM made WHERE batch >= :first
            """,
            ours=ours,
            names=list(columns(names).values()),
            first=first,
            cells=self.cells,
            following=following,
            level=made.level(table("ours"), following, like, few),
        )

    def level(self, steps: Expr, batch: Expr, like: Step, few: bool) -> exp.Select:
        """The rows that one batch makes. All its steps are of the kind of `like`."""
        if isinstance(like, Pick):
            return self._picks(steps, batch, like.op)
        return self._batch(steps, batch, like.op, few)

    def extensions(self, steps: Expr) -> exp.Select:
        """The joins of the first batch of `steps`, with nothing marginalized."""
        rows = self._joined(steps, literal(0), picking=False, restricting=False)
        keys = {"f": column("f", "a")} | {f"k{word}": self._key(word) for word in self.words}
        rows.set("expressions", select({**keys, **self._value()}).expressions)
        return rows

    def _batch(self, steps: Expr, number: Expr, op: Op, few: bool) -> exp.Select:
        rows = self._joined(steps, number, picking=False, restricting=op is Op.RESTRICT)
        keys = {"f": column("f", "a")} | {
            f"k{w}": masked(self._key(w), column(f"kept{w}", "a")) for w in self.words
        }
        if op is Op.RESTRICT:
            rows.set("expressions", select(keys | columns(self.numbers.columns, "a")).expressions)
            return rows
        return self.numbers.total(op, rows, keys, self._value(), few)

    def _picks(self, steps: Expr, number: Expr, op: Op) -> exp.Select:
        """Ties go to the lowest key."""
        rows = self._joined(steps, number, picking=True, restricting=False)
        keys = {f"k{word}": self._key(word) for word in self.words}
        top = over(call(op.name, self._value()["v"]), [column("f", "a")])
        rows.set(
            "expressions", select({"f": column("f", "a"), **keys, **self._value(), "top": top}).expressions
        )
        lowest = {
            name: call("ARG_MIN", column(name), exp.Tuple(expressions=[*columns(keys).values()]))
            for name in keys
        }
        if len(keys) == 1:
            lowest = {name: call("MIN", column(name)) for name in keys}
        best = [self.numbers.ties(column("v"), column("top"))]
        return select(
            {"f": column("f"), **lowest, "v": call(op.name, column("v"))},
            rows,
            where=best,
            group=[column("f")],
        )

    def _key(self, word: int) -> Expr:
        return bit_or([column(f"k{word}", "a"), column(f"k{word}", "b")])

    def _value(self) -> Value:
        return self.numbers.times([columns(self.numbers.columns, side) for side in "ab"])

    def _joined(self, steps: Expr, number: Expr, picking: bool, restricting: bool) -> exp.Select:
        """Each side meets its steps first, so that the masked key is a plain hash key in the last join."""
        sides = []
        for side in "ab":
            outputs = {"f": column("f", "s")} | columns(self.numbers.columns, "c")
            joins = [join(self.cells, "c", [equal(column("f", "c"), column(side, "s"))])]
            where = [equal(column("batch", "s"), number)]
            if picking:
                joins.insert(0, join(self.cells, "g", [equal(column("f", "g"), column("given", "s"))]))
            for word in self.words:
                key = column(f"k{word}", "c")
                outputs |= {f"k{word}": key, f"j{word}": masked(key, column(f"shared{word}", "s"))}
                outputs[f"kept{word}"] = column(f"kept{word}", "s")
                if picking:
                    fixed = column(f"fixed_{side}{word}", "s")
                    where.append(equal(masked(key, fixed), masked(column(f"k{word}", "g"), fixed)))
            if restricting and side == "b":
                where += self.numbers.first_rows("c")
            sides.append(select(outputs, steps, "s", joins, where))
        on = [
            equal(column(name, "a"), column(name, "b"))
            for name in ["f", *(f"j{word}" for word in self.words)]
        ]
        return select({}, sides[0], "a", [join(sides[1], "b", on)])


def _has_ruled_out(scope: Scope, layout: Layout) -> bool:
    """A table that was read in place may still have rows on states that were ruled out."""
    return not layout.network.live.keys().isdisjoint(scope)


def steps_table(
    batches: Mapping[Step, int], number: Mapping[Relation, int], layout: Layout
) -> dict[str, Any]:
    """The rows of `steps`, from the batch of each step."""
    scopes: dict[Scope, int] = {frozenset(): 0}
    place = scopes.setdefault
    plain: list[int] = []
    for step, batch in batches.items():
        a, *rest = step.inputs
        given, fixed = ONE, 0
        if isinstance(step, Pick) and step.given is not None:
            given, fixed = number[step.given], place(step.on, len(scopes))
        plain += (batch, number[step], number[a], number[rest[0]] if rest else ONE, given, fixed)
        in_b = place(rest[0].scope, len(scopes)) if rest else 0
        plain += (place(a.scope, len(scopes)), in_b, place(step.scope, len(scopes)))
    rows = np.array(plain, np.int32).reshape(-1, 9)
    rows = rows[rows[:, 0].argsort(kind="stable")]
    table: dict[str, Any] = dict(zip(("batch", "f", "a", "b", "given"), rows.T))
    for word, masks in enumerate(_masks(scopes, layout)):
        known, first, second, kept = masks[rows[:, 5:].T]
        found = {"shared": first & second, "kept": kept, "fixed_a": first & known, "fixed_b": second & known}
        table |= {f"{name}{word}": bits for name, bits in found.items()}
    return table


def _masks(scopes: Collection[Scope], layout: Layout) -> NDArray[np.int64]:
    """For each key word, the bits that each scope takes."""
    fields = np.zeros((len(layout.network.names), 3), np.int64)
    fields[list(layout.fields)] = np.array(list(layout.fields.values()), np.int64).reshape(-1, 3)
    word, _, mask = fields[np.fromiter(chain.from_iterable(scopes), np.intp)].T
    masks = np.zeros((layout.words, len(scopes)), np.int64)
    np.add.at(masks, (word, np.repeat(np.arange(len(scopes)), list(map(len, scopes)))), mask)
    return masks


def cells_table(leaves: Sequence[Leaf], number: Mapping[Relation, int], layout: Layout) -> dict[str, Any]:
    """Tables from memory as rows of the pool. `v` is as the table has it, and counts if `weighted`."""
    tables = [leaf.table for leaf in leaves if isinstance(leaf.table, Rows)]
    sizes = np.array([len(rows) for rows in tables])
    arities = np.repeat([len(leaf.variables) for leaf in leaves], sizes)
    # One entry for each cell of each row: its code, its row, and the field of its column.
    codes = np.concatenate([rows.codes.ravel() for rows in tables]).astype(np.int64)
    row = np.repeat(np.arange(len(arities)), arities)
    fields = np.array([layout.fields[v][:2] for leaf in leaves for v in leaf.variables], np.int64).reshape(
        -1, 2
    )
    first_field = np.repeat(np.cumsum([0] + [len(leaf.variables) for leaf in leaves[:-1]]), sizes)
    word, shift = fields[np.arange(len(row)) + (first_field - np.cumsum(arities) + arities)[row]].T
    keys = np.zeros((layout.words, len(arities)), np.int64)
    np.add.at(keys.ravel(), word * len(arities) + row, codes << shift)
    values = [
        rows.values if leaf.weighted and rows.values is not None else np.ones(len(rows), np.int8)
        for leaf, rows in zip(leaves, tables)
    ]
    if any(found.dtype == float for found in values):
        values = [found.astype(float, copy=False) for found in values]
    return {
        "f": np.repeat(np.array([number[leaf] for leaf in leaves], np.int32), sizes),
        **{f"k{index}": words for index, words in enumerate(keys)},
        "v": np.concatenate(values),
        "weighted": np.repeat([leaf.weighted for leaf in leaves], sizes),
    }


def uses_table(leaves: Sequence[Leaf], number: Mapping[Relation, int], layout: Layout) -> dict[str, Any]:
    """How each of many leaves reads one table: each column's place in the key, or its observed code."""
    observed = layout.network.observed
    uses: dict[str, Any] = {"f": [number[leaf] for leaf in leaves]}
    for index, variable in enumerate(leaves[0].variables):
        variables = [leaf.variables[index] for leaf in leaves]
        if variable in observed:
            uses[f"c{index}"] = [observed[variable] for variable in variables]
            continue
        fields = [layout.fields[variable] for variable in variables]
        for word in range(layout.words):
            uses[f"unit{index}_{word}"] = [(field.word == word) << field.shift for field in fields]
    return uses
