"""Waiting for another process."""

import time


def eventually(condition, explain=str):
    deadline = time.monotonic() + 60
    while not (found := condition()):
        assert time.monotonic() < deadline, explain()
        time.sleep(0.02)
    return found
