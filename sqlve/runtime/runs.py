"""Where every run is made."""

from typing import TYPE_CHECKING, TypeAlias

from sqlve.compiler.algebra.semirings import Arithmetic
from sqlve.compiler.export.script import Script, ScriptRun
from sqlve.compiler.steps.layout import Layout
from sqlve.compiler.steps.run import Run
from sqlve.planning.steps import Relation
from sqlve.runtime.adaptive_run import AdaptiveRun
from sqlve.runtime.live_run import LiveRun
from sqlve.sources.live_catalog import LiveCatalog

if TYPE_CHECKING:
    from sqlve.runtime.problem import Problem

Solved: TypeAlias = tuple[Run, Relation]  # a run, and the root of the tree that it is to compute
TRIAL_ROWS = 1e8  # a problem that is on trial is given up after so many
LINE_TRIAL_ROWS = 1e9  # long rules rule out far more rows than their estimates allow for


def live_run(problem: "Problem", catalog: LiveCatalog | None = None) -> LiveRun:
    """A run in the engine, within its budgets, that slices and replans as it needs to."""
    catalog = catalog or problem.binding.catalog
    if not problem.on_trial:
        return AdaptiveRun(catalog, problem)
    run = fixed_run(catalog, problem.layout(), problem.arithmetic)
    most = LINE_TRIAL_ROWS if problem.network.line else TRIAL_ROWS
    run.max_work, run.choose_lanes = min(run.max_work, most), False
    return run


def fixed_run(catalog: LiveCatalog, layout: Layout, arithmetic: Arithmetic) -> LiveRun:
    """A run that keeps to its steps, for those that are only a part of a problem."""
    return LiveRun(catalog, layout, arithmetic)


def script_run(problem: "Problem", script: Script) -> Solved:
    """A run that writes its steps into a script, with one for each bucket."""
    return ScriptRun(script, problem.network, problem.arithmetic.exported), problem.buckets()
