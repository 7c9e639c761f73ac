"""DuckDB gives each part of an expression its values, whichever engine answers the question."""

from collections.abc import Sequence
from contextlib import ExitStack
from math import prod
from typing import Any

import numpy as np
import pyarrow as pa

from sqlve.compiler.queries.states import evaluated
from sqlve.compiler.sql.syntax import Expr
from sqlve.compiler.sql.translate_predicates import true_division
from sqlve.engines import Scratch, connect
from sqlve.errors import EngineError
from sqlve.model.rows import Codes
from sqlve.planning.rules.parts import MOST_CELLS, Part, Unfit

FEW_VALUES = 16  # so few are shared among the parts that have them, which then share their tables
_WHOLE_HUGEINT = pa.decimal128(38, 0)  # it would come back as a decimal, which divides differently
_KEPT_EXACTLY = (
    *(pa.types.is_boolean, pa.types.is_integer, pa.types.is_floating, pa.types.is_decimal),
    *(pa.types.is_string, pa.types.is_large_string, pa.types.is_date, pa.types.is_timestamp),
)


class Evaluator(ExitStack):
    """It has a connection of its own, since an error would end the transaction that a question is in.

    That opens when it is first needed, and closes at the end of each `with`.
    """

    def __init__(self) -> None:
        super().__init__()
        self._tables: dict[object, tuple[pa.Array, Codes, Sequence[Part]]] = {}
        self._shared: dict[object, pa.Array] = {}
        self._scratch: Scratch | None = None

    def _opened(self) -> Scratch:
        if self._scratch is None:
            self._scratch = self.enter_context(Scratch(self.enter_context(connect())))
            self.callback(setattr, self, "_scratch", None)
        return self._scratch

    def part(self, form: Expr, inputs: Sequence[Part]) -> Part:
        """An expression on the columns `s0.label`, `s1.label` and so on, which hold the inputs' values."""
        if (key := (form.sql("duckdb"), *(id(part.values) for part in inputs))) not in self._tables:
            self._tables[key] = *self._table(form, inputs), inputs  # which keeps their ids from reuse
        values, table, _ = self._tables[key]
        return Part(values, tuple(inputs), table)

    def _table(self, form: Expr, inputs: Sequence[Part]) -> tuple[pa.Array, Codes]:
        shape = [len(part.values) for part in inputs]
        if not 0 < prod(shape) <= MOST_CELLS:
            raise Unfit
        scratch = self._opened()
        operands = [
            scratch.upload({"code": np.arange(size), "label": part.values}, once=True)
            for size, part in zip(shape, inputs)
        ]
        try:
            (cells,) = scratch.engine.arrow(evaluated(true_division(form), operands), "a rule").columns
        except EngineError as error:
            raise Unfit(str(error.__cause__).splitlines()[0]) from None
        if len(cells) != prod(shape):
            raise Unfit("it does not give one value")
        if not any(test(cells.type) for test in _KEPT_EXACTLY):
            raise Unfit(f"its values are of the type {cells.type}")
        coded: Any = cells.combine_chunks().dictionary_encode("encode")
        values = coded.dictionary
        if len(values) <= FEW_VALUES:
            values = self._shared.setdefault((values.type, repr(values.to_pylist())), values)
        return values, np.from_dlpack(coded.indices).astype(np.int32).reshape(shape)


def keeps_its_type(part: Part) -> bool:
    """Whether the part's values mean to another expression what they meant in their own."""
    return not isinstance(part.values, pa.Array) or not part.values.type.equals(_WHOLE_HUGEINT)


def listed(part: Part) -> list[Any]:
    """A part's values as Python's."""
    if isinstance(part.values, pa.Array):
        return list(part.values.to_pylist())
    return list(part.values.tolist() if isinstance(part.values, np.ndarray) else part.values)
