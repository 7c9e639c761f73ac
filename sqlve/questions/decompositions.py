"""The tree decompositions of a model."""

import os
from collections.abc import Callable
from typing import Any

from sqlve.compiler.algebra.semirings import Weights
from sqlve.engines import Scratch, engine_for
from sqlve.errors import InputError
from sqlve.formats.pace import read_bags
from sqlve.model import Model
from sqlve.model.model import check_model
from sqlve.planning.costs import Tuning
from sqlve.planning.decomposition import Decomposition, buckets_of
from sqlve.planning.network import Domain, Network
from sqlve.planning.orders.search import Elimination
from sqlve.planning.steps import Leaf, Op, Relation
from sqlve.runtime.problem import Order, Task, ordered
from sqlve.sources.binding import Binding

UNKNOWN_SIZE = 100


def bucket_tree(model: Model, order: Order = "auto", *, engine: Any = None) -> Decomposition:
    """A cluster for each variable of the order, holding it and its neighbors when it is eliminated.

    An engine is needed only to weigh the variables whose states are in its tables.

    >>> [sorted(cluster) for cluster in bucket_tree(rain, ["wet", "rain"]).clusters]
    [['rain', 'wet'], ['rain']]
    """
    check_model(model)
    if engine is None:
        listed = [variable.states or range(UNKNOWN_SIZE) for variable in model.variables.values()]
        return along_order(model, [Domain(len(states), states) for states in listed], Tuning(), order)
    with Scratch(engine_for(engine)) as scratch:
        return along_order(model, Binding(model, scratch).domains, scratch.engine.tuning, order)


def join_tree(model: Model, order: Order = "auto", *, engine: Any = None) -> Decomposition:
    """A cluster for each maximal clique of the order. Those of an acyclic model are its own scopes.

    >>> join_tree(rain)
    <Decomposition of 1 clusters and width 1>
    """
    return bucket_tree(model, order, engine=engine).maximal()


def read_decomposition(path: str | os.PathLike[str], model: Model) -> Decomposition:
    """Read a PACE `.td` file, whose vertex i is the model's i-th variable, from 1."""
    check_model(model)
    names = list(model.variables)
    bags, edges = read_bags(path, len(names))
    try:
        decomposition = Decomposition([[names[vertex] for vertex in bag] for bag in bags], edges)
        decomposition.check_covers(model)
    except InputError as error:
        raise InputError(f"{os.fsdecode(path)}: {error}") from None
    return decomposition


def along_order(
    model: Model,
    domains: list[Domain],
    tuning: Tuning,
    order: Order,
    outer: tuple[str, ...] | None = None,
    on_vast: Callable[[Relation], None] | None = None,
) -> Decomposition:
    """The bucket tree of the model's scopes alone, so that it holds under any evidence."""
    network = Network(list(model.variables), domains)
    scopes = [*(factor.scope for factor in model.factors), *((name,) for name in model.variables)]
    for scope in dict.fromkeys(scopes):
        network.leaves.append(leaf := Leaf(scope, tuple(model.positions(scope)), None))
        leaf.rows = min(network.cells(leaf.scope), 1e15)
    inner = frozenset(() if outer is None else model.positions(model.variables.keys() - set(outer)))
    ops = {variable: Op.SUM if variable in inner else Op.MAX for variable in range(len(domains))}
    task = Task(Op.MAX, Weights(), outer=outer, passes=3)
    chosen, _ = ordered(model, Elimination(network, ops, inner, Op.MAX, tuning, on_vast=on_vast), task, order)
    return buckets_of(scopes, [network.names[variable] for variable in chosen])
