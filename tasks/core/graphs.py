"""Walking links, such as those from tasks to their bases and from commits to their parents."""

from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence

Links = Mapping[str, Sequence[str]]


def reachable(starts: Iterable[str], links: Links) -> list[str]:
    """Return the starts and all that they lead to, each after those that it leads to."""
    found, seen, path = [], set(), [("", iter(starts))]
    while path:
        for name in path[-1][1]:
            if name not in seen:
                seen.add(name)
                path.append((name, iter(links.get(name, ()))))
                break
        else:
            found.append(path.pop()[0])
    return found[:-1]


def leading_to(ends: Iterable[str], links: Links) -> set[str]:
    """Return the ends and all that leads to one of them."""
    if not (ends := list(ends)):
        return set()
    backwards = defaultdict(list)
    for name, targets in links.items():
        for target in targets:
            backwards[target].append(name)
    return {*reachable(ends, backwards)}
