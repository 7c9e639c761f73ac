"""pgmpy's discrete Bayesian and Markov networks."""

from itertools import combinations
from typing import Any

from sqlve.errors import InputError
from sqlve.formats.dense import dense_states, why_not_bayesian
from sqlve.formats.libraries import library, markov_tensors, tensors
from sqlve.model import Factor, Model, State
from sqlve.model.labels import plain


def from_pgmpy(network: Any) -> Model:
    """The model of a `DiscreteBayesianNetwork` or a `DiscreteMarkovNetwork`. Names become text.

    >>> _ = __import__("pytest").importorskip("pgmpy")
    >>> rain = Factor.from_array({"rain": ["yes", "no"]}, [0.2, 0.8], child="rain")
    >>> from_pgmpy(to_pgmpy(Model([rain]))).factors
    (<Factor P(rain)>,)
    """
    models = library("pgmpy.models")
    bayesian = isinstance(network, models.DiscreteBayesianNetwork)
    if not bayesian and not isinstance(network, models.DiscreteMarkovNetwork):
        kind = type(network).__name__
        raise InputError(f"expected pgmpy's DiscreteBayesianNetwork or DiscreteMarkovNetwork, not {kind}")
    if len(set(map(str, network.nodes))) < len(network.nodes):
        raise InputError("two nodes have the same name as text; rename one")
    factors = []
    domains: dict[str, list[State]] = {}
    for table in network.get_cpds() if bayesian else network.get_factors():
        if not hasattr(table, "state_names"):
            raise InputError(f"a {type(table).__name__} is not supported; sqlve takes discrete tables")
        states = {str(node): list(map(plain, table.state_names[node])) for node in table.variables}
        child = str(table.variable) if bayesian else None
        if bayesian and set(table.variables[1:]) != set(network.predecessors(table.variable)):
            raise InputError(f"the table of {child} and the graph disagree on its parents")
        factors.append(Factor.from_array(states, table.values, child))
        for name, labels in states.items():
            if set(domains.setdefault(name, labels)) != set(labels):
                raise InputError(f"the tables disagree on the states of {name}")
    covered = {factor.child for factor in factors} if bayesian else domains
    for name in map(str, network.nodes):
        if name not in covered:
            raise InputError(f"{name} has no table; add one to the network")
    return Model(factors, {name: domains[name] for name in map(str, network.nodes)})


def to_pgmpy(model: Model) -> Any:
    """A `DiscreteBayesianNetwork` if each variable has one conditional table, else a Markov network.

    >>> _ = __import__("pytest").importorskip("pgmpy")
    >>> float(to_pgmpy(Model([Factor.from_array({"x": [0, 1]}, [1, 3])])).get_partition_function())
    4.0
    """
    states = dense_states(model, "pgmpy")
    models, discrete = library("pgmpy.models"), library("pgmpy.factors.discrete")
    bayesian = why_not_bayesian(model) is None
    network = models.DiscreteBayesianNetwork() if bayesian else models.DiscreteMarkovNetwork()
    network.add_nodes_from(states)
    for scope, values in tensors(model) if bayesian else markov_tensors(model).items():
        labels = {name: list(states[name]) for name in scope}
        if bayesian:
            *parents, child = scope
            *sizes, size = values.shape
            network.add_edges_from([(parent, child) for parent in parents])
            columns = values.reshape(-1, size).T
            network.add_cpds(discrete.TabularCPD(child, size, columns, parents, sizes, state_names=labels))
        else:
            network.add_edges_from(list(combinations(scope, 2)))
            network.add_factors(discrete.DiscreteFactor(list(scope), values.shape, values, labels))
    return network
