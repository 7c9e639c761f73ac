"""Decisions, utilities and noisy-MAX in files and in other libraries."""

import pytest
from format_samples import load, refusal, states_of
from harness import close
from optional import require

import sqlve
from sqlve import Factor, InputError, Model
from sqlve.formats.dense import labelled_network

XDSL = """<smile><nodes>
<cpt id="sky"><state id="clear"/><state id="grey"/><probabilities>0.75 0.25</probabilities></cpt>
<decision id="look"><state id="yes"/><state id="no"/></decision>
<decision id="coat"><state id="on"/><state id="off"/><parents>sky look</parents></decision>
<utility id="ease"><parents>sky coat</parents><utilities>-1 2 3 -8</utilities></utility>
<utility id="fee"><utilities>-0.5</utilities></utility>
</nodes></smile>"""
XMLBIF = """<BIF VERSION="0.3"><NETWORK>
<VARIABLE TYPE="nature"><NAME>sky</NAME><OUTCOME>clear</OUTCOME><OUTCOME>grey</OUTCOME></VARIABLE>
<VARIABLE TYPE="decision"><NAME>look</NAME><OUTCOME>yes</OUTCOME><OUTCOME>no</OUTCOME></VARIABLE>
<VARIABLE TYPE="decision"><NAME>coat</NAME><OUTCOME>on</OUTCOME><OUTCOME>off</OUTCOME></VARIABLE>
<VARIABLE TYPE="utility"><NAME>ease</NAME><OUTCOME>0</OUTCOME></VARIABLE>
<VARIABLE TYPE="utility"><NAME>fee</NAME></VARIABLE>
<DEFINITION><FOR>sky</FOR><TABLE>0.75 0.25</TABLE></DEFINITION>
<DEFINITION><FOR>coat</FOR><GIVEN>sky</GIVEN><GIVEN>look</GIVEN></DEFINITION>
<DEFINITION><FOR>ease</FOR><GIVEN>sky</GIVEN><GIVEN>coat</GIVEN><TABLE>-1 2 3 -8</TABLE></DEFINITION>
<DEFINITION><FOR>fee</FOR><TABLE>-0.5</TABLE></DEFINITION>
</NETWORK></BIF>"""
NET = """node sky { states = ("clear" "grey"); }
decision look { states = ("yes" "no"); }
discrete decision coat { states = ("on" "off"); }
utility ease { } utility fee { }
potential (sky) { data = (3 1); }
potential (coat | sky look) { data = (((1 1) (1 1)) ((1 1) (1 1))); }
potential (ease | sky coat) { data = ((-1 2) (3 -8)); }
potential (fee |) { data = -0.5; }"""
DNE = """bnet walk {
node sky { states = (clear, grey); probs = (0.75, 0.25); };
node look { kind = DECISION; states = (yes, no); parents = (); functable = (no); };
node coat { kind = DECISION; states = (on, off); parents = (sky, look); };
node ease { kind = UTILITY; discrete = FALSE; parents = (sky, coat); functable = ((-1, 2), (3, -8)); };
node fee { kind = UTILITY; parents = (); functable = -0.5; };
};"""
DIAGRAMS = {"a.xdsl": XDSL, "a.xml": XMLBIF, "a.net": NET, "a.dne": DNE}
NODES = {
    ("sky",): ("weights", [0.75, 0.25]),
    ("look",): ("decision", []),
    ("sky", "look", "coat"): ("decision", []),
    ("sky", "coat", "ease"): ("utilities", [-1, 2, 3, -8]),
    ("fee",): ("utilities", [-0.5]),
}
NOISY = """<smile><nodes>
<cpt id="flu"><state id="no"/><state id="bad"/><state id="mild"/><probabilities>.5 .3 .2</probabilities></cpt>
<cpt id="cold"><state id="yes"/><state id="no"/><probabilities>0.5 0.5</probabilities></cpt>
<noisymax id="fever"><state id="high"/><state id="low"/><state id="none"/><parents>flu cold</parents>
<strengths>1 2 0 0 1</strengths>
<parameters>0.6 0.3 0.1  0.1 0.4 0.5  0 0 1  0 0.5 0.5  0 0 1  0 0.2 0.8</parameters></noisymax>
</nodes></smile>"""


def nodes(model):
    _, tables = labelled_network(model, "a test", diagrams=True)
    return {table.scope: (table.kind.value, table.values.tolist()) for table in tables}


@pytest.mark.parametrize("name", DIAGRAMS)
def test_every_spelling_is_the_same_diagram(tmp_path, name):
    model = load(tmp_path, name, DIAGRAMS[name])
    assert states_of(model) == {"sky": ("clear", "grey"), "look": ("yes", "no"), "coat": ("on", "off")}
    assert nodes(model) == NODES


@pytest.mark.parametrize("name", ["b.net", "b.xmlbif"])
def test_a_diagram_is_written_and_read_back(tmp_path, name):
    sqlve.write(load(tmp_path, "a.xdsl", XDSL), tmp_path / name)
    assert nodes(sqlve.read(tmp_path / name)) == NODES


