"""Drawing tasks as boxes, with an arrow from each to those that wait for it."""
