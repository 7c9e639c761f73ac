"""Small files in each format, and the meaning of a model worked out by enumeration."""

from itertools import product
from math import prod

import pytest

from sqlve.errors import InputError
from sqlve.formats import read
from sqlve.model import Factor, Kind, Model

# One network in every format. Its tables are lopsided, so a wrong axis order cannot go unseen.
GARDEN_STATES = {"sky": ("clear", "grey"), "tap": ("off", "drip", "on"), "lawn": ("dry", "wet")}
DRY = [[0.9, 0.7, 0.2], [0.6, 0.4, 0.0]]
GARDEN = Model(
    [
        Factor.from_array({"sky": GARDEN_STATES["sky"]}, [0.25, 0.75], "sky"),
        Factor.from_array({"tap": GARDEN_STATES["tap"]}, [0.5, 0.3, 0.2], "tap"),
        Factor.from_array(GARDEN_STATES, [[[p, 1 - p] for p in row] for row in DRY], "lawn"),
    ]
)

BIF = """network garden { property url http://example.org/{a}; }
variable sky { type discrete [ 2 ] { clear, grey }; }
variable tap { type discrete[3] {off,drip,on}; property width = 5"; }
variable lawn { type discrete [ 2 ] { dry, wet }; }
probability ( sky ) { table 0.25, 0.75; }
probability ( tap ) { default 0.5 0.3 .2; }
probability ( lawn | sky, tap ) {
  (grey, on) 0, 1;
  (clear, off) 0.9, 1e-1;
  default 0.6, 0.4;
  (clear, on) 0.2, 0.8; /* a (remark); */
  (grey, drip) 0.4, 0.6;
  (clear, drip) 0.7, 0.3;
}
"""
JAVABAYES = """// a remark with a " in it
network "Garden" { }
probability ( "lawn" "sky" "tap" ) { // a table may come first
  table 0.9 0.7 0.2 0.6 0.4 0 // dry; then wet
        0.1 0.3 0.8 0.4 0.6 1 ;
}
variable "sky" { type discrete[2] { "clear" "grey" }; property "a; b" ; }
variable "tap" { type discrete[3] { "off" "drip" "on" }; }
variable "lawn" { type discrete[2] { "dry" "wet" }; }
probability ( "sky" ) { table 0.25 0.75 ; }
probability ( "tap" ) { table 0.5 0.3 0.2 ; }
"""
XMLBIF = """<?xml version="1.0"?>
<!DOCTYPE BIF [ <!ELEMENT BIF ( NETWORK )*> ]>
<BIF VERSION="0.3"><NETWORK><NAME>garden</NAME>
<VARIABLE TYPE="nature"><NAME> sky </NAME><OUTCOME>clear</OUTCOME><OUTCOME>grey</OUTCOME></VARIABLE>
<VARIABLE><NAME>tap</NAME><OUTCOME>off</OUTCOME><OUTCOME>drip</OUTCOME><OUTCOME>on</OUTCOME></VARIABLE>
<VARIABLE><NAME>lawn</NAME><OUTCOME>dry</OUTCOME><OUTCOME>wet</OUTCOME><PROPERTY>x</PROPERTY></VARIABLE>
<DEFINITION><FOR>sky</FOR><TABLE>0.25 0.75</TABLE></DEFINITION>
<DEFINITION><FOR>tap</FOR><TABLE>0.5 0.3 0.2</TABLE></DEFINITION>
<DEFINITION><FOR>lawn</FOR><GIVEN>sky</GIVEN><GIVEN>tap</GIVEN>
<TABLE><!-- clear --> 0.9 0.1 0.7 0.3 0.2 0.8
<!-- grey --> 0.6 0.4 0.4 0.6 0 1</TABLE></DEFINITION>
</NETWORK></BIF>
"""
OLD_XMLBIF = """<?XML VERSION="1.0"?>
<BIF><NETWORK><NAME>garden</NAME>
<VARIABLE><NAME>sky</NAME><TYPE>discrete</TYPE><VALUE>clear</VALUE><VALUE>grey</VALUE></VARIABLE>
<VARIABLE><NAME>tap</NAME><VALUE>off</VALUE><VALUE>drip</VALUE><VALUE>on</VALUE></VARIABLE>
<VARIABLE><NAME>lawn</NAME><VALUE>dry</VALUE><VALUE>wet</VALUE></VARIABLE>
<PROBABILITY><FOR>sky</FOR><TABLE>0.25 0.75</TABLE></PROBABILITY>
<PROBABILITY><FOR>tap</FOR><TABLE>0.5 0.3 0.2</TABLE></PROBABILITY>
<PROBABILITY><FOR>lawn</FOR><GIVEN>sky</GIVEN><GIVEN>tap</GIVEN>
<TABLE>0.9 0.7 0.2 0.6 0.4 0 0.1 0.3 0.8 0.4 0.6 1</TABLE></PROBABILITY>
</NETWORK></BIF>
"""
NET = """net { HR_Desc = "100% {sure}; \\"yes\\""; }
node sky { label = "Sky"; states = ("clear" "grey"); }
discrete node tap { states = ("off" "drip" "on"); position = (1 2); }
node lawn { states = ("dry" "wet"); }
potential (sky) { data = (1 3); experience = 4; }
potential (tap |) { data = (0.5 0.3 0.2); }
potential (lawn | sky tap) {
  data = (((9 1) (0.7 0.3) (20 80))  % sky = "clear
          ((0.6 0.4) (2 3) (0 5)));
  experience = ((1 1 1) (1 1 1));
}
"""
XDSL = """<?xml version="1.0" encoding="ISO-8859-1"?>
<smile version="1.0" id="garden"><nodes>
<cpt id="sky"><state id="clear"/><state id="grey"/><probabilities>0.25 0.75</probabilities></cpt>
<cpt id="tap"><state id="off"/><state id="drip"/><state id="on"/>
<probabilities>0.5 0.3 0.2</probabilities></cpt>
<cpt id="lawn"><state id="dry"/><state id="wet"/><parents>sky tap</parents>
<probabilities>0.9 0.1 0.7 0.3 0.2 0.8 0.6 0.4 0.4 0.6 0 1</probabilities></cpt>
</nodes><extensions><genie><node id="sky"><name>The sky</name></node></genie></extensions></smile>
"""
DNE = """// ~->[DNET-1]->~
bnet garden {
comment = "a {long}; remark \\
    that goes on";
visual V1 { nodefont = font {shape= "Arial"; size= 9;}; NodeSet Node {BuiltIn = 1;}; };
node sky { kind = NATURE; states = (clear, grey); parents = (); probs = (0.25, 0.75); evidence = grey; };
node note { kind = CONSTANT; title = "A garden"; };
node tap { discrete = FALSE; states = (off, drip, on); levels = (0, 1, 2, 9);
    probs = (0.5, 0.3, 0.2); user U1 { }; };
node lawn {
    states = (dry, wet);
    parents = (sky, tap);
    probs =
        // dry  wet      // sky   tap
        (((0.9, 0.1),    // clear off
          (0.7, 0.3),    // clear drip
          (0.2, 0.8)),   // clear on
         ((0.6, 0.4),    // grey  off
          (0.4, 0.6),    // grey  drip
          (0,   1)));    // grey  on ;
    };
ElimOrder = (sky, tap, lawn);
};
"""
NETWORKS = {
    "netica.dne": DNE,
    "nested.bif": BIF.replace("{a}; }", "{a};") + "}",
    "rows.bif": BIF,
    "javabayes.bif": JAVABAYES,
    "new.xmlbif": XMLBIF,
    "old.xml": OLD_XMLBIF,
    "counts.net": NET,
    "genie.xdsl": XDSL,
}
UAI = """MARKOV  # the last variable is in no table
4
2 3 1 2
3
2 1 0
0
1 2
6  1 2  3 4  0 6
1  10
1  0.5
"""
CNF = "c t pwmc\np cnf 3 2\nc p show 1 2 0\nc p weight 1 1/4 0\nc p weight -1 0.5 0\n1 -2 0\n2\n3 0\n"
WCNF = "p wcnf 2 4 10\n10 1 2 0\n3 -1 0\n8 -2 0\n4 -1 -2 0\n"
WCSP = "toy 3 2 4 9\n2 2 2\n-2 0 1 1 2\n0 0 9\n1 1 3\n2 1 2 1 -1\n0 2 0\n1 2 9 1\n1 0\n"
SAMPLES = NETWORKS | {
    "toy.uai": UAI,
    "toy.cnf": CNF,
    "cachet.cnf": "p cnf 3 1\nw 1 0.25\nw 2 -1\n1 2 0\n",
    "minic2d.cnf": "p cnf 2 1\nc weights 2 3 5 7\n1 2 0\n",
    "toy.wcnf": WCNF,
    "bare.wcnf": "h 1 2 0\n3 -1 0\n",
    "toy.wcsp": WCSP,
}


