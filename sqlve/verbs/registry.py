"""The public verbs.

Each takes `evidence` (for each variable a state, a set of states, or a likelihood for every state),
`engine` (from `connect`; by default DuckDB in memory) and `order`. In the examples, `rain` is the
network P(rain=yes) = 0.2, P(wet=yes | rain) = 0.9 or 0.1; `prices` has a cost for each size and
colour; and `unlike` says that a, b and c, each from 1 to 3, all differ.
"""

from collections.abc import Callable, Iterable
from typing import Any, cast

from sqlve.compiler.algebra.semirings import Semiring
from sqlve.model import Model
from sqlve.model.evidence import Evidence
from sqlve.questions import decode, question, walk
from sqlve.questions.ask import ask
from sqlve.questions.clustering import Calibration
from sqlve.questions.decode import MostProbable, Optimum
from sqlve.results.table import ByState, Table
from sqlve.runtime.problem import Order
from sqlve.verbs import exact_sampling

QUESTIONS: dict[str, Callable[..., question.Question]] = {
    "query": question.Query,
    "marginals": question.Marginals,
    "log_partition": question.LogPartition,
    "probability": question.Probability,
    "eliminate": question.Eliminate,
    "count": question.Count,
    "calibrate": Calibration,
    "counts": question.StateCounts,
    "mpe": decode.Mpe,
    "marginal_map": decode.MarginalMap,
    "minimize": decode.Minimize,
    "maximize": decode.Maximize,
    "best": walk.Best,
    "solutions": walk.Solutions,
    "sample": exact_sampling.Sample,
}


def query(
    model: Model,
    variables: Iterable[str],
    evidence: Evidence | None = None,
    *,
    engine: Any = None,
    order: Order = "auto",
) -> Table:
    """The joint posterior of some variables. Rows of probability zero are left out.

    >>> query(rain, ["rain"], evidence={"wet": "yes"})
    rain  probability
    yes      0.692308
    no       0.307692
    """
    return cast(Table, ask(question.Query(model, variables), evidence, engine, order))


def marginals(
    model: Model,
    variables: Iterable[str] | None = None,
    evidence: Evidence | None = None,
    *,
    engine: Any = None,
    order: Order = "auto",
) -> ByState:
    """The posterior of each variable, by default of all, in two passes.

    >>> round(marginals(rain)["wet"]["yes"], 9)
    0.26
    """
    return cast(ByState, ask(question.Marginals(model, variables), evidence, engine, order))


def log_partition(
    model: Model, evidence: Evidence | None = None, *, engine: Any = None, order: Order = "auto"
) -> float:
    """The natural logarithm of the total weight that agrees with the evidence; `-inf` for none.

    >>> round(log_partition(rain, evidence={"wet": "yes"}), 6)
    -1.347074
    """
    return cast(float, ask(question.LogPartition(model), evidence, engine, order))


def probability(
    model: Model,
    event: Any,
    log: bool = False,
    evidence: Evidence | None = None,
    *,
    engine: Any = None,
    order: Order = "auto",
) -> float:
    """The probability of an event: evidence, a SQL predicate, or a list of constraints.

    >>> round(probability(rain, "rain = wet"), 9)
    0.9
    """
    return cast(float, ask(question.Probability(model, event, log), evidence, engine, order))


def mpe(
    model: Model, evidence: Evidence | None = None, *, engine: Any = None, order: Order = "auto"
) -> MostProbable:
    """The most probable assignment of all the variables.

    >>> mpe(rain, evidence={"wet": "yes"}).assignment
    {'rain': 'yes', 'wet': 'yes'}
    """
    return cast(MostProbable, ask(decode.Mpe(model), evidence, engine, order))


