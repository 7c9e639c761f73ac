"""Small random questions: a network, its evidence, and one of the many ways to put it to sqlve."""

from dataclasses import dataclass, replace
from datetime import UTC, date, datetime
from decimal import Decimal
from itertools import combinations, product

from harness import FRAMES, ORDERS
from hypothesis import assume
from hypothesis import strategies as st
from identifiers import own_identifiers
from oracle import COMPARISONS, AllDifferent, Define, Network, Noisy, Table, Where, total

PLAIN_NAMES = ["u", "v", "w", "x", "y", "z"]
AWKWARD_NAMES = [
    *("a", "A", "order", 'x"y', "it's", "two\nlines", "a.b", "naïve", "0", "*/ --", "n" * 69 + "1"),
    *("n" * 69 + "2", "p", "k", "probability", "value", "cost", "count", "state", "log_value"),
]
STATES = [
    [2, 0, 1, -7],
    ["yes", "no", "Yes", "maybe"],
    [True, False],
    ["'); DROP TABLE t; --", "", "NULL", "0"],
    [date(2024, 2, 29), date(1999, 12, 31), date(2024, 3, 1)],
    list(map(Decimal, ["0.1", "0.0", "-2.7", "16.3"])),
    [datetime(2024, 2, 29, 12, 30), datetime(2024, 2, 29), datetime(2024, 2, 29, 12, 30, 0, 1000)],
    [datetime(2024, 11, 3, hour, 30, tzinfo=UTC) for hour in (6, 5, 23)],
]
CSV_STATES = [STATES[1], ["01", "1", "NA", 'a, "b"']]
# Few distinct numbers, so that ties are common.
WEIGHTS = [1.0, 2.0, 0.5, 0.3, 7.0, 1.0, 0.0]
EXTREME_WEIGHTS = [1.0, 1e-300, 1e300, 3e-150, 1e150, 2e-300, 0.0]
COSTS = [
    ([1, 0, 2, 5, -3, 1], [3, 0, 8, 1000]),
    ([2**62 + 1, 2**62 + 2, -(2**62), 2**53 + 1, 1], [2**62 + 2, 2**63 + 3, 2**70]),
    (list(map(Decimal, ["0.1", "0.2", "0.3", "-1.005", "90071992547409.931"])), [Decimal("0.3"), 2]),
    ([0.5, 0.1, 2.7, -1.25, 0.0], [1.03125, 1000.0]),  # no sum comes within rounding of a bound
]
WEIGHTED = ("bayesian", "markov", "bayesian", "markov", "constraints", "noisy", "rules")
EVERY_KIND = ("constraints", "costs", "markov", "bayesian", "noisy", "rules")


@dataclass(frozen=True)
class Case:
    network: Network
    evidence: dict
    sources: tuple
    declare_all: bool
    order: str
    permutation: list
    layout: str
    spelling: int
    """Unless 0, a seed for the types of the tables' columns."""
    apart: bool = False
    """Whether rules are taken apart however small they are, under any layout."""

    @property
    def names(self):
        return list(self.network.domains)


def pick(draw, options):
    return draw(st.sampled_from(list(options)))


def one_in(draw, n):
    return pick(draw, [False] * (n - 1) + [True])


def subsets(items, min_size=0, max_size=None):
    """Distinct items in any order."""
    items = list(items)
    sizes = st.integers(min_size, len(items) if max_size is None else min(max_size, len(items)))
    return st.tuples(st.permutations(items), sizes).map(lambda drawn: drawn[0][: drawn[1]])


def draw_domains(draw, states=STATES):
    pool = pick(draw, [PLAIN_NAMES, AWKWARD_NAMES, own_identifiers()])
    names = draw(st.lists(st.sampled_from(pool), min_size=6, max_size=6, unique=True))
    usual = pick(draw, states)  # variables of one type can be compared with each other
    return {
        name: tuple((pick(draw, states) if one_in(draw, 3) else usual)[: pick(draw, [2, 3, 2, 3, 1, 4])])
        for name in names[: pick(draw, [3, 4, 5, 6, 5, 4, 2, 1])]
    }


def draw_scope(draw, names, sizes):
    return tuple(draw(st.permutations(list(names)))[: pick(draw, sizes)])


def draw_keys(draw, domains, scope, sparse):
    return [key for key in product(*map(domains.get, scope)) if not (sparse and one_in(draw, 4))]


def draw_table(draw, domains, kind, numbers):
    scope = draw_scope(draw, domains, [2, 2, 1, 3, 2, 3, 0])
    rows = [(key, pick(draw, numbers)) for key in draw_keys(draw, domains, scope, draw(st.booleans()))]
    if rows and one_in(draw, 6):
        rows.append((pick(draw, rows)[0], pick(draw, numbers)))
    return Table(kind, scope, tuple(rows), pick(draw, numbers) if one_in(draw, 4) else None)


