"""`decide` against enumeration of policies and against pyAgrum, and what other verbs make of decisions."""

from dataclasses import replace
from fractions import Fraction
from itertools import product
from math import prod
from random import Random

import oracle
import pytest
from harness import arrow, build_model, spelled_state, text
from hypothesis import strategies as st
from strategies import cases, draw_keys, draw_scope, pick, subsets
from ways import EXAMPLES, for_all

import sqlve
from sqlve import Factor, InputError, Model

pytestmark = pytest.mark.engines("postgres", "spark", "trino", "one_select")
BOTH = [False, True]


def near(expected):
    return pytest.approx(float(expected), abs=1e-9)


def coin(name, p=0.5):
    return Factor.from_array({name: BOTH}, [1 - p, p], name)


def payoff(scope, utilities, states=BOTH):
    keys = zip(*product(states, repeat=len(scope)))
    return Factor.utilities({**dict(zip(scope, map(list, keys))), "utility": utilities}, scope)


@pytest.fixture
def wildcatter():
    """Raiffa's oil wildcatter."""
    oil, yes_no, seen = ["dry", "wet", "soaking"], ["yes", "no"], ["closed", "open", "diffuse", "none"]
    results = [[[0.1, 0.3, 0.6, 0], [0.3, 0.4, 0.3, 0], [0.5, 0.4, 0.1, 0]], [[0, 0, 0, 1]] * 3]
    return Model(
        [
            Factor.from_array({"oil": oil}, [0.5, 0.3, 0.2], "oil"),
            Factor.decision("test", yes_no),
            Factor.from_array({"test": yes_no, "oil": oil, "result": seen}, results, "result"),
            Factor.decision("drill", yes_no, knowing=["result"]),
            Factor.utilities({"test": ["yes"], "utility": [-10]}, ["test"]),
            Factor.utilities({"drill": ["yes"] * 3, "oil": oil, "utility": [-70, 50, 200]}, ["drill", "oil"]),
        ]
    )


def rows(table):
    return [tuple(row.values()) for row in table.to_rows()]


def test_the_oil_wildcatter(wildcatter, engine):
    found = sqlve.decide(wildcatter, engine=engine)
    assert found.expected_utility == near(22.5)
    assert found.policy["test"].to_rows() == [{"test": "yes"}]
    assert list(found.policy["drill"].columns) == ["test", "result", "drill"]
    assert rows(found.policy["drill"]) == [
        ("yes", "closed", "yes"), ("yes", "open", "yes"), ("yes", "diffuse", "no"), ("no", "none", "yes"),
    ]  # fmt: skip


def test_evidence_makes_a_decision_or_narrows_it(wildcatter):
    assert sqlve.decide(wildcatter, {"test": "no"}).expected_utility == near(20)
    found = sqlve.decide(wildcatter, {"test": "yes", "result": "diffuse"})
    assert (found.expected_utility, rows(found.policy["drill"])) == (near(-10), [("no",)])
    assert sqlve.decide(wildcatter, {"oil": ["dry", "wet"]}).expected_utility == near(0)
    assert sqlve.decide(wildcatter.do({"test": "no"})).expected_utility == near(20)


def test_a_rule_on_decisions_limits_the_choices(wildcatter):
    found = sqlve.decide(wildcatter.add(Factor.where("test = 'no' OR drill = 'no'")))
    assert (found.expected_utility, rows(found.policy["test"])) == (near(20), [("no",)])


def test_what_a_decision_influences_cannot_be_observed_or_constrained(wildcatter):
    with pytest.raises(InputError, match="evidence on result depends on what is decided for test"):
        sqlve.decide(wildcatter, {"result": "open"})
    with pytest.raises(InputError, match="depends on what is decided for drill"):
        sqlve.decide(wildcatter.add(Factor.where("drill = 'no' OR oil <> 'dry'")))


def best_by_enumeration(found, known, utility):
    """Try every policy of all decisions but the last. That one takes the best choice in each context."""
    *earlier, last = known
    cells = [(name, key) for name in earlier for key in {s.key(known[name]) for s in found}]
    states = {name: {s.assignment[name] for s in found} for name in known}
    worth = [(s, s.weight * utility(s)) for s in found]

    def value(choices):
        chosen = dict(zip(cells, choices))
        followed = (
            ((s.key(known[last]), s.assignment[last]), amount)
            for s, amount in worth
            if all(chosen[name, s.key(known[name])] == s.assignment[name] for name in earlier)
        )
        totals = oracle.collapse(followed, sum)
        return sum(oracle.collapse(((key, total) for (key, _), total in totals.items()), max).values())

    if prod(len(states[name]) for name, _ in cells) > 300:
        return None
    return max(map(value, product(*(states[name] for name, _ in cells))))