def marginal_map(
    model: Model,
    variables: Iterable[str],
    evidence: Evidence | None = None,
    *,
    engine: Any = None,
    order: Order = "auto",
) -> MostProbable:
    """The most probable assignment of some variables, with the others summed out.

    >>> marginal_map(rain, ["wet"]).assignment
    {'wet': 'no'}
    """
    return cast(MostProbable, ask(decode.MarginalMap(model, variables), evidence, engine, order))


def minimize(
    model: Model, evidence: Evidence | None = None, *, engine: Any = None, order: Order = "auto"
) -> Optimum:
    """The permitted assignment of least total cost.

    >>> minimize(prices)
    Optimum(assignment={'size': 'S', 'colour': 'red'}, cost=3)
    """
    return cast(Optimum, ask(decode.Minimize(model), evidence, engine, order))


def maximize(
    model: Model, evidence: Evidence | None = None, *, engine: Any = None, order: Order = "auto"
) -> Optimum:
    """The permitted assignment of greatest total, reading the costs as gains.

    >>> maximize(prices).cost
    7
    """
    return cast(Optimum, ask(decode.Maximize(model), evidence, engine, order))


def eliminate(
    model: Model,
    keep: Iterable[str],
    semiring: Semiring | str,
    evidence: Evidence | None = None,
    *,
    engine: Any = None,
    order: Order = "auto",
) -> Table:
    """Eliminate all but some variables under any semiring.

    The built-in ones are `sum_product`, `max_product`, `min_sum`, `max_sum`, `count` and `boolean`.

    >>> eliminate(prices, ["size"], "min_sum").to_rows()
    [{'size': 'S', 'value': 3}, {'size': 'L', 'value': 6}]
    """
    return cast(Table, ask(question.Eliminate(model, keep, semiring), evidence, engine, order))


def best(
    model: Model, k: int, evidence: Evidence | None = None, *, engine: Any = None, order: Order = "auto"
) -> Table:
    """The `k` best assignments, best first, with their `log_value` or `cost`.

    >>> best(prices, 2).to_rows()
    [{'size': 'S', 'colour': 'red', 'cost': 3}, {'size': 'S', 'colour': 'blue', 'cost': 4}]
    """
    return cast(Table, ask(walk.Best(model, k), evidence, engine, order))


def count(
    model: Model,
    over: Iterable[str] | None = None,
    evidence: Evidence | None = None,
    *,
    engine: Any = None,
    order: Order = "auto",
) -> int:
    """The exact number of solutions, or of the assignments to `over` that extend to one.

    >>> count(unlike), count(unlike, over=["a"])
    (6, 3)
    """
    return cast(int, ask(question.Count(model, over), evidence, engine, order))


def counts(
    model: Model,
    variables: Iterable[str] | None = None,
    evidence: Evidence | None = None,
    *,
    engine: Any = None,
    order: Order = "auto",
) -> ByState:
    """How many solutions extend each state of each variable. A dead option has 0.

    >>> counts(unlike, evidence={"a": 1})["b"]
    {1: 0, 2: 1, 3: 1}
    """
    return cast(ByState, ask(question.StateCounts(model, variables), evidence, engine, order))


def solutions(
    model: Model,
    limit: int | None = None,
    evidence: Evidence | None = None,
    *,
    engine: Any = None,
    order: Order = "auto",
) -> Table:
    """All solutions, or `limit` of them, found without backtracking.

    >>> solutions(unlike, evidence={"a": 1, "b": 3}).to_rows()
    [{'a': 1, 'b': 3, 'c': 2}]
    """
    return cast(Table, ask(walk.Solutions(model, limit), evidence, engine, order))


def sample(
    model: Model,
    n: int,
    seed: int | None = None,
    evidence: Evidence | None = None,
    *,
    engine: Any = None,
    order: Order = "auto",
) -> Table:
    """Exact, independent draws given the evidence. Without weights they are uniform over the solutions.

    >>> len(sample(rain, 1000, seed=1))
    1000
    """
    return cast(Table, ask(exact_sampling.Sample(model, n, seed), evidence, engine, order))
