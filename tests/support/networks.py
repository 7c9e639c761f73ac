"""Networks for the tests of the planner and the compiler, which need no engine."""

from itertools import product

import numpy as np

from sqlve.model import Kind, Rows
from sqlve.planning.network import Domain, Network
from sqlve.planning.steps import Leaf, Op
from sqlve.planning.trees import contraction_tree


def table(scope, rows, kind=None, child=None):
    values = None if kind is None else np.full(len(rows), 0.5)
    return Leaf(f"table{scope}", tuple(scope), Rows((), np.array(rows, np.int32), values), kind, child=child)


def network_of(leaves, states=2):
    count = 1 + max(variable for leaf in leaves for variable in leaf.scope)
    domains = [Domain(states, tuple(range(states))) for _ in range(count)]
    return Network([f"x{variable}" for variable in range(count)], domains, list(leaves))


def dense(scopes, states=2):
    """A full table of weights on each scope."""
    leaves = [table(scope, list(product(range(states), repeat=len(scope))), Kind.WEIGHTS) for scope in scopes]
    return network_of(leaves, states)


def chain(length):
    return [(at, at + 1) for at in range(length - 1)]


def star(points):
    """The hub comes last."""
    return [(at, points) for at in range(points)]


def grid(side):
    across = [(at, at + 1) for at in range(side * side) if (at + 1) % side]
    return across + [(at, at + side) for at in range(side * side - side)]


def upward(network, op=Op.SUM):
    """The tree that eliminates the variables by their numbers."""
    order = range(len(network.names))
    return contraction_tree(network, network.leaves, order, dict.fromkeys(order, op), op, eager=True)
