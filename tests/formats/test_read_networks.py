import pytest
from format_samples import (
    BIF,
    DNE,
    GARDEN,
    GARDEN_STATES,
    NET,
    NETWORKS,
    OLD_XMLBIF,
    XDSL,
    XMLBIF,
    load,
    meaning,
    refusal,
    states_of,
)


@pytest.mark.parametrize("name", NETWORKS)
def test_every_spelling_is_the_same_network(tmp_path, name):
    model = load(tmp_path, name, NETWORKS[name])
    assert list(states_of(model).items()) == list(GARDEN_STATES.items())
    assert {factor.child for factor in model.factors} == set(GARDEN_STATES)
    assert meaning(model)["grey", "drip", "wet"] == pytest.approx(0.75 * 0.3 * 0.6)
    assert meaning(model) == pytest.approx(meaning(GARDEN))


@pytest.mark.parametrize("name", NETWORKS)
def test_a_file_cut_anywhere_is_refused_with_a_line(tmp_path, name):
    text = NETWORKS[name].rstrip().removesuffix(";")
    for end in range(0, len(text), 3):
        assert refusal(tmp_path, name, text[:end]).startswith("line ")


@pytest.mark.parametrize("state", [">=7.5", "Asy/Patch", "12+", "0", "01", "light grey", "(0-5]", "table"])
def test_bare_bif_states_stay_text(tmp_path, state):
    model = load(tmp_path, "a.bif", BIF.replace("grey", state))
    assert meaning(model)[state, "drip", "wet"] == pytest.approx(0.135)


def test_rounded_rows_are_normalized(tmp_path):
    model = load(tmp_path, "a.bif", BIF.replace("0.5 0.3 .2", "0.333 0.333 0.333"))
    assert meaning(model)["grey", "on", "wet"] == pytest.approx(0.25)


def test_xml_is_read_in_the_encoding_it_declares(tmp_path):
    model = load(tmp_path, "a.xdsl", XDSL.replace("grey", "très").encode("latin-1"))
    assert model.variables["sky"].states == ("clear", "très")


DETERMINISTIC = XDSL[: XDSL.index('<cpt id="lawn"')] + (
    '<deterministic id="lawn"><state id="dry"/><state id="wet"/><parents>sky tap</parents>'
    "<resultingstates>dry dry wet dry wet wet</resultingstates></deterministic></nodes></smile>"
)


def test_deterministic_node(tmp_path):
    wet = {key[:2] for key in meaning(load(tmp_path, "a.xdsl", DETERMINISTIC)) if key[2] == "wet"}
    assert wet == {("clear", "on"), ("grey", "drip"), ("grey", "on")}


@pytest.mark.parametrize(("values", "states"), [("1 5", ["1", "5"]), ("0 2 9", ["0 - 2", "2 - 9"])])
def test_hugin_states_without_labels_and_a_potential_without_data(tmp_path, values, states):
    text = f'node n {{ states = ("" ""); state_values = ({values}); }} potential (n) {{ }}'
    assert meaning(load(tmp_path, "a.net", text)) == {(state,): 0.5 for state in states}


@pytest.mark.parametrize(
    ("node", "results", "states"),
    [
        ("states = (a, b)", "b, #0", ("b", "a")),
        ('statetitles = ("a, 1", "b")', "#1, #0", ("b", "a, 1")),
        ("numstates = 2", "#1, #0", ("#1", "#0")),
        ("levels = (5, 7)", "7.0, 5", ("7", "5")),
        ("discrete = FALSE; levels = (0, 2, INFINITY)", "2, 0.5", ("2 - INFINITY", "0 - 2")),
        ("discrete = FALSE; states = (high, low); levels = (9, 2, 0)", "9, 0", ("high", "low")),
    ],
)
def test_netica_functions_on_each_spelling_of_states(tmp_path, node, results, states):
    text = f"""bnet n {{ node x {{ states = (u, v); probs = (0.25, 0.75); }};
        node y {{ {node}; parents = (x); functable = ({results}); }}; }};"""
    assert meaning(load(tmp_path, "a.dne", text)) == {("u", states[0]): 0.25, ("v", states[1]): 0.75}


SOURCES = {
    "a.bif": BIF,
    "a.net": NET,
    "a.xml": XMLBIF,
    "old.xml": OLD_XMLBIF,
    "a.xdsl": XDSL,
    "a.dne": DNE,
    "d.xdsl": DETERMINISTIC,
}


