"""pyAgrum's Bayesian networks and Markov random fields."""

from typing import Any

from sqlve.errors import InputError
from sqlve.formats.dense import dense_states, why_not_bayesian
from sqlve.formats.libraries import library, markov_tensors, tensors
from sqlve.model import Factor, Model
from sqlve.model.labels import state_text


def from_pyagrum(network: Any) -> Model:
    """The model of a `BayesNet` or a `MarkovRandomField`. States are pyAgrum's labels, which are text.

    >>> gum = __import__("pytest").importorskip("pyagrum")
    >>> from_pyagrum(gum.fastBN("rain{yes|no}->wet")).factors
    (<Factor P(rain)>, <Factor P(wet | rain)>)
    """
    gum, markov = library("pyagrum"), library("pyagrum.markov_random_field")
    if not isinstance(network, gum.BayesNet | markov.MarkovRandomField):
        raise InputError(f"expected pyAgrum's BayesNet or MarkovRandomField, not {type(network).__name__}")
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


def to_pyagrum(model: Model) -> Any:
    """A `BayesNet` if each variable has one conditional table, else a `MarkovRandomField`.

    >>> _ = __import__("pytest").importorskip("pyagrum")
    >>> rain = Factor.from_array({"rain": ["yes", "no"]}, [0.2, 0.8], child="rain")
    >>> network = to_pyagrum(Model([rain]))
    >>> network.cpt("rain").tolist()
    [0.2, 0.8]
    """
    states = dense_states(model, "pyAgrum")
    gum, markov = library("pyagrum"), library("pyagrum.markov_random_field")
    bayesian = why_not_bayesian(model) is None
    network = gum.BayesNet() if bayesian else markov.MarkovRandomField()
    try:
        for name, labels in states.items():
            network.add(gum.LabelizedVariable(name, "", list(map(state_text, labels))))
        for scope, values in tensors(model) if bayesian else markov_tensors(model).items():
            if bayesian:
                for parent in scope[:-1]:
                    network.addArc(parent, scope[-1])
                table = network.cpt(scope[-1])
            else:
                table = network.addFactor(list(scope))
            axes = [scope.index(name) for name in reversed(table.names)]
            table.fillWith(values.transpose(axes).ravel().tolist())
    except gum.GumException as error:
        raise InputError(f"pyAgrum refuses the model: {error}") from None
    return network
