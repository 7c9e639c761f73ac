import pytest
from format_samples import GARDEN, meaning, states_of

from sqlve.errors import InputError
from sqlve.formats import from_pgmpy, from_pyagrum, to_pgmpy, to_pyagrum, write
from sqlve.model import Factor, Model

GREY_IF_WET = 0.75 * 0.58 / (0.75 * 0.58 + 0.25 * 0.30)
PAIR = Factor.from_array({"y": ["p", "q", "r"], "x": ["a", "b"]}, [[1, 2], [3, 4], [5, 0]])
# A repeated factor, a constant, a constraint and a variable in no factor: neither library takes them as is.
MARKOV = Model(
    [PAIR, PAIR, Factor.from_array({}, 10), Factor.forbidden({"y": ["p"]}, ["y"])],
    {"y": ["p", "q", "r"], "x": ["a", "b"], "free": ["u", "v"]},
)


@pytest.mark.parametrize("model", [GARDEN, MARKOV])
@pytest.mark.parametrize(
    ("name", "there", "back"), [("pgmpy", to_pgmpy, from_pgmpy), ("pyagrum", to_pyagrum, from_pyagrum)]
)
def test_round_trip(model, name, there, back):
    pytest.importorskip(name)
    again = back(there(model))
    assert states_of(again) == states_of(model)
    assert meaning(again) == pytest.approx(meaning(model), rel=1e-14)
    with pytest.raises(InputError, match="not str"):
        back("asia")
    with pytest.raises(InputError, match="not costs"):
        there(Model([Factor.costs({"x": [0], "cost": [1]}, ["x"])]))


def test_pgmpy_answers_on_converted_models():
    inference = pytest.importorskip("pgmpy.inference")
    answer = inference.VariableElimination(to_pgmpy(GARDEN)).query(["sky"], {"lawn": "wet"})
    assert answer.get_value(sky="grey") == pytest.approx(GREY_IF_WET)
    assert to_pgmpy(MARKOV).get_partition_function() == 2 * 10 * (9 + 16 + 25)


def test_pgmpy_network_with_numbers_for_names():
    network = pytest.importorskip("pgmpy.models").DiscreteBayesianNetwork([(1, 2)])
    table = pytest.importorskip("pgmpy.factors.discrete").TabularCPD
    network.add_cpds(table(1, 2, [[0.25], [0.75]]))
    with pytest.raises(InputError, match="2 has no table"):
        from_pgmpy(network)
    network.add_cpds(table(2, 2, [[1, 0.5], [0, 0.5]], [1], [2]))
    assert list(from_pgmpy(network).variables) == ["1", "2"]
    assert meaning(from_pgmpy(network)) == {(0, 0): 0.25, (1, 0): 0.375, (1, 1): 0.375}


@pytest.mark.parametrize("suffix", [None, "bif", "bifxml", "net"])
def test_pyagrum_answers_on_converted_and_written_networks(tmp_path, suffix):
    gum = pytest.importorskip("pyagrum")
    if suffix:
        write(GARDEN, tmp_path / f"a.{suffix}")
    network = gum.loadBN(str(tmp_path / f"a.{suffix}")) if suffix else to_pyagrum(GARDEN)
    assert gum.getPosterior(network, evs={"lawn": "wet"}, target="sky")[1] == pytest.approx(GREY_IF_WET)


@pytest.mark.parametrize(
    ("suffix", "reader"), [("bif", "BIFReader"), ("xmlbif", "XMLBIFReader"), ("net", "NETReader")]
)
def test_pgmpy_reads_written_networks(tmp_path, suffix, reader):
    readers = pytest.importorskip("pgmpy.readwrite")
    write(GARDEN, tmp_path / f"a.{suffix}")
    network = getattr(readers, reader)(str(tmp_path / f"a.{suffix}")).get_model()
    assert meaning(from_pgmpy(network)) == pytest.approx(meaning(GARDEN))