def test_sparse_utilities_are_filled_and_get_names_of_their_own(tmp_path):
    loss = Factor.utilities({"gain": ["b"], "u": [-2]}, ["gain"], "u")
    sqlve.write(Model([Factor.decision("gain", ["a", "b"]), loss, loss]), tmp_path / "a.net")
    assert nodes(sqlve.read(tmp_path / "a.net")) == {
        ("gain",): ("decision", []),
        ("gain", "gain_2"): ("utilities", [0, -2]),
        ("gain", "gain_3"): ("utilities", [0, -2]),
    }


@pytest.mark.parametrize("name", ["b.bif", "b.uai"])
def test_other_formats_refuse_a_diagram_by_name(tmp_path, name):
    with pytest.raises(InputError, match=r"cannot hold decision\(look\)"):
        sqlve.write(load(tmp_path, "a.xdsl", XDSL), tmp_path / name)


def test_pyagrum_takes_a_diagram_and_gives_it_back_but_pgmpy_has_none(tmp_path):
    require("pyagrum")
    model = load(tmp_path, "a.xdsl", XDSL)
    diagram = sqlve.to_pyagrum(model)
    assert diagram.utility("ease")[{"sky": "grey", "coat": "on"}][0] == 3
    turned = {("coat", "sky", "ease"): ("utilities", [-1, 3, 2, -8])}  # as pyAgrum orders the parents
    expected = {scope: node for scope, node in NODES.items() if "ease" not in scope} | turned
    assert nodes(sqlve.from_pyagrum(diagram)) == expected
    with pytest.raises(InputError, match=r"pgmpy cannot hold decision\(look\)"):
        sqlve.to_pgmpy(model)


def with_maus(*maus):
    text = "".join(
        f'<mau id="{name}"><parents>{parents}</parents><weights>{weights}</weights></mau>'
        for name, parents, weights in maus
    )
    return XDSL.replace("</nodes>", f"{text}</nodes>")


def test_nested_mau_nodes_weigh_the_utilities(tmp_path):
    found = nodes(
        load(tmp_path, "a.xdsl", with_maus(("all", "part fee", "3 1"), ("part", "ease fee", "2 -1")))
    )
    assert (found["sky", "coat", "ease"][1], found["fee",][1]) == ([-6, 12, 18, -48], [1])


@pytest.mark.parametrize("name", ["a.xdsl", "b.bif", "b.net", "b.xmlbif"])
def test_noisy_max_follows_the_strengths_and_is_written_in_full(tmp_path, engine, name):
    model = load(tmp_path, "a.xdsl", NOISY)
    if name != "a.xdsl":
        sqlve.write(model, tmp_path / name)
        model = sqlve.read(tmp_path / name)
    fever = sqlve.marginals(model, evidence={"flu": "bad", "cold": "yes"}, engine=engine)["fever"]
    assert list(fever.items()) == [("high", close(0.6)), ("low", close(0.36)), ("none", close(0.04))]


def test_a_wide_noisy_or_is_refused_before_it_is_listed(tmp_path):
    causes = [Factor.from_array({f"c{n}": [False, True]}, [0.5, 0.5], f"c{n}") for n in range(40)]
    model = Model([*causes, Factor.noisy_or("fever", {cause.child: 0.5 for cause in causes})])
    with pytest.raises(InputError, match=r"P\(fever .* over the limit"):
        sqlve.write(model, tmp_path / "a.bif")


@pytest.mark.parametrize(
    ("name", "text", "message"),
    [
        ("a.xdsl", XDSL.replace("3 -8", "3"), "line 5: expected 4 numbers for ease, not 3"),
        ("a.xdsl", XDSL.replace("3 -8", "3\n-inf"), "line 6: expected a number, not '-inf'"),
        (
            "a.xdsl",
            XDSL.replace("sky look", "fee"),
            "line 4: the utility node fee cannot be a parent of coat",
        ),
        ("a.xdsl", XDSL.replace('"fee"', '"sky"'), "line 6: sky is already declared on line 2"),
        ("a.xdsl", with_maus(("m", "coat", "1")), "line 7: the file has no utility node 'coat'"),
        ("a.xdsl", with_maus(("m", "ease fee", "1")), "line 7: expected 2 numbers for m, not 1"),
        ("a.xdsl", with_maus(("m", "m", "1")), "line 7: the mau nodes form a cycle"),
        ("a.xdsl", with_maus(("m", "fee", "1")).replace("weights", "expression"), "line 7: <expression> is"),
        ("a.xdsl", NOISY.replace("1 2 0", "1 1 0"), "line 4: the strengths of fever must list each state"),
        ("a.xdsl", NOISY.replace("0.6 0.3", "0.6 0.1"), "line 6: the distribution of fever under flu = bad"),
        ("a.dne", DNE.replace("functable = -0.5;", ""), "line 6: fee has no table"),
    ],
)
def test_faults_give_line_and_cause(tmp_path, name, text, message):
    assert refusal(tmp_path, name, text).startswith(message)
