"""Which settings are rules, and how the rules of two configs differ."""

from collections.abc import Iterator, Sequence
from itertools import product
from operator import attrgetter

from msgspec import structs

from tasks.core.patterns import takes_out
from tasks.core.privacy import mask
from tasks.workspace.config import (
    REVIEW,
    ChecksPolicy,
    Config,
    Gates,
    RequiredCheck,
    ReviewPolicy,
    States,
)

# Nothing says whether a new value of these asks more or less, so every change is told.
_UNORDERED = (
    "fairway.main_branch",
    "fairway.default_review_domain",
    "fairway.db_path",
    "packs.dir",
    "worktrees.setup",
    "worktrees.setup_paths",
    "worktrees.teardown",
)
_QUOTED_CHARACTERS = 200


def under_rules(settings: Config, rules: Config) -> Config:
    """Return `settings`, with all that decides a verdict taken from `rules`."""
    github = settings.github and structs.replace(settings.github, reviewers={})
    if rules.github:
        github = structs.replace(rules.github, token_env=(github or rules.github).token_env)
    return structs.replace(
        settings,
        gates=rules.gates,
        checks=rules.checks,
        states=rules.states,
        review_routes=rules.review_routes,
        review_domain_aliases=rules.review_domain_aliases,
        github=github,
        fairway=structs.replace(
            settings.fairway,
            main_branch=rules.fairway.main_branch,
            default_review_domain=rules.fairway.default_review_domain,
        ),
        packs=structs.replace(settings.packs, dir=rules.packs.dir),
        worktrees=structs.replace(rules.worktrees, root=settings.worktrees.root),
    )


def differing_rules(settings: Config, rules: Config) -> tuple[str, ...]:
    """Return the keys of `settings` that `rules` overrule."""
    keys = []
    for name, held in structs.asdict(under_rules(settings, rules)).items():
        written = getattr(settings, name)
        if written and hasattr(held, "__struct_fields__"):
            values = structs.asdict(held).items()
            keys += [f"{name}.{key}" for key, value in values if getattr(written, key) != value]
        elif written != held:
            keys.append(name)
    return tuple(keys)


def loosened_rules(old: Config, new: Config) -> Iterator[str]:
    """Yield a clause for each way in which `new` may let through what `old` would not."""
    yield from _loosened_gates(old.gates, new.gates)
    yield from _loosened_checks(old.checks, new.checks)
    yield from _loosened_states(old.states, new.states)
    for route in old.review_routes:
        if route not in new.review_routes:
            yield f"{route.reviewer} is no longer asked to review {_quoted(route.match)}"
    for key in _UNORDERED:
        yield from _changed(key, *map(attrgetter(key), (old, new)))
    for alias in sorted({*old.review_domain_aliases, *new.review_domain_aliases}):
        roles = (config.review_domain_aliases.get(alias, "") for config in (old, new))
        yield from _changed(f"review_domain_aliases.{alias}", *roles)
    if old.github and not new.github:
        yield "[github] was removed"
    if old.github and new.github:
        yield from _changed("github.repo", old.github.repo, new.github.repo)
        yield from _changed("github.api_url", old.github.endpoint, new.github.endpoint)
    for login, domain in new.github.reviewers.items() if new.github else ():
        if not old.github or old.github.reviewers.get(login) != domain:
            yield f"{_quoted(login)} on GitHub may now approve for {domain}"


def _loosened_gates(old: Gates, new: Gates) -> Iterator[str]:
    strictest_first = list(ReviewPolicy)
    if strictest_first.index(new.review) > strictest_first.index(old.review):
        yield from _changed("gates.review", old.review, new.review)
    if new.checks == ChecksPolicy.NONE:
        yield from _changed("gates.checks", old.checks, new.checks)
    for switch, was in structs.asdict(old).items():
        if was is True and not getattr(new, switch):
            yield f"gates.{switch} was turned off"


def _loosened_checks(old: Sequence[RequiredCheck], new: Sequence[RequiredCheck]) -> Iterator[str]:
    by_name = {check.name.lower(): check for check in new}
    for was in old:
        what = f"the check {was.name}"
        if any(structs.replace(check, name=was.name) == was for check in new):
            continue
        if not (now := by_name.get(was.name.lower())):
            yield f"{what} was removed, which ran {_quoted(was.shown)}"
            continue
        yield from _changed(f"the command of {what}", was.run, now.run)
        if now.github:
            yield from _changed(f"`github` of {what}", was.github, now.github)
        if was.junit:
            yield from _changed(f"`junit` of {what}", was.junit, now.junit)
        # With no `paths` a check is for every change, and with no `tests` it has none.
        if now.paths and (not was.paths or _may_match_less(was.paths, now.paths)):
            yield from _changed(f"`paths` of {what}", ", ".join(was.paths), ", ".join(now.paths))
        if was.tests and _may_match_less(was.tests, now.tests):
            yield from _changed(f"`tests` of {what}", ", ".join(was.tests), ", ".join(now.tests))


def _may_match_less(old: Sequence[str], new: Sequence[str]) -> bool:
    """Return whether a pattern has gone, or an exception is new or follows more patterns."""
    if any(entry not in new for entry in old if not takes_out(entry)):
        return True
    return any(
        entry not in old or {*new[:index]} & {*old[old.index(entry) + 1 :]}
        for index, entry in enumerate(new)
        if takes_out(entry)
    )


def _loosened_states(old: States, new: States) -> Iterator[str]:
    for state in new.terminal:
        if state not in old.terminal:
            yield f"the state {state} now finishes a task"
    if REVIEW in old.allowed and REVIEW not in new.allowed:
        yield f"the state {REVIEW} was removed"
    moves = [
        f"{source} to {target}"
        for source, target in product(new.allowed, repeat=2)
        if source != target and new.permits(source, target) and not old.permits(source, target)
    ]
    if moves:
        yield f"states.transitions now allows {_quoted(', '.join(moves))}"


def _changed(what: str, old: str, new: str) -> Iterator[str]:
    if old != new:
        yield f"{what} changed from {_quoted(old)} to {_quoted(new)}"


def _quoted(value: str) -> str:
    """Return a value for a message. A long value keeps its end, where `|| true` would go."""
    if len(value := mask(value)) > 2 * _QUOTED_CHARACTERS:
        value = f"{value[:_QUOTED_CHARACTERS]}…{value[-_QUOTED_CHARACTERS:]}"
    return "`" + value.replace("\0", r"\0") + "`" if value else "nothing"  # No store takes NUL.
