"""The questions that walk down the tree with many assignments at once."""

from collections.abc import Sequence

from sqlve.compiler.sql.syntax import Expr
from sqlve.compiler.steps.answers import Reading
from sqlve.compiler.steps.run import Run
from sqlve.compiler.walk.extend_assignments import FEW_ROWS, Enumerate
from sqlve.compiler.walk.listings import Listing
from sqlve.compiler.walk.recursive_walk import Strides
from sqlve.compiler.walk.walker import walk
from sqlve.errors import InputError, TooLarge
from sqlve.model import Model
from sqlve.planning.blocks import blocks, strides
from sqlve.planning.costs import Tuning
from sqlve.planning.steps import Relation, Step
from sqlve.questions.decode import require_assignment
from sqlve.questions.question import Solved, TableQuestion, table_of
from sqlve.results.table import Table
from sqlve.runtime.live_run import LiveRun
from sqlve.sources.binding import Binding

STRIDING_ROWS = 4096  # more assignments make a statement's own cost small, and a trail's large


class Walking(TableQuestion):
    """Many assignments of `variables`."""

    policy: Enumerate
    reading: Reading | None = None

    def answer(self, problems: Sequence[Solved]) -> Expr:
        """A script keeps a step for each bucket, for its reader."""
        ((run, root),) = problems
        steps = self.steps(run, root, 0)
        self._compute(run, root, steps)
        return self._walked(run, root, steps, Tuning(), None)

    def result(self, run: LiveRun, problems: Sequence[Solved], binding: Binding) -> Table:
        """A live run takes many buckets to a statement, as strides or else as blocks."""
        ((_, root),) = problems
        steps = self.steps(run, root, 0)
        striding = self._may_stride(run, steps)
        if not striding:
            steps = self.steps(run, root, self.policy.block_cells())
        self._compute(run, root, steps)
        count = self.checked_rows(run, root)
        found = self._strides(run, steps, count) if striding and count <= STRIDING_ROWS else None
        query = self._walked(run, root, steps, run.tuning, found)
        return table_of(run, query, self.variables, self.reading, self.is_count)

    def _compute(self, run: Run, root: Relation, steps: Sequence[Step]) -> None:
        run.compute([root, *(relation for step in steps for relation in step.inputs)])
        require_assignment(run, root, self.model, self.task)

    def _walked(
        self, run: Run, root: Relation, steps: list[Step], tuning: Tuning, found: Strides | None
    ) -> Expr:
        rows, layout = walk(run, steps, self.policy, tuning, strides=found)
        return self.finish(Listing(run, rows, layout, self.columns(run), self.policy.limit), root)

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

    def finish(self, listing: Listing, root: Relation) -> Expr:
        return listing.unordered()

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
