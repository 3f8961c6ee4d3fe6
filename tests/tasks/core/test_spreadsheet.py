import csv
import io
from datetime import UTC, datetime

from hypothesis import given
from hypothesis import strategies as st

from tasks.core.spreadsheet import to_csv, unguarded


def test_formulas_are_guarded_and_numbers_are_not():
    row = ["=1+1", " @x", "a;=b", -3, None, ["-a", "b"], datetime(2026, 1, 2, tzinfo=UTC)]
    assert to_csv("abcdefg", [row]) == (
        'a,b,c,d,e,f,g\r\n"\'=1+1","\' @x","a;=b",-3,"","\'-a\nb","2026-01-02T00:00:00Z"\r\n'
    )


@given(st.text("'=+-@ \t\r\n\",;a"))
def test_any_text_comes_back(text):
    _header, [cell] = csv.reader(io.StringIO(to_csv(["text"], [[text]]), newline=""))
    assert not cell.lstrip().startswith(("=", "+", "-", "@"))
    assert unguarded(cell) == text