def draw_conditional(draw, domains, child, earlier, weights):
    parents = draw_scope(draw, earlier, [1, 2, 2, 0])
    style = pick(draw, ["dense", "sparse", "dense", "uniform", "default", "defaults"])
    at = draw(st.integers(0, len(parents)))
    scale = pick(draw, [1, 1, 1.004, 0.995])  # as in a table printed to few digits
    usual = pick(draw, [1e-300, 1e-150, 0.125]) if weights is EXTREME_WEIGHTS else 0.125
    states, rows, defaults = domains[child], [], {}
    for given in product(*map(domains.get, parents)):
        if style == "uniform" and one_in(draw, 3):
            continue
        listed = states if style == "dense" else draw(subsets(states, min_size=1))
        default = pick(draw, [0.25, 0.0, usual]) if style == "defaults" else usual * (style == "default")
        raw = [pick(draw, weights) for _ in listed]
        raw = raw if any(raw) else [1.0] * len(raw)
        mass = scale - default * (len(states) - len(listed))
        rows += [((*given[:at], s, *given[at:]), w / sum(raw) * mass) for s, w in zip(listed, raw)]
        defaults[given] = default
    if rows and one_in(draw, 8):
        key, p = rows.pop()
        rows += [(key, p / 2)] * 2
    default = {"default": usual, "defaults": defaults}.get(style)
    scope = (*parents[:at], child, *parents[at:])
    return Table("weights", scope, tuple(rows), default, child, uniform=style == "uniform")


def draw_noisy(draw, domains, child, earlier):
    levels = tuple(draw(st.permutations(domains[child])))

    def effect():
        raw = [pick(draw, [1.0, 0.0, 3.0, 0.5]) for _ in levels]
        return [weight / sum(raw) for weight in raw] if any(raw) else [1.0, *raw[1:]]

    alike = [name for name in earlier if repr(domains[name]) == repr(domains[child])]
    if len(levels) == 2 and draw(st.booleans()):
        causes = {parent: {levels[1]: effect()} for parent in draw_scope(draw, alike, [3, 2, 5, 1])}
        return Noisy("noisy_or", child, levels, causes, effect())
    parents = draw_scope(draw, earlier, [3, 2, 5, 1, 0])
    causes = {parent: {state: effect() for state in draw(subsets(domains[parent]))} for parent in parents}
    return Noisy("noisy_max", child, levels, causes, effect())


def kind_of(states):
    return type(states[0]), getattr(states[0], "tzinfo", None)


def draw_formula(draw, domains, depth=2):
    shape = pick(draw, ["OR", "atom", "AND", "OR", "NOT", "sum"]) if depth else "atom"
    if shape == "sum":
        return draw_sum(draw, domains)
    if shape != "atom":
        size = 1 if shape == "NOT" else pick(draw, [2, 3] if shape == "OR" else [2])
        return (shape, *(draw_formula(draw, domains, depth - 1) for _ in range(size)))
    name, comparison = pick(draw, domains), pick(draw, COMPARISONS)
    alike = [
        other for other in domains if other != name and kind_of(domains[other]) == kind_of(domains[name])
    ]
    if alike and draw(st.booleans()):
        return ("pair", comparison, name, pick(draw, alike))
    if one_in(draw, 4):
        return ("IN", name, tuple(draw(subsets(domains[name], min_size=1))))
    return ("state", comparison, name, pick(draw, domains[name]))


def draw_terms(draw, domains):
    """A weight and a test for each of most variables."""
    names = draw_scope(draw, domains, [4, 6, 3, 5])
    return tuple((pick(draw, [1, 2, 1, -1]), draw_formula(draw, {name: domains[name]}, 0)) for name in names)


def draw_sum(draw, domains):
    return ("sum", pick(draw, [">=", "<", "<>", "="]), pick(draw, [2, 1, 3]), *draw_terms(draw, domains))


def draw_rules(draw, domains, weights):
    """A Bayesian network with a defined variable, under a long rule. That variable's domain is replaced."""
    *names, child = domains
    parents = {name: domains[name] for name in names}
    factors = [draw_conditional(draw, domains, name, names[:at], weights) for at, name in enumerate(names)]
    if parents:
        terms = draw_terms(draw, parents)
        values = {total(terms, dict(zip(parents, key))) for key in product(*parents.values())}
        domains[child] = tuple(sorted(values))
        factors.append(Define(child, terms))
    if one_in(draw, 3):
        factors.append(draw_table(draw, domains, "weights", weights))
    if one_in(draw, 2):
        factors.append(Where(draw_sum(draw, domains)))
    return factors


def draw_all_different(draw, domains):
    """Over more states than variables, so that there are solutions. The domains are replaced."""
    for at, name in enumerate(domains):
        domains[name] = tuple((at + step) % 7 for step in range(pick(draw, [2, 3])))
    scope = draw_scope(draw, domains, [6, 5, 3])
    if draw(st.booleans()):
        return [AllDifferent(scope)]
    return [Where(("pair", "<>", *pair)) for pair in combinations(scope, 2)]


