from graphlib import CycleError, TopologicalSorter

from hypothesis import given, settings
from hypothesis import strategies as st

from tasks.importers import linking
from tasks.importers.linking import LOOP, TOO_DEEP, Edge, _edge, unfit_edges
from tasks.records.relations import Moment, waits_for

IDS = "abcdef"
ids = st.sampled_from(IDS)


def has_loop(edges):
    def links(task_id, link):
        if link == "children":
            return [e.task_id for e in edges if (e.other, e.link) == (task_id, "parent")]
        return [e.other for e in edges if (e.task_id, e.link) == (task_id, link)]

    moments = [Moment(one, end) for one in IDS for end in (False, True)]
    try:
        TopologicalSorter({moment: list(waits_for(moment, links)) for moment in moments}).prepare()
    except CycleError:
        return True
    return False


@settings(max_examples=300)
@given(st.dictionaries(ids, ids), st.sets(st.tuples(ids, ids)), st.randoms())
def test_what_is_left_has_no_loop_and_stored_links_all_stay(parents, dependencies, random):
    edges = [Edge(one, "parent", other) for one, other in parents.items()]
    edges += [Edge(one, "dependencies", other) for one, other in sorted(dependencies)]
    kept, new = [], []
    for edge in edges:
        (kept if random.random() < 0.5 and not has_loop([*kept, edge]) else new).append(edge)

    dropped = unfit_edges(kept, new)

    assert dropped.keys() <= set(new)
    assert bool(dropped) == has_loop(edges)
    assert not has_loop([edge for edge in edges if edge not in dropped])


def test_a_dependency_goes_before_a_parent():
    on_parent = Edge("child", "dependencies", "epic")
    assert unfit_edges([], [Edge("child", "parent", "epic"), on_parent]) == {on_parent: LOOP}


def test_nesting_is_cut_at_a_new_link():
    line = [Edge(str(n + 1), "parent", str(n)) for n in range(1, 250)]
    assert unfit_edges([], line) == {line[99]: TOO_DEEP, line[199]: TOO_DEEP}
    assert unfit_edges(line[1:100], line[:1]) == {line[0]: TOO_DEEP}


def test_steps_grow_with_the_links_even_when_each_closes_a_long_loop(monkeypatch):
    steps, edge = [], _edge
    monkeypatch.setattr(linking, "_edge", lambda *ends: steps.append(1) or edge(*ends))
    chain = [Edge(str(n), "dependencies", str(n + 1)) for n in range(10_000)]
    back = [Edge(str(n + 1), "dependencies", "0") for n in range(10_000)]

    assert unfit_edges([], chain + back).keys() == set(back)
    assert len(steps) < 5 * len(chain + back)