def followed(found, policies):
    """The solutions that agree with a row of each policy."""
    return [
        solution
        for solution in found
        if all(any(row.items() <= solution.assignment.items() for row in rows) for rows in policies.values())
    ]


def exported_policies(case, table, shown):
    policies = {}
    for decision, *cells, choice, _ in table:
        row = {**dict(zip(shown, cells, strict=True)), decision: choice}
        labels = {name: spelled_state(case, name, cell) for name, cell in row.items() if cell is not None}
        policies.setdefault(decision, []).append(labels)
    return policies


@for_all
def test_decide_finds_the_best_of_all_policies(bench, way, data):
    draw = data.draw
    case = draw(cases(way, ["bayesian", "noisy"], extreme=False))
    domains, kind, known, remembered = case.network.domains, case.sources[0], {}, []
    tables = list({f.child: f for f in case.network.factors if getattr(f, "child", None)}.values())
    names = [table.child for table in tables]  # parents first
    decisions = []
    for name in sorted(draw(subsets(names, 1, 3)), key=names.index):
        knowing = dict.fromkeys([*remembered[-1:], *draw(subsets(names[: names.index(name)], 0, 2))])
        decisions.append(Factor.decision(name, domains[name], list(knowing)))
        known[name] = list(dict.fromkeys([*remembered, *knowing]))
        remembered = [*known[name], name]
    network = replace(case.network, factors=tuple(table for table in tables if table.child not in known))
    case = replace(case, network=network, sources=case.sources[: len(network.factors)], declare_all=True)
    payoffs, utilities = [], []
    for at in range(pick(draw, [2, 3, 1, 4])):
        scope = draw_scope(draw, domains, [2, 3, 2, 1])
        keys = draw_keys(draw, domains, scope, draw(st.booleans()))
        listed = tuple((key, pick(draw, [1.0, -3.5, 10.0, 0.0, -1.0, 2.25])) for key in keys)
        payoffs.append(oracle.Table("costs", scope, listed, 0))
        source = bench.source(pick(draw, [kind, kind, "arrow"]), f"u{at}", arrow(payoffs[-1], domains))
        utilities.append(Factor.utilities(source, {name: f"c{i}" for i, name in enumerate(scope)}, "n"))
    model = build_model(case, bench).add(*decisions, *utilities)
    before = names[: names.index(decisions[0].child)]
    evidence = {name: seen for name, seen in case.evidence.items() if name in before}
    order = {"list": case.permutation, "min_weight": "min_weight"}.get(case.order, "auto")
    options = {"evidence": evidence, "order": order, "engine": bench.tuned(case.layout)}
    found = oracle.solutions(network, evidence)
    if not found:
        with pytest.raises(sqlve.Impossible):
            sqlve.decide(model, **options)
        return

    answer = sqlve.decide(model, **options)
    policies = {
        name: [
            {v: spelled_state(case, v, text(row[column])) for v, column in table.columns.items()}
            for row in table.to_rows()
        ]
        for name, table in answer.policy.items()
    }
    value = answer.expected_utility
    if case.layout == "script" or bench.only_scripts:
        shown = {v for name, table in answer.policy.items() for v in table.columns if v != name}
        table = bench.script(model, "decide", **options)
        policies, value = exported_policies(case, table, sorted(shown, key=model.index.get)), table[0][-1]

    def utility(solution):
        return sum(table.value(solution.key(table.scope), domains) for table in payoffs)

    total = oracle.partition(found) / prod(len(domains[name]) for name in known)
    assert all(set(policies[name][0]) <= {name, *known[name]} for name in known)
    played = followed(found, policies)
    assert oracle.partition(played) == total
    assert value == near(sum(s.weight * utility(s) for s in played) / total)
    best = best_by_enumeration(found, known, utility)
    assert best is None or value == near(best / total)


def random_diagram(seed, ordered):
    """Boolean variables, of which some are seen only for what they tell. Also what each decision knows."""
    random, names = Random(seed), [f"n{at}" for at in range(7)]
    decisions = sorted(random.sample(names[2:], random.choice([2, 2, 3])))
    factors, known, remembered = [], {}, {}
    for at, name in enumerate(names):
        given = random.sample(names[:at], min(at, random.choice([1, 1, 2, 0])))
        given = sorted({*given, *list(known)[-1:]}) if ordered and name in decisions else given
        remembered[name] = set().union(*(remembered[parent] for parent in given))
        if name in decisions:
            known[name] = sorted(remembered[name].union(given))
            remembered[name] = {name, *known[name]}
            factors.append(Factor.decision(name, BOTH, given))
        else:
            drawn = [random.random() for _ in range(2 ** len(given))]
            chances = [x for p in drawn for x in (p, 1 - p)]
            factors.append(Factor.from_array(dict.fromkeys([*given, name], BOTH), chances, name))
    for name in decisions:
        scope = [name, *random.sample([other for other in names if other != name], random.choice([1, 2]))]
        factors.append(payoff(scope, [random.uniform(-9, 9) for _ in range(2 ** len(scope))]))
    return factors, known