def draw_constraint(draw, domains):
    kind = pick(draw, ["where", "allowed", "forbidden"])
    if kind == "where":
        return Where(draw_formula(draw, domains))
    scope = draw_scope(draw, domains, [2, 3, 2, 1])
    keys = draw_keys(draw, domains, scope, sparse=True)
    if kind == "forbidden":
        keys = [key for key in product(*map(domains.get, scope)) if key not in keys]
    if one_in(draw, 6):
        keys += keys[:1]
    return Table(kind, scope, tuple((key, None) for key in keys))


def draw_network(draw, kind, weights, states):
    domains, factors, rules, bound = draw_domains(draw, states), [], [], None
    if kind != "rules" and states is STATES and one_in(draw, 8):
        rules = draw_all_different(draw, domains)
    if kind == "rules":
        factors = draw_rules(draw, domains, weights)
    elif kind == "bayesian":
        names = draw(st.permutations(list(domains)))
        factors = [
            draw_conditional(draw, domains, name, names[:at], weights) for at, name in enumerate(names)
        ]
        if one_in(draw, 6):
            factors.append(draw_table(draw, domains, "weights", weights))
    elif kind == "noisy":
        names = draw(st.permutations(list(domains)))
        factors = [
            draw_noisy(draw, domains, name, names[:at])
            if name == names[-1] or (at and draw(st.booleans()))
            else draw_conditional(draw, domains, name, names[:at], weights)
            for at, name in enumerate(names)
        ]
    elif kind == "markov":
        factors = [draw_table(draw, domains, "weights", weights) for _ in range(pick(draw, [3, 4, 2, 5, 1]))]
    elif kind == "costs":
        costs, bounds = pick(draw, COSTS)
        factors = [draw_table(draw, domains, "costs", costs) for _ in range(pick(draw, [3, 4, 2, 5, 1]))]
        bound = pick(draw, bounds) if one_in(draw, 4) else None
    constraints = pick(draw, [2, 3, 1, 4, 0] if kind == "constraints" else [0, 0, 0, 1, 1, 2])
    factors += [draw_constraint(draw, domains) for _ in range(constraints)]
    if factors and one_in(draw, 6):
        factors.append(pick(draw, factors))
    return Network(domains, (*factors, *rules), bound)


@st.composite
def observations(draw, domains, likelihoods=()):
    evidence = {}
    for name in draw_scope(draw, domains, [0, 1, 1, 2, 0, 3]):
        form = pick(draw, ["state", "set", "likelihood"] if likelihoods else ["state", "set"])
        if form == "state":
            evidence[name] = pick(draw, domains[name])
        elif form == "set":
            evidence[name] = set(draw(subsets(domains[name], min_size=1)))
        else:
            drawn = {state: pick(draw, likelihoods) for state in domains[name]}
            evidence[name] = drawn if any(drawn.values()) else dict.fromkeys(drawn, 1.0)
    return evidence


@st.composite
def events(draw, domains):
    """An evidence mapping, a predicate, or a list of constraints."""
    form = pick(draw, ["predicate", "constraints", "mapping"])
    if form == "predicate":
        return Where(draw_formula(draw, domains))
    if form == "constraints":
        return [draw_constraint(draw, domains) for _ in range(pick(draw, [2, 1, 3]))]
    return draw(observations(domains))


@st.composite
def cases(draw, way, kinds=WEIGHTED, extreme=True):
    """A question that is put in one way. What the way leaves open is drawn."""
    assume(draw(st.integers(0, 999)))  # or the first of a few examples would always be the emptiest
    layout, source = pick(draw, way.layouts), pick(draw, way.sources)
    order, declare_all, kind = pick(draw, ORDERS), one_in(draw, 3), pick(draw, kinds)
    weights = EXTREME_WEIGHTS if extreme and one_in(draw, 4) else WEIGHTS
    if kind == "rules" and source.startswith("csv"):  # whose labels are all text
        kind = "bayesian"
    network = draw_network(draw, kind, weights, CSV_STATES if source.startswith("csv") else STATES)
    evidence = draw(observations(network.domains, () if kind == "costs" else weights))
    # The first table is of the way's kind, and the others may meet it from memory.
    others = [source, source, *FRAMES]
    sources = (source, *(pick(draw, others) for _ in network.factors[1:]))
    permutation, spelling = draw(st.permutations(list(network.domains))), pick(draw, [0, *range(4)])
    has_rules = any(factor.kind in ("where", "define", "all_different") for factor in network.factors)
    apart = has_rules and not one_in(draw, 3)
    return Case(network, evidence, sources, declare_all, order, permutation, layout, spelling, apart)


def eliminating_last(case, names):
    """The case with an order that is legal when `names` must outlast the other variables."""
    order = "list" if case.order.endswith("tree") else case.order
    return replace(case, order=order, permutation=sorted(case.permutation, key=lambda name: name in names))
