import shutil
import sys
from xml.etree import ElementTree

import pytest

import opreg
from opreg.analysis.drawing import render

needs_dot = pytest.mark.skipif(not shutil.which("dot"), reason="needs Graphviz")
pytest.importorskip("graphviz")
RED = "#c62828"


def texts(svg):
    """Each piece of text, with its colour."""
    root = ElementTree.fromstring(svg)
    assert {item.tag.rpartition("}")[2] for item in root.iter()} <= {
        *["svg", "g", "title", "text", "path", "polygon", "ellipse"]
    }
    return {item.text.strip(): item.get("fill") for item in root.iter("{http://www.w3.org/2000/svg}text")}


def chain(length, fault_at=None):
    with opreg.Graph() as g:
        x = opreg.placeholder("float32", "[batch,n]", "x")
        for number in range(length):
            x = opreg.nn.relu(x, name=f"layer{number}")
            if number == fault_at:
                x = opreg.matmul(x, opreg.placeholder("float32", [3, 3], "w"), name="product")
    return g


@needs_dot
def test_shapes_are_on_edges_and_findings_are_red():
    found = texts(render(opreg.draw(chain(3, fault_at=1)), "svg"))
    assert found["requires n == 3"] == RED != found["float32[batch,n]"]
    found = texts(render(opreg.draw(chain(3, fault_at=1), {"x": "[batch,4]"}), "svg"))
    assert found["float32[batch,4]"] == found["float32[3,3]"] == RED
    assert any("must be equal" in text and colour == RED for text, colour in found.items())


def test_a_large_graph_is_drawn_around_a_node():
    def drawn(*args, **options):
        source = opreg.draw(chain(*args), max_nodes=5, **options).source
        return source.count("<b>"), [number for number in range(200) if f">layer{number}<" in source], source

    assert drawn(200, around="layer100")[:2] == (5, [*range(97, 104)])  # With a stub at each end.
    assert drawn(200)[1] == [*range(5)]
    count, layers, source = drawn(200, 150)
    assert count == 5 and {150, 151} <= {*layers} and "5 of 203 nodes" in source
    with pytest.raises(opreg.errors.NotFoundError, match="did you mean"):
        drawn(3, around="layr1")


@needs_dot
@pytest.mark.parametrize(
    "name, shown",
    [(name, name) for name in ["<script>a()</script>", '"]; n0 -> evil [x="', "a&amp;b&", "\\N\\G\\l\\", "]]>", "é→"]]
    + [("a\nb\x1b[2J\0", "a\\nb\\x1b[2J\\x00"), ("\udc80\u202e\uffff", "\\udc80\\u202e\\uffff")],
)
def test_names_stay_text(name, shown):
    with opreg.Graph() as g:
        g.outputs = [opreg.identity(opreg.placeholder("float32", [1], name), name=f"2{name}")]
    assert set(texts(render(opreg.draw(g), "svg"))) == {shown, f"2{shown}", "Identity", "float32[1]"}


@needs_dot
def test_a_notebook_gets_a_picture():
    assert "layer1" in texts(chain(2)._repr_mimebundle_(include=None, exclude=None)["image/svg+xml"])
    assert texts(opreg.Graph()._repr_mimebundle_()["image/svg+xml"]) == {}


def test_without_graphviz_a_notebook_gets_text_and_advice(monkeypatch):
    monkeypatch.setenv("PATH", "")
    (text,) = chain(2)._repr_mimebundle_().values()
    assert "layer1 = Relu(layer0)" in text and "`dot` program" in text
    monkeypatch.setitem(sys.modules, "graphviz", None)
    with pytest.raises(opreg.errors.MissingExtraError, match=r"\[show\]"):
        opreg.draw(chain(2))
