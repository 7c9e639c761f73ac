"""pyAgrum's Bayesian networks, influence diagrams and Markov random fields."""

from typing import Any

from sqlve.errors import InputError
from sqlve.formats.dense import dense_states, labelled_network, why_not_bayesian
from sqlve.formats.libraries import library, markov_tensors, tensors
from sqlve.formats.network import dense_utilities
from sqlve.model import Factor, Kind, Model
from sqlve.model.labels import state_text


def from_pyagrum(network: Any) -> Model:
    """The model of a `BayesNet`, `InfluenceDiagram` or `MarkovRandomField`. Its states are text.

    >>> gum = __import__("pytest").importorskip("pyagrum")
    >>> from_pyagrum(gum.fastBN("rain{yes|no}->wet")).factors
    (<Factor P(rain)>, <Factor P(wet | rain)>)
    """
    gum, markov = library("pyagrum"), library("pyagrum.markov_random_field")
    if not isinstance(network, gum.BayesNet | markov.MarkovRandomField):
        if isinstance(network, library("pyagrum.influence_diagram").InfluenceDiagram):
            return _from_diagram(network)
        kind = type(network).__name__
        raise InputError(f"expected pyAgrum's BayesNet, InfluenceDiagram or MarkovRandomField, not {kind}")
    variables = [network.variable(node) for node in sorted(network.nodes())]
    domains = {variable.name(): tuple(variable.labels()) for variable in variables}
    if isinstance(network, gum.BayesNet):
        tables = [(network.cpt(name), name) for name in domains]
    else:
        tables = [(network.factor(nodes), None) for nodes in sorted(network.factors(), key=sorted)]
    factors = [
        # In pyAgrum the first variable varies fastest.
        Factor.from_array({name: domains[name] for name in reversed(table.names)}, table.toarray(), child)
        for table, child in tables
    ]
    return Model(factors, domains)


def _from_diagram(diagram: Any) -> Model:
    variables = {node: diagram.variable(node) for node in sorted(diagram.nodes())}
    domains = {
        v.name(): tuple(v.labels()) for node, v in variables.items() if not diagram.isUtilityNode(node)
    }
    factors = []
    for node, variable in variables.items():
        name = variable.name()
        if diagram.isDecisionNode(node):
            known = [variables[parent].name() for parent in sorted(diagram.parents(node))]
            factors.append(Factor.decision(name, domains[name], known))
            continue
        table = diagram.utility(node) if diagram.isUtilityNode(node) else diagram.cpt(node)
        states = {found: domains[found] for found in reversed(table.names) if found in domains}
        if diagram.isUtilityNode(node):
            factors.append(dense_utilities(states, table.toarray().ravel(), name))
        else:
            factors.append(Factor.from_array(states, table.toarray(), name))
    return Model(factors, domains)


def to_pyagrum(model: Model) -> Any:
    """A `BayesNet` or `InfluenceDiagram` if the model is one, else a `MarkovRandomField`.

    >>> _ = __import__("pytest").importorskip("pyagrum")
    >>> rain = Factor.from_array({"rain": ["yes", "no"]}, [0.2, 0.8], child="rain")
    >>> network = to_pyagrum(Model([rain]))
    >>> network.cpt("rain").tolist()
    [0.2, 0.8]
    """
    states = dense_states(model, "pyAgrum", diagrams=True)
    gum, markov = library("pyagrum"), library("pyagrum.markov_random_field")
    bayesian = why_not_bayesian(model) is None
    network = gum.BayesNet() if bayesian else markov.MarkovRandomField()
    try:
        if any(factor.kind in (Kind.DECISION, Kind.UTILITIES) for factor in model.factors):
            return _to_diagram(model)
        for name, labels in states.items():
            network.add(gum.LabelizedVariable(name, "", list(map(state_text, labels))))
        for scope, values in tensors(model) if bayesian else markov_tensors(model).items():
            if bayesian:
                for parent in scope[:-1]:
                    network.addArc(parent, scope[-1])
                table = network.cpt(scope[-1])
            else:
                table = network.addFactor(list(scope))
            _fill(table, scope, values)
    except gum.GumException as error:
        raise InputError(f"pyAgrum refuses the model: {error}") from None
    return network


def _to_diagram(model: Model) -> Any:
    states, tables = labelled_network(model, "pyAgrum's InfluenceDiagram", diagrams=True, normalized=True)
    gum, diagram = library("pyagrum"), library("pyagrum.influence_diagram").InfluenceDiagram()
    adders = {Kind.DECISION: diagram.addDecisionNode, Kind.UTILITIES: diagram.addUtilityNode}
    kinds = {table.scope[-1]: table.kind for table in tables}
    for name, labels in states.items():
        adders.get(kinds[name], diagram.addChanceNode)(gum.LabelizedVariable(name, "", labels))
    for table in tables:
        *parents, node = table.scope
        for parent in parents:
            diagram.addArc(parent, node)
        if table.kind is not Kind.DECISION:
            tensor = diagram.utility(node) if table.kind is Kind.UTILITIES else diagram.cpt(node)
            _fill(tensor, table.scope, table.values.reshape([len(states[name]) for name in table.scope]))
    return diagram


def _fill(tensor: Any, scope: tuple[str, ...], values: Any) -> None:
    axes = [scope.index(name) for name in reversed(tensor.names)]
    tensor.fillWith(values.transpose(axes).ravel().tolist())