def cells(factor):
    table = factor.source
    return {table.key(row): float(table.values[row]) for row in range(len(table))}


@pytest.mark.filterwarnings("ignore::DeprecationWarning")  # as an error, one crashes pyAgrum's bindings
@pytest.mark.parametrize("seed", range(12))
def test_decide_agrees_with_pyagrum(seed):
    gum = pytest.importorskip("pyagrum")
    (factors, known), diagram = random_diagram(seed, ordered=True), gum.InfluenceDiagram()
    for at, factor in enumerate(factors):
        name = factor.child or f"u{at}"
        add = {"decision": diagram.addDecisionNode, "utilities": diagram.addUtilityNode}
        variable = gum.LabelizedVariable(name, "", 2 if factor.child else 1)
        add.get(factor.kind.value, diagram.addChanceNode)(variable)
        for parent in known.get(name, factor.parents):
            diagram.addArc(parent, name)
        if name not in known:
            table = diagram.cpt(name) if factor.child else diagram.utility(name)
            for key, value in cells(factor).items():
                table[dict(zip(factor.scope, map(int, key)))] = value
    solver = gum.ShaferShenoyLIMIDInference(diagram)
    solver.makeInference()
    assert sqlve.decide(Model(factors)).expected_utility == near(solver.MEU()["mean"])


@pytest.mark.parametrize("ordered", [True, False])
def test_the_policies_are_the_best_that_use_only_what_is_known(ordered):
    solved = 0
    for seed in range(20 * EXAMPLES):
        factors, known = random_diagram(seed, ordered)
        model = Model(factors)
        try:
            answer = sqlve.decide(model)
        except InputError as error:
            assert not ordered and "no order between them" in str(error)
            continue
        tables = [f for f in factors if f.child not in known]
        chances = [oracle.Table("weights", f.scope, tuple(cells(f).items())) for f in tables if f.child]
        found = oracle.solutions(oracle.Network(dict.fromkeys(model.variables, BOTH), tuple(chances)))
        payoffs = [(factor.scope, cells(factor)) for factor in tables if not factor.child]

        def utility(solution, payoffs=payoffs):
            return sum(table[solution.key(scope)] for scope, table in payoffs)

        policies = {name: table.to_rows() for name, table in answer.policy.items()}
        assert answer.expected_utility == near(sum(s.weight * utility(s) for s in followed(found, policies)))
        if (best := best_by_enumeration(found, known, utility)) is not None:
            assert answer.expected_utility == near(best)
            solved += 1
    assert solved > 3


def test_decisions_whose_order_matters_are_refused_by_name():
    first, second = Factor.decision("first", BOTH, ["x"]), Factor.decision("second", BOTH, ["y"])
    shared = payoff(["x", "y", "first", "second"], [Random(at).random() for at in range(16)])
    with pytest.raises(InputError, match="first, second have no order"):
        sqlve.decide(Model([coin("x"), coin("y"), first, second, shared]))
    apart = [payoff(["x", "first"], [1, 0, 0, 1]), payoff(["y", "second"], [0, 2, 2, 0])]
    assert sqlve.decide(Model([coin("x"), coin("y"), first, second, *apart])).expected_utility == near(3)


def test_a_cycle_is_refused_by_name():
    with pytest.raises(InputError, match=r"cycle: . -> . -> ."):
        Model([Factor.decision("a", BOTH, ["b"]), Factor.decision("b", BOTH, ["a"])])


def test_a_policy_has_only_the_variables_that_matter():
    sensors = [Factor.noisy_or(f"s{at}", {"hidden": 0.7}, 0.1) for at in range(60)]
    act = Factor.decision("act", BOTH, ["x", *(sensor.child for sensor in sensors)])
    payoffs = [payoff(["x", "act"], [1, 0, 0, 1]), payoff(["hidden"], [0, 4])]
    found = sqlve.decide(Model([coin("hidden"), coin("x"), *sensors, act, *payoffs]))
    assert found.expected_utility == near(3)
    assert found.policy["act"].to_rows() == [{"x": False, "act": False}, {"x": True, "act": True}]


def test_utilities_add_without_their_joint():
    names = [f"x{at}" for at in range(200)]
    payoffs = [payoff(["act", name], [0, 0, -1, 4]) for name in names]
    model = Model([*(coin(name, 0.25) for name in names), Factor.decision("act", BOTH), *payoffs])
    assert sqlve.decide(model).expected_utility == near(200 * 0.25)