def load(folder, name, content, reader=read):
    path = folder / name
    path.write_bytes(content if isinstance(content, bytes) else content.encode())
    return reader(path)


def refusal(folder, name, content, reader=read):
    """The error's message after the file's name, with which it must start."""
    with pytest.raises(InputError) as caught:
        load(folder, name, content, reader)
    assert str(caught.value).startswith(str(folder / name))
    return str(caught.value).removeprefix(str(folder / name))[2:]


def states_of(model):
    return {name: variable.states for name, variable in model.variables.items()}


def meaning(model):
    """The weight, or else the cost, of each assignment that the model permits."""
    result = {}
    for states in product(*states_of(model).values()):
        assignment, values = dict(zip(model.variables, states)), []
        for factor, rows in zip(model.factors, model.aligned):
            key = tuple(assignment[name] for name in factor.scope)
            row = next((row for row in range(len(rows)) if rows.key(row) == key), None)
            if rows.values is not None:
                values.append(factor.default if row is None else rows.values.tolist()[row])
            elif (row is None) == (factor.kind is Kind.ALLOWED):
                values.append(None)
        if None in values:
            continue
        if not model.has_costs:
            if prod(values):
                result[states] = prod(values)
        elif model.upper_bound is None or sum(values) < model.upper_bound:
            result[states] = sum(values)
    return result
