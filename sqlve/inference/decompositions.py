"""The tree decompositions of a model."""

import os
from typing import Any

from sqlve.compiler.semirings import Weights
from sqlve.engines import Scratch, engine_for
from sqlve.errors import InputError
from sqlve.formats.pace import read_bags
from sqlve.inference.binding import Binding
from sqlve.inference.problem import Order, Task, ordered
from sqlve.model import Model
from sqlve.planning.decomposition import Decomposition, buckets_of
from sqlve.planning.network import Network
from sqlve.planning.search import Elimination
from sqlve.planning.steps import Leaf, Op


def bucket_tree(model: Model, order: Order = "auto", *, engine: Any = None) -> Decomposition:
    """A cluster for each variable of the order, holding it and its neighbors when it is eliminated.

    >>> [sorted(cluster) for cluster in bucket_tree(rain, ["wet", "rain"]).clusters]
    [['rain', 'wet'], ['rain']]
    """
    with Scratch(engine_for(engine)) as scratch:
        return along_order(Binding(model, scratch), order)


def join_tree(model: Model, order: Order = "auto", *, engine: Any = None) -> Decomposition:
    """A cluster for each maximal clique of the order. Those of an acyclic model are its own scopes.

    >>> join_tree(rain)
    <Decomposition of 1 clusters and width 1>
    """
    return bucket_tree(model, order, engine=engine).maximal()


def read_decomposition(path: str | os.PathLike[str], model: Model) -> Decomposition:
    """Read a PACE `.td` file, whose vertex i is the model's i-th variable, from 1."""
    names = list(model.variables)
    bags, edges = read_bags(path, len(names))
    try:
        decomposition = Decomposition([[names[vertex] for vertex in bag] for bag in bags], edges)
        decomposition.check_covers(model)
    except InputError as error:
        raise InputError(f"{os.fsdecode(path)}: {error}") from None
    return decomposition


def along_order(binding: Binding, order: Order, outer: tuple[str, ...] | None = None) -> Decomposition:
    """The bucket tree of the model's scopes alone, so that it holds under any evidence."""
    model, network = binding.model, Network(list(binding.names), list(binding.domains))
    scopes = [*(factor.scope for factor in model.factors), *((name,) for name in binding.names)]
    for scope in dict.fromkeys(scopes):
        network.leaves.append(leaf := Leaf(scope, tuple(binding.variables(scope)), None))
        leaf.rows = min(network.cells(leaf.scope), 1e15)
    inner = frozenset(() if outer is None else binding.variables(model.variables.keys() - set(outer)))
    ops = {variable: Op.SUM if variable in inner else Op.MAX for variable in range(len(binding.names))}
    elimination = Elimination(network, ops, inner, Op.MAX, binding.engine.tuning)
    chosen, _ = ordered(binding, elimination, Task(Op.MAX, Weights(), outer=outer, passes=3), order)
    return buckets_of(scopes, [binding.names[variable] for variable in chosen])