def test_many_choices_at_once_are_ordered_to_stay_narrow():
    names = [f"d{at}" for at in range(60)]
    choices = [Factor.decision(name, BOTH) for name in [*names, "hub"]]
    model = Model([*choices, *(payoff(["hub", name], [1, 0, 0, 2]) for name in names)])
    assert sqlve.decide(model).expected_utility == near(120)


def test_many_stages_agree_with_backward_induction():
    moves = [[[0.9, 0.1], [0.2, 0.8]], [[0.3, 0.7], [0.05, 0.95]]]  # by state, action and next state
    gains, factors, values = [[0, -2], [3, 2]], [coin("s0")], [Fraction(0)] * 2
    for at in range(40):
        state, act = f"s{at}", f"a{at}"
        factors += [Factor.decision(act, BOTH, [state]), payoff([state, act], [*gains[0], *gains[1]])]
        factors.append(
            Factor.from_array(dict.fromkeys([state, act, f"s{at + 1}"], BOTH), moves, f"s{at + 1}")
        )
        values = [
            max(gains[s][a] + sum(p * v for p, v in zip(moves[s][a], values)) for a in (0, 1)) for s in (0, 1)
        ]
    found = sqlve.decide(Model(factors))
    assert found.expected_utility == near(sum(values) / 2)
    assert list(found.policy["a30"].columns) == ["s30", "a30"]


def test_unlikely_contexts_get_the_right_choice():
    signs = [Factor.noisy_or(f"s{at}", {"x": 1e-200}, 1e-200) for at in range(4)]
    model = Model([coin("x"), *signs, Factor.decision("act", BOTH), payoff(["x", "act"], [0, -1, 0, 1])])
    found = sqlve.decide(model, {sign.child: True for sign in signs})
    assert (found.expected_utility, rows(found.policy["act"])) == (near(15 / 17), [(True,)])


ASKED = {
    "query": lambda model, **options: sqlve.query(model, ["result"], **options),
    "marginals": sqlve.marginals,
    "mpe": sqlve.mpe,
    "count": sqlve.count,
    "calibrate": sqlve.calibrate,
    "sample": lambda model, **options: sqlve.sample(model, 3, **options),
    "probability": lambda model, **options: sqlve.probability(model, {"test": "yes"}, **options),
    "score": lambda model, **options: sqlve.score(model, {"result": ["open"]}, ["oil"], **options),
    "expect": lambda model, **options: sqlve.expect(model, "CAST(result = 'open' AS INT)", **options),
    "information": lambda model, **options: sqlve.information(model, "oil", ["result"], **options),
}


@pytest.mark.parametrize("verb", ASKED)
def test_other_verbs_need_the_decisions_that_bear_on_them(wildcatter, verb):
    for evidence in {"drill": "no"}, {"drill": "no", "test": ["yes", "no"]}:
        with pytest.raises(InputError, match="what is decided for test"):
            ASKED[verb](wildcatter, evidence=evidence)
    assert ASKED[verb](wildcatter, evidence={"test": "yes", "drill": "no"}) is not None


def test_other_verbs_ignore_utilities_and_later_decisions(wildcatter):
    assert sqlve.marginals(wildcatter, ["oil"])["oil"]["dry"] == near(0.5)
    assert sqlve.marginals(wildcatter, ["oil"], {"test": "yes", "result": "closed"})["oil"]["dry"] == near(
        5 / 24
    )
    assert sqlve.log_partition(wildcatter) == near(0)
    assert sqlve.count(wildcatter, evidence={"test": "yes", "drill": "yes"}) == 9
    with pytest.raises(sqlve.Impossible, match="test = no"):
        sqlve.query(wildcatter, ["oil"], {"test": "no", "result": "open"})


def test_a_scored_row_makes_its_own_decision(wildcatter, bench, engine):
    seen = {"id": [1, 2, 3], "test": ["yes", "no", None], "result": ["closed", "none", "open"]}
    scored = sqlve.score(wildcatter, seen, ["oil"], ["id"], engine=engine).to_rows()
    found = [(row["p_oil_dry"], row["status"]) for row in sorted(scored, key=lambda row: row["id"])]
    assert found == [(near(5 / 24), "ok"), (near(0.5), "ok"), (None, "unknown_state")]


def test_the_command_line(wildcatter, cli):
    sqlve.write(wildcatter, "oil.duckdb")
    assert "yes   diffuse  no" in cli("decide", "oil.duckdb")
    answer = cli.json("decide", "oil.duckdb", "-e", "test=no")
    assert (answer["expected_utility"], answer["policy"]["test"]) == (near(20), [{"test": "no"}])
    header, first, *_ = cli("decide", "oil.duckdb", "--format", "csv").split()
    assert header == "decision,test,result,choice,expected_utility" and first.startswith("test,,,yes,22.")
    assert cli("explain", "oil.duckdb").startswith("decide()")
    assert "decided for test" in cli.error(2, "query", "oil.duckdb", "result")