@pytest.mark.parametrize(
    ("name", "old", "new", "message"),
    [
        ("a.bif", "0.25, 0.75", "0.5, 0.4", "line 5: P(sky) has probabilities that do not sum to 1"),
        ("a.bif", "0.2, 0.8", "-0.2, 1.2", "line 11: the negative weight -0.2"),
        ("a.bif", "0.2, 0.8", "nan, 0.8", "line 11: expected a number, not 'nan'"),
        ("a.bif", "0.2, 0.8", "0.2_0, 0.8", "line 11: expected a number"),
        ("a.bif", "0.2, 0.8", "1e-400, 1", "line 11: the weight 1e-400 is outside the range"),
        ("a.bif", "0.2, 0.8", "0.2", "line 11: expected 2 numbers for lawn, not 1"),
        ("a.bif", "(clear, on)", "(clear, On)", "line 11: tap has no state 'On'"),
        ("a.bif", "(clear, on)", "(clear)", "line 11: a row of lawn needs a state for each of (sky, tap)"),
        ("a.bif", "(clear, on)", "(grey, on)", "line 11: lawn already has a row (grey, on) on line 8"),
        ("a.bif", "default 0.6, 0.4;", "", "line 7: the table of lawn has no row for (grey, off)"),
        ("a.bif", "default 0.6", "table 0.6", "line 10: lawn needs either one table, or rows"),
        ("a.bif", "default 0.6", "noisy 0.6", "line 10: expected '(', 'table', 'default', 'property' or"),
        ("a.bif", "discrete[3]", "continuous", "line 3: tap is not a discrete variable"),
        ("a.bif", "discrete[3]", "discrete[4]", "line 3: tap declares 4 states but lists 3"),
        ("a.bif", "dry, wet", "dry, dry", "line 4: the domain of lawn lists a state twice"),
        ("a.bif", "variable lawn", "variable sky", "line 4: sky is already declared on line 2"),
        ("a.bif", "| sky", "| skye", "line 7: the file has no variable 'skye'; did you mean 'sky'?"),
        ("a.bif", "| sky", "| lawn", "line 7: the table of lawn names a variable twice"),
        ("a.bif", "( tap )", "( sky )", "line 6: sky already has a table on line 5"),
        ("a.bif", "( tap )", "( tap | lawn )", "the conditional tables form a cycle"),
        ("a.net", "discrete node", "continuous node", "line 3: 'continuous node tap' is not supported"),
        ("a.net", "node lawn", "function lawn", "line 4: 'function lawn' is not supported"),
        ("a.net", "data = (1 3)", "model_data = (Binomial (1, 0.5))", "line 5: sky is given by expressions"),
        ("a.net", "(0 5)", "(0 0)", "line 8: a row of lawn sums to zero"),
        ("a.net", "(0 5)", "(0 x)", "line 9: expected a number, not 'x'"),
        ("a.net", "(0 5)", "(0 5", "line 8: the parentheses in the data of lawn do not match"),
        ("a.net", "(1 3)", "(" * 201 + "1 3" + ")" * 201, "line 5: the data of sky nests deeper"),
        ("a.xml", '"nature"', '"gaussian"', "line 4: sky is a gaussian node"),
        ("a.xml", "0 1<", "0 one<", "line 11: expected a number, not 'one'"),
        ("a.xml", "0 1<", "0<", "line 10: expected 12 numbers for lawn, not 11"),
        ("a.xml", "<!ELEMENT", '<!ENTITY a "aa"> <!ELEMENT', "line 2: the entity 'a' is not supported"),
        ("a.xml", "garden", "<b>" * 300, "line 3: elements nest deeper"),
        ("a.xml", '"1.0"', '"1.0" encoding="nope"', "line 1: cannot decode the XML"),
        ("old.xml", "<FOR>sky", "<ENTRY/><FOR>sky", "line 6: <entry> is not supported"),
        ("a.xdsl", "</nodes>", '<equation id="n"/></nodes>', "line 8: <equation> n is not supported"),
        ("a.xdsl", "</nodes>", "</nodes><dynamic/>", "line 8: <dynamic> is not supported"),
        ("a.xdsl", "smile", "html", "line 2: expected a <smile> document"),
        ("a.dne", "0.4, 0.6", "@undef, @undef", "line 19: expected a number, not '@undef'"),
        ("a.dne", "probs = (0.25, 0.75)", 'equation = "p (sky) = 1"', "line 6: sky has no table; in Netica"),
        ("a.dne", "states = (clear, grey)", "discrete = FALSE", "line 6: sky has no states"),
        ("a.dne", "node tap", "node tap (Base)", "line 8: 'node tap (Base)' is not supported"),
        ("a.dne", "(sky, tap);", "(sky, tap); delays = (1, 0);", "line 10: lawn has time delays"),
        ("a.dne", "node lawn", "Node lawn", "line 10: 'Node lawn' is not supported"),
        ("a.dne", "= NATURE", "= DISCONNECTED", "line 6: sky is a DISCONNECTED node"),
        ("a.dne", "(sky, tap)", "(sky, note)", "line 10: the file has no variable 'note'"),
        ("d.xdsl", "dry dry", "dry damp", "line 6: lawn has no state 'damp'"),
    ],
)
def test_faults_give_line_and_cause(tmp_path, name, old, new, message):
    assert refusal(tmp_path, name, SOURCES[name].replace(old, new)).startswith(message)


def test_a_default_row_cannot_claim_all_memory(tmp_path):
    names = [f"v{number}" for number in range(60)]
    text = "".join(f"variable {name} {{ type discrete[2] {{a, b}}; }}\n" for name in names)
    text += f"probability ({' '.join(names)}) {{ default 0.5 0.5; }}"
    assert refusal(tmp_path, "a.bif", text).startswith("line 61: the table of v0 takes the dense tables over")
