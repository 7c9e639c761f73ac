import gzip

import pytest
from format_samples import GARDEN, UAI, load, meaning, states_of
from hypothesis import example, given, settings
from hypothesis import strategies as st

from sqlve.errors import InputError
from sqlve.formats import read, write
from sqlve.model import Factor, Model

LABELLED = ["bif", "xmlbif", "net"]
AWKWARD = [
    "(0, 5]",
    "très",
    'x"y',
    "'); DROP TABLE t; --",
    "a\nb",
    "a\r\n",
    " a",
    "",
    "\\n",
    "a//b",
    "5%",
    "|",
]
RAIN = Factor.from_array({"rain": ["yes", "no"]}, [0.2, 0.8], "rain")


def saved(model, path):
    write(model, path)
    return read(path)


@pytest.mark.parametrize("suffix", LABELLED)
@pytest.mark.parametrize("codec", ["", ".GZ", ".xz", ".bz2"])
def test_a_network_comes_back_to_the_last_bit(tmp_path, suffix, codec):
    rounded = Factor.from_array({"die": list("abcd")}, [1 / 3, 0.333, 1e-300, 0.1 + 0.234], "die")
    model = Model([*GARDEN.factors, rounded])
    again = saved(model, tmp_path / f"a.{suffix}{codec}")
    assert list(states_of(again).items()) == list(states_of(model).items())
    assert meaning(again) == meaning(model)
    assert len(list(tmp_path.iterdir())) == 1


@pytest.mark.parametrize("suffix", LABELLED)
def test_awkward_names_and_labels_come_back(tmp_path, suffix):
    texts = st.sampled_from(AWKWARD) | st.text('aé0 \t\n\r\x85"\\/*%(){}|,;<&', max_size=4)

    @settings(derandomize=True, database=None, deadline=None, max_examples=50)
    @given(st.lists(texts, min_size=2, max_size=4, unique=True))
    @example(AWKWARD)
    def check(labels):
        parent, child = labels[:2]
        prior = Factor.from_array({parent: labels}, [1 / len(labels)] * len(labels), parent)
        table = Factor.from_array(
            {parent: labels, child: [parent, child]}, [[0.25, 0.75]] * len(labels), child
        )
        model = Model([prior, table])
        again = saved(model, tmp_path / f"a.{suffix}")
        assert (states_of(again), meaning(again)) == (states_of(model), meaning(model))

    check()


@pytest.mark.parametrize("kind", [int, str])
def test_a_label_is_not_taken_for_a_position(tmp_path, kind):
    model = Model([Factor.from_array({"X": list(map(kind, [2, 0, 1]))}, [0.5, 0.3, 0.2], "X")])
    assert meaning(saved(model, tmp_path / "a.uai")) == {(0,): 0.3, (1,): 0.2, (2,): 0.5}
    assert meaning(saved(model, tmp_path / "a.bif")) == {("0",): 0.3, ("1",): 0.2, ("2",): 0.5}


def test_uai_keeps_numbers_as_names_and_takes_constraints(tmp_path):
    model = load(tmp_path, "a.cnf", "p cnf 2 1\nw 2 0.25\nw 1 -1\n-1 2 0")
    assert meaning(saved(model, tmp_path / "a.uai")) == {(0, 0, 0): 0.75, (0, 0, 1): 0.25, (0, 1, 1): 0.25}


def test_uai_round_trip(tmp_path):
    model = load(tmp_path, "a.uai", UAI)
    assert meaning(saved(model, tmp_path / "b.uai")) == meaning(model)
    assert list(meaning(saved(GARDEN, tmp_path / "c.uai.gz")).values()) == list(meaning(GARDEN).values())
    assert gzip.decompress((tmp_path / "c.uai.gz").read_bytes()).startswith(b"BAYES\n3\n2 3 2\n")


def test_defaults_and_unseen_parents_are_written_out(tmp_path):
    rows = {"wet": ["a"], "rain": ["yes"], "p": [0.8], "rest": [0.1]}
    wet = Factor.weights(rows, ["wet", "rain"], child="wet", default="rest", unseen="uniform")
    again = saved(Model([RAIN, wet], {"rain": ["yes", "no"], "wet": list("abc")}), tmp_path / "a.bif")
    assert list(meaning(again).values()) == pytest.approx([0.16, 0.02, 0.02, *[0.8 / 3] * 3])
    sparse = Model([Factor.weights({"x": [1, 2], "p": [0, 5]}, ["x"], default=2)], {"x": range(3)})
    assert meaning(saved(sparse, tmp_path / "a.uai")) == {(0,): 2, (2,): 5}


WIDE = {f"v{number}": [0, 1] for number in range(70)}


@pytest.mark.parametrize(
    ("name", "model", "message"),
    [
        (
            "a.bif",
            Model([Factor.from_array({"x": [0, 1]}, [1, 3])]),
            r"weights\(x\) is not a conditional.*uai",
        ),
        ("a.net", Model([RAIN], {"free": [0, 1]}), "free has no conditional table"),
        ("a.xml", Model([RAIN, RAIN]), "rain has two conditional tables"),
        ("a.xml", Model([Factor.from_array({"x": ["\0"]}, [1], "x")]), "XML cannot hold"),
        ("a.bif", Model([Factor.from_array({"x": ["\ud800"]}, [1], "x")]), "not valid Unicode"),
        ("a.uai", Model([Factor.costs({"x": [0], "cost": [1]}, ["x"])]), "weights, not costs"),
        ("a.uai", Model([RAIN, Factor.where("rain = 'no'")]), "predicate rain = 'no'"),
        ("a.uai", Model([Factor.weights("clicks", ["page"])]), "from clicks lives in an engine"),
        ("a.uai", Model([RAIN], over=["rain"]), "projection"),
        ("a.uai", Model([Factor.allowed(WIDE, list(WIDE))]), "over the limit"),
        ("a.uai", Model([Factor.from_array({"x": [1, 2]}, [1, 3])]), "renumber the states 1, 2 of x"),
        ("a.xdsl", GARDEN, "does not write it"),
    ],
)
def test_a_refusal_leaves_the_old_file(tmp_path, name, model, message):
    (tmp_path / name).write_text("old")
    with pytest.raises(InputError, match=message):
        write(model, tmp_path / name)
    assert [path.read_text() for path in tmp_path.iterdir()] == ["old"]


def test_a_replaced_file_keeps_its_mode_and_links(tmp_path):
    (tmp_path / "a.bif").touch(0o600)
    (tmp_path / "link.bif").symlink_to("a.bif")
    write(GARDEN, tmp_path / "link.bif")
    assert meaning(read(tmp_path / "a.bif")) == meaning(GARDEN)
    assert (tmp_path / "a.bif").stat().st_mode & 0o777 == 0o600
    with pytest.raises(InputError, match="cannot write the file"):
        write(GARDEN, tmp_path / "missing" / "a.bif")
