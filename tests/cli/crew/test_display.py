"""What a running crew prints."""

import os
from io import StringIO

from cli.crew.display import showing


def test_a_warning_is_passed_on_once_in_a_run():
    with showing(stream := StringIO(), 25) as display:
        os.write(display.pipe, b"warning: T-1 strays\nT-1 passed\n" * 2)
    said = [line.split(" ", 1)[1] for line in stream.getvalue().splitlines()]
    assert said == ["warning: T-1 strays", "T-1 passed", "T-1 passed"]
