"""Pictures: what they say, and that their boxes do not collide."""

import sys
from itertools import combinations
from pathlib import Path
from random import Random
from xml.etree import ElementTree

import pytest

import sqlve
from sqlve import Factor, InputError, Model
from sqlve.plot.layers import layers


def texts(svg):
    return [found.text for found in ElementTree.fromstring(svg).findall(".//{*}text")]


def test_labels_stay_text():
    labels = ["$5-$10", r"$\frac{$", "<b>&", "東京"]
    model = Model([Factor.from_array({"$x$": labels}, [1, 1, 1, 5])])
    assert {*labels, "$x$", "62.5%"} <= set(texts(sqlve.plot_network(model)._repr_svg_()))
    assert "$x$" in texts(sqlve.plot_tree(model)._repr_svg_())
    assert "$x$" in texts(sqlve.plot_plan(sqlve.explain(model, "mpe"))._repr_svg_())


def test_many_states_are_summed_up_and_many_variables_refused():
    assert {"(93 others)", "93.0%"} <= set(
        texts(sqlve.plot_network(Model([], {"x": range(100)}))._repr_svg_())
    )
    with pytest.raises(InputError, match="name those to draw"):
        sqlve.plot_network(Model([], {f"x{at}": (0, 1) for at in range(300)}))


def test_constraints_against_the_arrows(loopy):
    model = Model([*reversed(loopy.factors), Factor.where("G OR A OR D")], loopy.closed_domains)
    assert set("ABCDFG") <= set(texts(sqlve.plot_network(model)._repr_svg_()))


@pytest.mark.parametrize(
    ("words", "shown"),
    [(["marginals"], "69.2%"), (["calibrate"], "4 cells"), (["explain", "mpe"], "mpe() given wet = yes")],
)
def test_the_command_line_saves_them(cli, weather, words, shown):
    sqlve.write(weather, "rain.bif")
    for name in ("a.svg", "a.PNG"):
        cli(words[0], "rain.bif", *words[1:], "-e", "wet=yes", "-o", name)
    assert shown in texts(Path("a.svg").read_text())
    assert Path("a.PNG").read_bytes().startswith(b"\x89PNG")


def test_a_diagram_has_bars_only_where_no_decision_is_open(weather):
    mood = Factor.from_array({"coat": ["on", "off"], "mood": ["up", "down"]}, [0.7, 0.3, 0.4, 0.6], "mood")
    ease = Factor.utilities({"mood": ["up"], "utility": [5]}, ["mood"], name="ease")
    model = weather.add(Factor.decision("coat", ["on", "off"], ["rain"]), mood, ease)
    picture = sqlve.plot_network(model)
    assert {"coat", "on", "up", "ease", "20.0%"} <= set(texts(picture._repr_svg_()))
    assert "70.0%" not in texts(picture._repr_svg_())
    assert sum(type(shape).__name__ == "Polygon" for shape in picture.figure.axes[0].patches) == 1
    assert "70.0%" in texts(sqlve.plot_network(model, evidence={"coat": "on"})._repr_svg_())
    assert "ease" in texts(sqlve.plot_network(model, ["mood"])._repr_svg_())


def test_the_missing_extra_is_named(weather, monkeypatch):
    monkeypatch.setitem(sys.modules, "matplotlib.figure", None)
    with pytest.raises(InputError, match="matplotlib"):
        sqlve.plot_tree(weather)


@pytest.mark.parametrize("seed", range(5))
def test_boxes_are_apart_and_links_point_down(seed):
    random = Random(seed)
    boxes = [(random.randint(20, 120), random.randint(10, 80)) for _ in range(30)]
    placed = layers(boxes, random.sample(list(combinations(range(30), 2)), 45), top=0)
    for ((x, y), (w, h)), ((x2, y2), (w2, h2)) in combinations(zip(placed.corners, boxes), 2):
        assert x + w <= x2 or x2 + w2 <= x or y + h <= y2 or y2 + h2 <= y
    assert all([y for _, y in route] == sorted(y for _, y in route) for route in placed.routes)
