"""The questions that walk down the tree with many assignments at once."""

from collections.abc import Sequence

from sqlglot import exp

from sqlve.compiler.sql.syntax import Expr, select
from sqlve.compiler.steps import answers
from sqlve.compiler.steps.answers import Reading
from sqlve.compiler.steps.lowering import state_order
from sqlve.compiler.steps.run import Run
from sqlve.compiler.walk.extend_assignments import FEW_ROWS, Enumerate
from sqlve.compiler.walk.recursive_walk import Strides
from sqlve.compiler.walk.walker import walk
from sqlve.errors import InputError, TooLarge
from sqlve.model import Model
from sqlve.planning.blocks import blocks, strides
from sqlve.planning.costs import Tuning
from sqlve.planning.steps import Relation, Step
from sqlve.questions.decode import require_assignment
from sqlve.questions.question import Solved, TableQuestion
from sqlve.runtime.live_run import LiveRun

SORTED_VARIABLES = 256  # rows that tie on so many come in the order of their keys, which is quicker
STRIDING_ROWS = 4096  # more assignments make a statement's own cost small, and a trail's large


class Walking(TableQuestion):
    """Many assignments of `variables`."""

    policy: Enumerate
    reading: Reading | None = None

    def answer(self, problems: Sequence[Solved]) -> Expr:
        ((run, root),) = problems
        steps = self.steps(run, root, 0)
        striding = isinstance(run, LiveRun) and self._may_stride(run, steps)
        if isinstance(run, LiveRun) and not striding:  # a script keeps a step for each bucket, for its reader
            steps = self.steps(run, root, self.policy.block_cells())
        run.compute([root, *(relation for step in steps for relation in step.inputs)])
        require_assignment(run, root, self.model, self.task)
        tuning, found = Tuning(), None
        if isinstance(run, LiveRun):
            tuning, count = run.tuning, self.checked_rows(run, root)
            found = self._strides(run, steps, count) if striding and count <= STRIDING_ROWS else None
        rows, layout = walk(run, steps, self.policy, tuning, strides=found)
        outputs, joins = answers.labelled(run, rows, layout, self.columns(run))
        query = select(outputs, rows.query, joins=joins, limit=self.policy.limit)
        by_state = state_order(sorted(rows.scope)[:SORTED_VARIABLES], layout, "t")
        rest = layout.keys(frozenset(sorted(rows.scope)[SORTED_VARIABLES:]), [("t", rows.scope)])
        return self.finish(query, run, root, [*by_state, *rest.values()])

    def steps(self, run: Run, root: Relation, cells: float) -> list[Step]:
        return blocks(root, self.task.op, run.network, cells)

    def _may_stride(self, run: LiveRun, steps: Sequence[Step]) -> bool:
        few = (self.policy.limit or 0) <= STRIDING_ROWS
        return few and run.tuning.levels > 1 and len(steps) >= run.tuning.stride_steps

    def _strides(self, run: LiveRun, steps: Sequence[Step], rows: float) -> Strides | None:
        def is_small(step: Step) -> bool:
            fields = [run.layout.fields.get(variable) for variable in step.cluster]
            bits = sum(field.mask.bit_count() if field else 64 for field in fields)
            tried = rows * step.work / max(step.rows, 1)
            is_plain = len(step.inputs) <= 2 and not any(relation.is_filter for relation in step.inputs)
            return is_plain and bits <= 62 and step.work <= FEW_ROWS and tried <= 10 * FEW_ROWS

        longest = int(min(max(30_000 / max(rows, 1), 32), run.tuning.levels))
        groups = strides(steps, set(filter(is_small, steps)), run.tuning.stride_steps, longest)
        inputs = dict.fromkeys(r for group in groups if len(group) > 1 for step in group for r in step.inputs)
        if not inputs:
            return None
        run.pool.bring(inputs, run.view)
        return Strides(run, groups, self.policy, run.pool, run.number, run.scratch.upload)

    def finish(self, query: exp.Select, run: Run, root: Relation, by_state: list[Expr]) -> Expr:
        return query

    def expected_rows(self, run: LiveRun, root: Relation) -> float:
        return float("inf") if self.policy.limit is None else float(self.policy.limit)

    def checked_rows(self, run: LiveRun, root: Relation) -> float:
        rows = self.expected_rows(run, root)
        cells = rows * len(self.variables)
        if cells > run.engine.max_work or 8 * cells > run.engine.max_disk:
            raise TooLarge(
                f"the answer has about {rows:.1e} rows of {len(self.variables)} variables; ask for fewer",
                self.variables,
            )
        return rows


def listed_variables(model: Model) -> tuple[str, ...]:
    if model.over == ():
        raise InputError("the model ranges over no variables, so its rows have no columns; use count")
    return model.over or tuple(model.variables)
