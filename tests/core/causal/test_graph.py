import pytest
from hypothesis import given
from hypothesis import strategies as st

from cuvbench.core.causal import Graph, parse_graph
from cuvbench.core.errors import InputError

NAMES = ["a", "b", "c", "Skin tone"]


def test_reads_causes_confounders_and_chains():
    graph = parse_graph(" a->b ->c, skin TONE<->a; c <- a,", NAMES)
    assert graph.edges == {("a", "b"), ("b", "c"), ("a", "c")}
    assert graph.confounded == {("Skin tone", "a")}


@pytest.mark.parametrize("text", ["", " ", "none", "None"])
def test_no_edges(text):
    assert parse_graph(text, NAMES) == Graph()


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("a->b, b->c, c->a", "cycle: a -> b -> c -> a"),
        ("a->a", "'a' to itself"),
        ("a->skin ton", "'skin ton'. Did you mean 'Skin tone'"),
        ("a-b", "Cannot read 'a-b'"),
        ("a->", "Cannot read 'a->'"),
    ],
)
def test_refuses_by_name(text, message):
    with pytest.raises(InputError, match=message):
        parse_graph(text, NAMES)


def test_attributes_that_are_all_confounded_share_one_latent():
    assert parse_graph("a<->b, b<->c, a<->c", NAMES).confounded_sets() == [["a", "b", "c"]]
    assert parse_graph("a<->b<->c", NAMES).confounded_sets() == [["a", "b"], ["b", "c"]]


@given(st.permutations(NAMES), st.lists(st.sampled_from(["", "->", "<->"]), min_size=3, max_size=3))
def test_a_graph_reads_back_from_its_text(order, arrows):
    graph = Graph()
    for a, b, arrow in zip(order, order[1:], arrows, strict=False):
        graph = graph.relinked(a, b, arrow)
    assert parse_graph(str(graph), NAMES) == graph
