import pytest

from tasks.importers.item_text import dependencies, item_text, item_texts
from tasks.importers.outline import outline


@pytest.mark.parametrize(
    ("text", "read"),
    [
        ("T001 [P] [US1] Add it", ("T001", "Add it", True, ["US1"])),
        ("[P] T001a: Add it", ("T001a", "Add it", True, [])),
        ("**T001** - Add it", ("T001", "Add it", False, [])),
        ("**2.1 Add it** now", ("2.1", "Add it now", False, [])),
        ("**3. Add it**", ("3", "Add it", False, [])),
        ("[T001] Add [name] here", ("T001", "Add [name] here", False, [])),
        ("T001. Add it", ("T001", "Add it", False, [])),
        ("2.1. Add it", ("2.1", "Add it", False, [])),
        ("3 retries at most", ("", "3 retries at most", False, [])),
        ("2.5x faster", ("", "2.5x faster", False, [])),
        ("T1 Pay (depends on T2, T3)", ("T1", "Pay", False, [])),
        ("Pay (depends on T2 and the bank)", ("", "Pay", False, [])),
        ("Pay [blocked by Set up (db)]", ("", "Pay", False, [])),
    ],
)
def test_an_items_words(text, read):
    assert item_text(text) == read


@pytest.mark.parametrize(
    ("items", "numbers"),
    [
        ("2.5 second timeout", ""),
        ("**2.5 second** timeout", ""),
        ("[P] 2.5 GB uploads|3.12 support|10.0.0.1 is blocked", "||"),
        ("T1 Add it|0.1 s polls", "T1|"),
        ("2. Read|2.1 Parse|2.5 second timeout", "2|2.1|"),
        ("2.4 Parse|2.5 Store|2.5 second timeout", "2.4|2.5|"),
        ("2.4 Parse|2.5 second pass", "2.4|2.5"),
        ("2.5 Add it|3.7. add it|4.2: add it|5.3 - add it|6.4 [P] add it", "2.5|3.7|4.2|5.3|6.4"),
        ("2. Read|2.1 parse", "2|2.1"),
        ("1.1 parse|2.1 store", "1.1|2.1"),
        ("1.1 parse|1.2 store|1.7 show|3.5 second timeout", "1.1|1.2|1.7|"),
    ],
)
def test_a_quantity_is_not_an_items_number(items, numbers):
    assert "|".join(item.number for item in item_texts(items.split("|"))) == numbers


@pytest.mark.parametrize(
    ("text", "spans"),
    [
        ("(depends on T003, T004 and T005)", ["T003", "T004", "T005"]),
        ("**Depends on:** 2.1, 3.", ["2.1", "3"]),
        ("_Depends on: `T1` (the table), T2_", ["T1", "T2"]),
        ("It depends on T3. It depends on 2.1.", ["T3", "2.1"]),
        ("depends on T003-T006", ["T003..T006"]),
        ("depends on T003 to finish", ["T003"]),
        ("depends on 2 things", []),
        ("depends on 2.5 seconds of idle time", []),
        ("depends on 2.1 and 1.5GB of memory", ["2.1"]),
        ("depends on 2.1 being done", ["2.1"]),
        ("depends on the bank", []),
        ("no longer depends on T1", []),
        ("_Requirements: 1.1_", []),
    ],
)
def test_what_an_item_depends_on(text, spans):
    assert ["..".join(dict.fromkeys(span[:2])) for span in dependencies(text)] == spans


@pytest.mark.parametrize("start", ["", "- [ ] ", "# ", "- [ ] depends on ", "---\na:"])
@pytest.mark.parametrize(
    "unit", [" ", "`", "#", "1.", "(", "*", "[P]", "T1 (", "depends on ", "- "]
)
def test_a_huge_line_is_read(start, unit):
    text = start + unit * (2**18 // len(unit)) + "x`\n- [ ] Last"
    entries = outline(text, lambda _line, _message: None)
    item_texts([entry.text for entry in entries])
    for entry in entries:
        list(dependencies(entry.text))
    assert entries[-1].text.strip() == "Last"
